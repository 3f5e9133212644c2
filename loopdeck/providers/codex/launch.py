"""Codex's command line. Every setting is given for this launch alone, so its own folder stays as it is."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping

from loopdeck.model.states import Autonomy
from loopdeck.providers.codex import costs, sandbox
from loopdeck.providers.codex.hook import EVERY_COMMAND
from loopdeck.providers.codex.keys import runs_as_a_command
from loopdeck.providers.codex.program import upgrades
from loopdeck.providers.common import hooks
from loopdeck.providers.common.keymap import replacements
from loopdeck.providers.common.program import fits_an_argument
from loopdeck.providers.ports import EVENTS_FILE, TOKEN_VARIABLE, Install, Launch, LaunchOptions

HOOK_FILE = "codex-hook.py"
BRIDGE = "loopdeck_bridge"
"""The server name for `register`. It differs from `loopdeck`, as Codex fails on two servers of one name."""

_LEVELS = {
    Autonomy.ASK: ("--sandbox", "read-only", "--ask-for-approval", "on-request"),
    Autonomy.EDIT: ("--sandbox", "workspace-write", "--ask-for-approval", "on-request"),
    Autonomy.PLAN: ("--sandbox", "read-only", "--ask-for-approval", "never"),
    Autonomy.FULL: ("--dangerously-bypass-approvals-and-sandbox",),
}
_HOOKS: tuple[tuple[str, str, dict[str, str]], ...] = (
    ("PermissionRequest", "permission_request", {}),
    ("PostToolUse", "post_tool_use", {"matcher": "apply_patch|mcp__.*"}),
)
_TITLE = 'tui.terminal_title=["activity","thread-id"]'
"""Puts the conversation's id in the title, since no flag sets it. Passed last, so that nothing overrides it."""


def launch(install: Install, start: LaunchOptions) -> Launch:
    argv = [install.program]
    if start.resume:
        argv.append("fork" if start.fork else "resume")
    argv += _flags(start)
    for key, value in _settings(install, start):
        argv += ["-c", f"{key}={_toml(value)}"]
    prompt = start.prompt
    fits = fits_an_argument(prompt)
    takes_prompt = fits and not runs_as_a_command(prompt)
    positional = list(filter(None, [start.resume, prompt if takes_prompt else ""]))
    argv += [*start.extra_args, *costs.usual_list_keys(install.env, start.extra_args)]
    argv += ["-c", _TITLE, *(["--", *positional] if positional else [])]
    files = hooks.files("loopdeck.providers.codex", HOOK_FILE)
    session = "" if start.fork else start.resume
    keys = replacements(costs.own_keys(install.env, start.extra_args))
    return Launch(tuple(argv), files=files, session=session, takes_prompt=takes_prompt, keys=keys)


def _flags(start: LaunchOptions) -> Iterator[str]:
    """loopdeck's flags, except those in the owner's arguments, since Codex rejects a flag given twice."""
    given = {arg.partition("=")[0] if arg.startswith("--") else arg[:2] for arg in start.extra_args}
    # Under the shared daemon a turn would outlive its pane, and run in the environment of the first launch.
    if "--no-daemon" not in given:
        yield "--no-daemon"
    # Without `--cd`, Codex may ask which folder to resume in.
    if given.isdisjoint({"--cd", "-C"}):
        yield f"--cd={start.cwd}"
    if start.model and given.isdisjoint({"--model", "-m"}):
        yield f"--model={start.model}"
    if start.own_sandbox:
        yield from sandbox.own_flags(start.own_sandbox)
    elif _runs_anything(start):
        # With approvals off Codex refuses commands such as `rm -f`. With them on it asks, and the hook says yes.
        yield from ("--sandbox", "danger-full-access", "--ask-for-approval", "on-request")
    elif not start.own_mode:
        yield from _LEVELS[start.autonomy]


def _runs_anything(start: LaunchOptions) -> bool:
    return start.sandboxed and start.autonomy is Autonomy.FULL


def _settings(install: Install, start: LaunchOptions) -> Iterator[tuple[str, object]]:
    # These turn off menus that would block an agent that nobody is watching.
    yield "check_for_update_on_startup", False
    yield "notice.hide_rate_limit_model_nudge", True
    if start.unattended and (offers := upgrades(install)):
        # Mark every model upgrade offer as seen, since the owner's settings may choose any model.
        yield "notice.model_migrations", offers
    # The animation in an empty input box would cause every idle pane to be read and redrawn.
    yield "tui.whimsy", False
    # Raw output starts in the first column, where a reply could pass for Codex's own words.
    yield "tui.raw_output_mode", False
    if start.effort:
        yield "model_reasoning_effort", start.effort
    if start.network:
        yield "sandbox_workspace_write.network_access", True
    yield from sandbox.settings(start)
    if start.tools_url:
        server = {"url": start.tools_url, "bearer_token_env_var": TOKEN_VARIABLE}
        # Codex begins its first turn without a server that is slow to start, unless that one is required.
        waits = {"required": True, "startup_timeout_sec": 120}
        yield "mcp_servers.loopdeck", {**server, **waits, "default_tools_approval_mode": "approve"}
        # Disable a registered `loopdeck mcp` server, which would offer every tool a second time.
        yield f"mcp_servers.{BRIDGE}", {"command": "true", "enabled": False}
    yield from _hooks(start)


def _hooks(start: LaunchOptions) -> Iterator[tuple[str, object]]:
    """loopdeck's hooks, each marked as trusted by its hash. The trust of the owner's hooks is not changed."""
    allowed = [EVERY_COMMAND] if _runs_anything(start) else start.allow
    command = hooks.command(start.folder / HOOK_FILE, str(start.folder / EVENTS_FILE), *allowed)
    trusted = {}
    for event, name, matcher in _HOOKS:
        group = {**matcher, "hooks": [{"type": "command", "command": command, "timeout": 60, "async": False}]}
        identity = json.dumps({"event_name": name, **group}, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()
        trusted[f"/<session-flags>/config.toml:{name}:0:0"] = {"trusted_hash": f"sha256:{digest}"}
        yield f"hooks.{event}", [group]
    yield "hooks.state", trusted


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    # A JSON string is valid TOML, provided that it has no surrogate pairs and DEL is escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
