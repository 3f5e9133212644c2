"""Puts a text into Copilot's input box so that it is only ever a message."""

from __future__ import annotations

import re

from loopdeck.model.text import squashed
from loopdeck.providers.common.scripts import bracketed

_COMMAND = re.compile(r"(?is)[\s\ufeff]*(?:[/!&].*|(?:exit(?: print)?|quit|help|[?$])[\s\ufeff]*)")
"""`!` runs a shell command unasked, and `&` sends the task to GitHub, which opens a pull request."""
_FOLDED_FROM_LINES = 11
_SAVED_FROM_BYTES = 20 * 1024
"""Copilot saves a longer paste as a file, and gives the model its path."""
_SURELY_SHOWN_ROWS, _NARROW_COLS = 4, 30


def guarded(text: str) -> str:
    """With a backslash before what Copilot would obey. It trims a space, and obeys all the same."""
    return "\\" + text.lstrip() if _COMMAND.fullmatch(text) else text


def paste(text: str) -> bytes:
    return bracketed(_as_pasted(text))


def holds(draft: str, text: str) -> bool:
    pasted, shown = _as_pasted(text), squashed(draft)
    if marker := re.fullmatch(r"\[Paste#\d+-(\d+)lines\]", shown):
        return int(marker[1]) == pasted.count("\n") + 1
    if re.fullmatch(r"\[Savedpastedcontenttoworkspace\([^)]+\)id=\d+\]", shown):
        return len(pasted.encode(errors="replace")) > _SAVED_FROM_BYTES
    # With `compactPaste` off nothing is folded, and a full box shows only the end.
    scrolled = _is_long(text) and draft.count("\n") >= _SURELY_SHOWN_ROWS
    return bool(shown) and (squashed(pasted) == shown or (scrolled and squashed(pasted).endswith(shown)))


def _as_pasted(text: str) -> str:
    # Copilot trims what is added here. The space closes the list of files that a last word such as `@name` opens.
    pasted = guarded(text) + " "
    # Pad a long text until it is folded, since a scrolled box could hide a draft in front of it.
    return "\n" * (_FOLDED_FROM_LINES - 1 - pasted.count("\n")) + pasted if _is_long(text) else pasted


def _is_long(text: str) -> bool:
    rows = sum(1 + len(line.encode(errors="replace")) // _NARROW_COLS for line in text.split("\n"))
    return rows > _SURELY_SHOWN_ROWS
