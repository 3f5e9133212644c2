"""The hook that Codex runs before it asks for an approval: `hook.py EVENTS_FILE [ALLOWED_PREFIX…]`.

It approves commands that the owner has listed, and records any other request in full, since the dialog shortens it. A
copy runs from the agent's folder, beside one of the allow-list. If it fails, Codex asks as usual.
"""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or __package__:
    from loopdeck.providers.common.allow_list import allowed
else:
    from allow_list import allowed

EVERY_COMMAND = "--in-a-sandbox"
"""Given in place of the prefixes."""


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
