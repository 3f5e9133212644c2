"""Finds the input box, and the rows above and below it.

Claude Code indents all model and tool output, so anything in the first column is its own.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.frozen import frozen
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import Autonomy

_MIN_RULE = 16
_PROMPT = re.compile(r"[❯>!](?:[ \xa0]|$)")
_SCROLLED = re.compile(r"[↑↓] \d+ more")
_PLACEHOLDER = re.compile(r'Send a message to try again|Once fixed, send a message|Press up to edit queued.*|Try ".*')
_MODE = re.compile(r" *(?:-- [A-Z]+ -- +)?(?:⏸|⏵⏵) +(\w+)")
_LEVELS = {
    "manual": Autonomy.ASK,
    "accept": Autonomy.EDIT,
    "plan": Autonomy.PLAN,
    "auto": Autonomy.FULL,
    "bypass": Autonomy.FULL,
}


@frozen
class ClaudeInputBox:
    above: Sequence[str]
    footer: Sequence[str]
    shown: str
    """All the text in the box, a placeholder included."""
    draft: str | None
    """The typed text; None in shell mode. Rows that have scrolled out appear as `[↑ 25 more]`."""

    @property
    def hints(self) -> str:
        """The footer from the row that names the mode onwards. The rows before that are the owner's status line."""
        start = next((index for index, row in enumerate(self.footer) if _MODE.match(row)), 0)
        return "\n".join(self.footer[start:])

    @property
    def mode(self) -> str:
        found = _MODE.match(self.hints)
        return found[1] if found else ""

    @property
    def inserting(self) -> bool:
        """Whether the box is in the insert mode of the vim keys, which Esc leaves."""
        return self.hints.lstrip().startswith("-- INSERT --")

    @property
    def autonomy(self) -> Autonomy | None:
        return _LEVELS.get(self.mode)


def is_rule(row: str, chars: str = "─") -> bool:
    """Whether the row is a horizontal line that starts in the first column. It may have a name or a count in it."""
    return len(row) >= _MIN_RULE and row[0] in chars and row[-1] == row[0]


def visible_rows(snapshot: Snapshot) -> list[str]:
    """The rows down to the last one with text. The box frames of early versions are converted to plain rules."""
    rows = list(snapshot.rows)
    while rows and not rows[-1]:
        rows.pop()
    top = next((index for index in reversed(range(len(rows))) if rows[index].startswith("╭─")), len(rows))
    if not any(is_rule(row, "─▔") for row in rows[top:]):
        rows[top:] = map(_unframed, rows[top:])
    return rows


def _unframed(row: str) -> str:
    if row.startswith(("╭─", "╰─")):
        return "─" * len(row)
    if row.startswith("│ >"):
        return row[2:].rstrip(" │")
    return row[1:].rstrip(" │") if row.startswith("│") else row


def find_box(snapshot: Snapshot, rows: Sequence[str]) -> ClaudeInputBox | None:
    """The input box between the two lowest rules. A dialog in its place adds a rule, so it does not match."""
    rules = [index for index, row in enumerate(rows) if row and is_rule(row, "─▔╌")][-2:]
    if len(rules) < 2 or not all(is_rule(rows[index]) for index in rules):
        return None
    top, bottom = rules
    inside = rows[top + 1 : bottom]
    hidden_above, hidden_below = _SCROLLED.search(rows[top]), _SCROLLED.search(rows[bottom])
    if not inside or not (hidden_above or _PROMPT.match(inside[0])) or any(row[:1].strip() for row in inside[1:]):
        return None
    shown = "\n".join(row[2:] for row in inside).strip()
    draft = "" if shown and _is_placeholder(snapshot, shown, top + 1) else shown
    if hidden_above:
        draft = f"[{hidden_above[0]}]\n" + "\n".join(row[2:] for row in inside)
    if hidden_below:
        draft += f"\n[{hidden_below[0]}]"
    return ClaudeInputBox(rows[:top], rows[bottom + 1 :], shown, None if inside[0].startswith("!") else draft)


def _is_placeholder(snapshot: Snapshot, shown: str, row: int) -> bool:
    # The cursor is on the first letter of a placeholder, but after the last letter of typed text.
    if _PLACEHOLDER.fullmatch(shown) and (snapshot.cursor is None or snapshot.cursor[0] <= 2):
        return True
    if snapshot.spans is None or shown.startswith("["):
        return False
    cells = [(char, span) for span in snapshot.spans(row) for char in span.text][2:]
    styles = [span for char, span in cells if char.strip()]
    if styles and styles[0].reverse:
        styles = styles[1:]
    return bool(styles) and all(span.faint for span in styles)
