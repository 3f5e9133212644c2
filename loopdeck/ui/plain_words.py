"""Puts loopdeck's own sentences into everyday words for the screen. Files and commands keep the protocol's words."""

from __future__ import annotations

import re

_WORDS = {
    "(lane)": "(worker)",
    "a lane": "an agent",
    "lane gate": "quick test command",
    "lane": "agent",
    "lanes": "agents",
    "charter": "loop file",
    "closed out": "ended",
    "gate": "test command",
    "gates": "tests",
    "first wave": "first tasks",
}
_CHOICES = "|".join(map(re.escape, _WORDS))
_FOUND = re.compile(rf"`[^`]*`|(?<![\w./-])({_CHOICES})(?![\w/-]|\.\w)", re.IGNORECASE)
"""A command in backticks, a flag and a path match no word, so they stay as they are."""


def plain(sentence: str) -> str:
    def reworded(found: re.Match[str]) -> str:
        if not (word := found[1]):
            return found[0]
        new = _WORDS.get(word.lower(), word)
        return new.capitalize() if word[0].isupper() else new

    return _FOUND.sub(reworded, sentence)
