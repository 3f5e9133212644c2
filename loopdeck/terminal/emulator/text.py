"""Which characters may be shown, and how many cells each takes."""

from __future__ import annotations

import re
from functools import lru_cache

from wcwidth import wcwidth

JOINER = "\u200d"
# Control characters, line separators, and the marks that change the order in which text is shown.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

NARROW = set(map(chr, range(0x20, 0x7F)))
"""The one-cell characters met so far. A run made only of these is drawn in one step."""
_MAX_NARROW = 8192


def without_unsafe(text: str) -> str:
    return _UNSAFE.sub("", text)


@lru_cache(8192)
def width_of(char: str) -> int:
    """The width in cells: 0 for a mark that joins the cell before it, and -1 for a character that is never shown."""
    if _UNSAFE.match(char):
        return -1
    # A flag is two regional indicators, and takes two cells in all.
    width = 1 if "\U0001f1e6" <= char <= "\U0001f1ff" else wcwidth(char)
    if width == 1 and len(NARROW) < _MAX_NARROW:
        NARROW.add(char)
    return width
