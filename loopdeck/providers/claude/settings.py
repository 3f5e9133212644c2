"""The settings of one launch: hooks and a status line that append to the events file, and the allow-list."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from loopdeck.model.errors import Refusal
from loopdeck.providers.claude import servers
from loopdeck.providers.claude.events import HOOKS
from loopdeck.providers.claude.folders import config_folder
from loopdeck.providers.common.jsonl import Record, as_record, as_records, as_text, as_texts, json_file
from loopdeck.providers.ports import EVENTS_FILE, Install, LaunchOptions

LAST_STATUS_FILE = "claude-status"
SERVER = "loopdeck"


def launch_settings(install: Install, start: LaunchOptions, given: Record, inherited: Record) -> dict[str, Any]:
    """`given` is the owner's own `--settings`, which is merged in because the result replaces it."""
    events = shlex.quote(str(start.folder / EVENTS_FILE))
    # dd writes the line in one go, so parallel hooks do not mix. `|| true`, as a failing hook blocks the agent.
    append = {"type": "command", "command": f"{{ {{ cat; echo; }} | dd obs=16384k >> {events}; }} 2>/dev/null || true"}
    hooks = dict(as_record(given.get("hooks")))
    hooks |= {event: [*as_records(hooks.get(event)), {"hooks": [append]}] for event in HOOKS}
    permissions = dict(as_record(given.get("permissions")))
    allowed = permissions.get("allow")
    permissions["allow"] = [*(allowed if isinstance(allowed, list) else ()), *_allowed(start)]
    if start.unattended:
        # The model can enter plan mode by itself, but leaving it needs an approval that nobody is there to give.
        denied = permissions.get("deny")
        permissions["deny"] = [*(denied if isinstance(denied, list) else ()), "EnterPlanMode"]
    own = as_record(given.get("statusLine")) or _own_status_line(install, start)
    status_line = {**own, "type": "command", "command": _status_command(start, as_text(own.get("command")), inherited)}
    # The layout for screen readers marks nothing as the CLI's own, so a reply in it could pass for a dialog.
    return {**given, "hooks": hooks, "permissions": permissions, "statusLine": status_line, "axScreenReader": False}


def without_offers(install: Install, start: LaunchOptions, config: Record, mode: str) -> dict[str, Any]:
    """Add the settings that prevent start-up menus, for an agent that nobody is watching."""
    declined = [*as_texts(config.get("disabledMcpjsonServers")), *servers.unapproved(install, start.cwd, config)]
    # Set the default mode here, or Claude Code offers to change the owner's default to auto mode.
    permissions = {**config["permissions"], "defaultMode": mode}
    return {**config, "permissions": permissions, "disabledMcpjsonServers": declined}


def _allowed(start: LaunchOptions) -> list[str]:
    prefixes = [re.sub(r"([\\()*])", r"\\\1", prefix.strip()) for prefix in start.allow if prefix.strip()]
    rules = [f"Bash({prefix}{rest})" for prefix in prefixes for rest in ("", " *")]
    if start.network:
        rules += ["WebFetch", "WebSearch"]
    return [*rules, f"mcp__{SERVER}"] if start.tools_url else rules


def _status_command(start: LaunchOptions, own: str, inherited: Record) -> str:
    """A shell script that records the status when its figures change, and then runs the owner's own status line."""
    events, last = (shlex.quote(str(start.folder / name)) for name in (EVENTS_FILE, LAST_STATUS_FILE))
    lines = [
        "status_json=$(cat)",
        "{",
        # Compare only what follows this field, because the part before it contains the time.
        "figures=${status_json#*total_api_duration_ms}",
        f"IFS= read -r recorded < {last}",
        'if [ "$figures" != "$recorded" ]; then',
        f"printf '%s\\n' \"$figures\" > {last}",
        f"""printf '{{"at":%s,"inherited":%s,"status":%s}}\\n' "$(date +%s)" {shlex.quote(json.dumps(inherited))} \\""",
        f'"$status_json" >> {events}',
        "fi",
        "} 2>/dev/null",
        f"printf '%s\\n' \"$status_json\" | {{\n{own}\n}}" if own.strip() else "true",
    ]
    return "\n".join(lines)


def _own_status_line(install: Install, start: LaunchOptions) -> Record:
    files = owners_files(install.env, start.extra_args, start.cwd)
    return next(filter(None, (as_record(json_file(path).get("statusLine")) for path in files)), {})


def owners_files(env: Mapping[str, str], args: Sequence[str], cwd: Path) -> list[Path]:
    """The owner's settings files that a launch with these arguments reads, the strongest first."""
    files = {
        "local": cwd / ".claude/settings.local.json",
        "project": cwd / ".claude/settings.json",
        "user": config_folder(env) / "settings.json",
    }
    sources, _ = take_option(args, "--setting-sources")
    return [path for name, path in files.items() if "--restricted" not in args and (sources is None or name in sources)]


def take_option(args: Sequence[str], name: str) -> tuple[str | None, list[str]]:
    """The option's last value, and the other arguments."""
    value, rest, remaining = None, [], iter(args)
    for arg in remaining:
        if arg == name:
            value = next(remaining, "")
        elif arg.startswith(name + "="):
            value = arg.partition("=")[2]
        else:
            rest.append(arg)
    return value, rest


def given_settings(value: str, cwd: Path) -> Record:
    try:
        settings = json.loads(value if value.lstrip().startswith("{") else (cwd / value).read_bytes())
    except (OSError, ValueError) as error:
        raise Refusal(
            f"The --settings in providers.claude.args cannot be read ({error}). Fix or remove them."
        ) from None
    return as_record(settings)
