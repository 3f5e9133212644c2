"""The hook that Copilot runs before it asks for an approval: `hook.py ALLOWED_PREFIX…`.

Its own rules name only a program, so `sh check.sh` would allow every script. A copy of this runs from the agent's
folder, beside one of the allow-list. If it fails, Copilot asks as usual.
"""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or __package__:
    from loopdeck.providers.common.allow_list import allowed
else:
    from allow_list import allowed


def main(*prefixes: str) -> None:
    request = json.loads(sys.stdin.buffer.read())
    if request["toolName"] == "bash" and allowed(request["toolInput"]["command"], prefixes):
        print(json.dumps({"behavior": "allow"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
