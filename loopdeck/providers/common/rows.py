"""Rows of a screen: rules, placeholders, and text that the terminal has wrapped."""

from __future__ import annotations

import re

from loopdeck.model.screen import Snapshot
from loopdeck.model.text import squashed


def is_rule(row: str, cols: int, chars: str = "─") -> bool:
    """Whether the row is one line drawn from edge to edge. A reply that quotes a rule is indented, and so is not."""
    return len(row) >= max(cols - 1, 8) and not row.strip(chars)


def indent_of(row: str) -> int:
    return len(row) - len(row.lstrip(" "))


def without_faint(snapshot: Snapshot, index: int) -> str:
    """A row with its dim and grey runs blanked. A capture of plain text has no styles, so there it is the whole row."""
    if snapshot.spans is None:
        return snapshot.rows[index]
    return "".join(" " * len(span.text) if span.faint else span.text for span in snapshot.spans(index)).rstrip(" ")


def same_text(one: str, other: str) -> bool:
    return squashed(one) == squashed(other)


def letters(text: str) -> str:
    """Only its letters and digits, in lower case: what is left of a text however a CLI has set it."""
    return re.sub(r"[\W_]+", "", text).lower()
