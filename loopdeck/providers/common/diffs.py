"""Edits as unified diffs."""

from __future__ import annotations

import difflib


def unified(path: str, old: str, new: str) -> str:
    """The change from `old` to `new`, which may be whole files or fragments. Empty if they are the same."""
    lines = difflib.unified_diff(_lines(old), _lines(new), path if old else "/dev/null", path)
    return "".join(line if line.endswith("\n") else line + "\n" for line in lines)


def _lines(text: str) -> list[str]:
    # Not splitlines(): a form feed or U+2028 does not end a line of a file.
    *whole, rest = text.split("\n")
    return [line + "\n" for line in whole] + ([rest] if rest else [])
