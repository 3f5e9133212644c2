"""The hook that Codex runs before it asks for an approval: `hook.py EVENTS_FILE [ALLOWED_PREFIX…]`.

It approves commands that the owner has listed, and records any other request in full, since the dialog shortens it. A
copy runs from the agent's folder, so it imports only the standard library. If it fails, Codex asks as usual.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence

EVERY_COMMAND = "--in-a-sandbox"
"""Given in place of the prefixes."""
_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"[^"$`\\!]*")+"""
"""A word with no expansion, redirection or escape, so that what is compared is exactly what runs."""
_TOKEN = re.compile(rf"[ \t]*(?:(?P<join>&&|\|\||[;|\n])|2>&1(?=[\s;|]|&&|\Z)|(?P<word>{_WORD}))")


def allowed(command: str, prefixes: Sequence[str]) -> bool:
    """Whether the command equals one of the prefixes, or consists only of plain commands that each start with one."""
    if command.strip() in filter(None, map(str.strip, prefixes)):
        return True
    starts = [parts[0] for parts in map(_plain_commands, prefixes) if len(parts) == 1]
    parts = _plain_commands(command)
    return bool(parts) and all(any(words[: len(start)] == start for start in starts) for words in parts)


def _plain_commands(text: str) -> list[list[str]]:
    """The words of each command in a list or pipeline; empty if the text uses any other shell syntax."""
    commands: list[list[str]] = [[]]
    text, position = text.strip(), 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            return []
        if token["join"]:
            commands.append([])
        elif token["word"]:
            commands[-1] += shlex.split(token["word"])
        position = token.end()
    return [words for words in commands if words]


def main(events: str, *prefixes: str) -> None:
    payload = json.loads(sys.stdin.buffer.read())
    record = {key: payload.get(key) for key in ("hook_event_name", "tool_name", "tool_input", "cwd")}
    asks_to_run = (record["hook_event_name"], record["tool_name"]) == ("PermissionRequest", "Bash")
    if asks_to_run and (prefixes == (EVERY_COMMAND,) or allowed(record["tool_input"]["command"], prefixes)):
        decision = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        print(json.dumps({"hookSpecificOutput": decision}))
        return
    # One write to a file that is open for appending, so that parallel calls cannot mix their lines.
    descriptor = os.open(events, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.write(descriptor, json.dumps(record).encode() + b"\n")
    os.close(descriptor)


if __name__ == "__main__":
    main(*sys.argv[1:])
