"""Copilot's command line. The agent's own folder is loaded as a plugin, which holds loopdeck's hooks."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator

from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy
from loopdeck.providers.common import hooks
from loopdeck.providers.common.program import fits_an_argument
from loopdeck.providers.copilot import settings
from loopdeck.providers.copilot.controls import MANUAL_APPROVAL
from loopdeck.providers.copilot.events import ASKING_LEVEL
from loopdeck.providers.copilot.program import EFFORTS
from loopdeck.providers.copilot.prompts import guarded
from loopdeck.providers.ports import EVENTS_FILE, TOKEN_VARIABLE, Install, Launch, LaunchOptions

_HOOK_FILE = "copilot-hook.py"
_NAMES_A_SESSION = {"--session-id", "--resume", "-r", "--continue", "--connect"}
_SETS_THE_MODE = {"--mode", "--plan", "--autopilot"}
_APPROVES_UNASKED = ("COPILOT_ALLOW_ALL", "COPILOT_ASSISTED_APPROVAL", "COPILOT_PLAN_THEN_AUTOPILOT")
"""With the first of these every tool runs while the footer still says `Manual Approval`."""
_TOOL_CALL_MS = 3_600_000
"""Some of the deck's tools wait for another agent, or for the owner."""


def launch(install: Install, start: LaunchOptions) -> Launch:
    if start.effort and start.effort not in EFFORTS:
        raise Refusal(f'Copilot has no effort "{start.effort}". Choose one of: {", ".join(EFFORTS)}.')
    if start.fork:
        raise Refusal("Copilot cannot start in a copy of a conversation. Resume it, and type /fork in its pane.")
    given = settings.given(start.extra_args)
    session = (start.resume or start.new_session) if given.isdisjoint(_NAMES_A_SESSION) else ""
    argv = [install.program, f"--plugin-dir={start.folder}"]
    for option, value in {"--session-id": session, "--model": start.model, "--reasoning-effort": start.effort}.items():
        argv += [f"{option}={value}"] if value and option not in given else []
    argv += [*_tools(start), *([] if start.own_mode else _rights(start, given)), *start.extra_args]
    first = MANUAL_APPROVAL if _would_not_ask(install, start) else guarded(start.prompt)
    fits = fits_an_argument(first) and given.isdisjoint({"--interactive", "-i"})
    argv += [f"--interactive={first}"] if first and fits else []
    level = Autonomy.EDIT if start.autonomy is Autonomy.EDIT and not start.own_mode else Autonomy.ASK
    return Launch(
        tuple(argv),
        env={} if start.own_mode else dict.fromkeys(_APPROVES_UNASKED),
        files={**_plugin(start), EVENTS_FILE: json.dumps({ASKING_LEVEL: level}) + "\n"},
        session=session,
        takes_prompt=fits and first != MANUAL_APPROVAL,
    )


def _would_not_ask(install: Install, start: LaunchOptions) -> bool:
    """Whether the owner's default, or the conversation's own past, may lift approvals. No option puts them back."""
    if start.own_mode or start.autonomy is Autonomy.FULL:
        return False
    default, _ = settings.setting(install.env, start.cwd, "defaultPermissionMode")
    return bool(start.resume) or default not in (None, "manual")


def _rights(start: LaunchOptions, given: set[str]) -> Iterator[str]:
    if given.isdisjoint(_SETS_THE_MODE):
        yield "--mode=plan" if start.autonomy is Autonomy.PLAN else "--mode=interactive"
    if start.autonomy is Autonomy.EDIT:
        yield "--allow-tool=write"
    if start.autonomy is Autonomy.FULL and "--allow-all" not in given:
        yield "--allow-all"
    if start.network and "--allow-all-urls" not in given:
        yield "--allow-all-urls"
    if start.unattended:
        # Nobody is there to accept a plan, and GitHub's MCP server would act as the owner.
        yield "--excluded-tools=exit_plan_mode"
        yield from {"--disable-builtin-mcps"} - given
        # Commands also get the variables of a login shell, which would bring back those that a sandbox has removed.
        hidden = (settings.LANES_TOKEN, *(settings.FORGE_TOKENS if start.sandboxed else ()))
        yield f"--secret-env-vars={','.join(hidden)}"


def _tools(start: LaunchOptions) -> list[str]:
    if not start.tools_url:
        return []
    # Copilot expands the variable itself, so the token is in no argument or file.
    headers = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}
    server = {"type": "http", "url": start.tools_url, "headers": headers, "tools": ["*"], "timeout": _TOOL_CALL_MS}
    return [f"--additional-mcp-config={json.dumps({'mcpServers': {'loopdeck': server}})}", "--allow-tool=loopdeck"]


def _plugin(start: LaunchOptions) -> dict[str, str]:
    commands = {"userPromptSubmitted": f"""printf '%s\\n' "$(cat)" >>{shlex.quote(str(start.folder / EVENTS_FILE))}"""}
    if start.allow and start.autonomy is not Autonomy.FULL:
        commands["permissionRequest"] = hooks.command(start.folder / _HOOK_FILE, *start.allow)
    listed = {event: [{"type": "command", "bash": command}] for event, command in commands.items()}
    return {
        "plugin.json": json.dumps({"name": "loopdeck", "hooks": "hooks.json"}),
        "hooks.json": json.dumps({"version": 1, "hooks": listed}),
        **hooks.files("loopdeck.providers.copilot", _HOOK_FILE),
    }
