"""The allow-list, for the hooks of CLIs whose own rules cannot hold it.

A copy runs beside such a hook in the agent's folder, so it imports only the standard library.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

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
