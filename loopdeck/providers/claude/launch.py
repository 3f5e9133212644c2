"""Claude Code's command line. All that loopdeck adds lasts for this launch only."""

from __future__ import annotations

import json
import os
import re

from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy
from loopdeck.providers.claude import keymap, sandbox, settings
from loopdeck.providers.claude.folders import find_transcript, recorded_usd
from loopdeck.providers.claude.prompts import as_prompt
from loopdeck.providers.common.jsonl import Record
from loopdeck.providers.common.keymap import replacements
from loopdeck.providers.ports import TOKEN_VARIABLE, Install, Launch, LaunchOptions

_SETTINGS_FILE, _TOOLS_FILE = "claude-settings.json", "claude-mcp.json"
_MODES = {Autonomy.ASK: "default", Autonomy.EDIT: "acceptEdits", Autonomy.PLAN: "plan"}
"""Manual mode is passed as `default`, the name that earlier versions know too."""
# Claude Code sets these for its child processes, so an agent that had them would act as a child.
_OF_A_PARENT = re.compile(
    r"CLAUDECODE|AI_AGENT|CLAUDE_(?:PID|EFFORT|JOB_DIR|ENV_FILE|PROJECT_DIR|SESSION_ID)"
    r"|CLAUDE_CODE_(?:CHILD_\w+|SESSION_(?:ID|ATTENDED|KIND)|MESSAGING_\w+|STARTER_\w+|PERSONS_\w+|ENTRYPOINT|EXECPATH"
    r"|SSE_PORT|TASK_LIST_ID)"
)
CHANGES_WHAT_IS_READ = re.compile(
    # These turn off the hooks, the transcript, the title or the layout that loopdeck reads.
    r"CLAUDE_CODE_(?:SIMPLE|SAFE_MODE|SKIP_PROMPT_HISTORY|DISABLE_TERMINAL_TITLE)|CLAUDE_AX_SCREEN_READER"
    # These change the text styles, without which a suggested prompt cannot be told from a draft.
    r"|NO_COLOR|FORCE_COLOR"
)


def launch(install: Install, start: LaunchOptions) -> Launch:
    given, extra_args = settings.take_option(start.extra_args, "--settings")
    session = start.resume if start.resume and not start.fork else start.new_session
    own = settings.given_settings(given, start.cwd) if given else {}
    config = settings.launch_settings(install, start, own, _inherited(install, start, session))
    mode = "" if start.own_mode else _MODES.get(start.autonomy) or _widest_mode(install, start)
    config = sandbox.settings(start, config)
    if mode == "bypassPermissions":
        # Skip the warning, since the owner chose `full` and accepting it would change their settings for good.
        config["skipDangerousModePermissionPrompt"] = True
    if start.unattended:
        config = settings.without_offers(install, start, config, mode)
    files = {_SETTINGS_FILE: json.dumps(config, indent=1), settings.LAST_STATUS_FILE: ""}
    argv = [install.program, *extra_args]
    if start.tools_url:
        headers = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}
        server = {"type": "http", "url": start.tools_url, "headers": headers, "alwaysLoad": True}
        files[_TOOLS_FILE] = json.dumps({"mcpServers": {settings.SERVER: server}})
        argv += ["--mcp-config", str(start.folder / _TOOLS_FILE)]
    options = {
        "--permission-mode": mode,
        "--settings": str(start.folder / _SETTINGS_FILE),
        "--name": start.name,
        "--model": start.model,
        "--effort": start.effort,
        "--resume": start.resume,
        "--session-id": "" if session == start.resume else session,
    }
    for option, value in options.items():
        if value.startswith("-"):
            raise Refusal(f"{value!r} cannot be Claude Code's {option}: it starts with a dash.")
        argv += [option, value] if value else []
    if start.resume and start.fork:
        argv.append("--fork-session")
    removed = (name for name in install.env if _OF_A_PARENT.fullmatch(name) or CHANGES_WHAT_IS_READ.fullmatch(name))
    env: dict[str, str | None] = dict.fromkeys(removed)
    env |= sandbox.environment(start)
    if start.effort:
        env["CLAUDE_CODE_EFFORT_LEVEL"] = None
    if prompt := as_prompt(start.prompt):
        # Add a space to a one-word prompt, since a word such as `update` is a subcommand even after `--`.
        argv += ["--", prompt if " " in prompt else prompt + " "]
    return Launch(tuple(argv), env, files, session, keys=replacements(keymap.own_keys(install.env)))


def _widest_mode(install: Install, start: LaunchOptions) -> str:
    """The mode for `full`. Claude Code lets the root user bypass permissions only if told that it is in a sandbox."""
    in_sandbox = start.sandboxed or install.env.get("IS_SANDBOX") == "1"
    return "auto" if os.geteuid() == 0 and not in_sandbox else "bypassPermissions"


def _inherited(install: Install, start: LaunchOptions, session: str) -> Record:
    if not start.resume:
        return {}
    transcript = find_transcript(install.env, start.cwd, start.resume)
    return {"session": session, "launch": start.new_session, "usd": recorded_usd(transcript) if transcript else 0.0}
