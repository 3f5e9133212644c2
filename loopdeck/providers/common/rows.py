"""Rows of a screen: rules, placeholders, and text that the terminal has wrapped."""

from __future__ import annotations

import re

from loopdeck.model.screen import Snapshot
from loopdeck.model.text import squashed


def is_rule(row: str, cols: int, chars: str = "─") -> bool:
    """Whether the row is a line from edge to edge. A line in a reply is indented, and so does not count."""
    return len(row) >= max(cols - 1, 8) and not row.strip(chars)


def indent_of(row: str) -> int:
    return len(row) - len(row.lstrip(" "))


def without_faint(snapshot: Snapshot, index: int) -> str:
    """A row with its dim and grey text blanked out. A plain-text capture has no styles, so its row is unchanged."""
    if snapshot.spans is None:
        return snapshot.rows[index]
    return "".join(" " * len(span.text) if span.faint else span.text for span in snapshot.spans(index)).rstrip(" ")


def same_text(one: str, other: str) -> bool:
    return squashed(one) == squashed(other)


def letters(text: str) -> str:
    """Only the letters and digits, in lower case, for comparing text however a CLI has formatted it."""
    return re.sub(r"[\W_]+", "", text).lower()
