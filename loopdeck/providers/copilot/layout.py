"""Finds the live part of Copilot's screen: the input box, a framed dialog or a question's form.

Each starts in column 0, where the conversation never does, so a reply cannot imitate one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.frozen import frozen

_RULE = re.compile(r"─{12,}")
_FRAME_END = re.compile(r"╰─{10,}╯")
_FORM_KEYS = re.compile(r" .*\benter accept\b.*\besc cancel")


@frozen
class PromptBox:
    top: int
    bottom: int
    text: str


@frozen
class DialogFrame:
    rows: tuple[str, ...]
    """Without the border."""
    cut: bool


@frozen
class QuestionForm:
    rows: tuple[str, ...]
    """Between its first rule and its line of keys."""
    cut: bool
    typed: str | None
    """The text in the box that opens under it for an answer in the owner's words."""


def without_sidebar(rows: Sequence[str]) -> Sequence[str]:
    """What is right of the list of sessions, if that is open."""
    drawn = [row for row in rows if row]
    if len(drawn) < 4 or any(row.find("│") < 1 for row in drawn):
        return rows
    # A wide character in a session's name brings the divider nearer to the start of its row.
    edge = drawn[-1].find("│")
    return [row[row.rfind("│", 0, edge + 1) + 1 :] for row in rows]


def live_part(rows: Sequence[str]) -> PromptBox | DialogFrame | QuestionForm | None:
    """The lowest of them. A footer, or the owner's status line, may follow it."""
    for end in reversed(range(len(rows))):
        if _FRAME_END.fullmatch(rows[end]):
            # In screen-reader mode dialogs have no frame, and this is the box around a command.
            return None if any("to navigate" in row for row in rows[end:]) else _frame(rows[:end])
        if box := _box_ending_at(rows, end):
            return _form(rows[: box.top], box.text) or box
        if form := _form(rows[: end + 1], None):
            return form
    return None


def _box_ending_at(rows: Sequence[str], end: int) -> PromptBox | None:
    """The box is drawn with blocks, or without colours as two rules."""
    if rows[end].startswith("╹▀"):
        top = _start_of_run(rows, end, "┃") - 1
        found = top >= 0 and rows[top].startswith("╻▄")
    elif _RULE.fullmatch(rows[end]):
        top = next((index for index in reversed(range(end)) if _RULE.fullmatch(rows[index])), -1)
        found = top >= 0 and rows[top + 1].startswith("❯") and not any(row[:2].strip() for row in rows[top + 2 : end])
    else:
        return None
    return PromptBox(top, end, "\n".join(row[2:] for row in rows[top + 1 : end])) if found else None


def last_paragraph(rows: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The rows above the lowest run of rows that are not blank, and that run."""
    end = len(rows)
    while end and not rows[end - 1]:
        end -= 1
    start = end
    while start and rows[start - 1]:
        start -= 1
    return rows[:start], rows[start:end]


def joined(rows: Sequence[str]) -> str:
    return " ".join(row.strip() for row in rows)


def _frame(rows: Sequence[str]) -> DialogFrame:
    start = _start_of_run(rows, len(rows), "│")
    inside = tuple(row[2:].removesuffix("│").rstrip() for row in rows[start:])
    return DialogFrame(inside, cut=not (start and rows[start - 1].startswith("╭─")))


def _form(rows: Sequence[str], typed: str | None) -> QuestionForm | None:
    if len(rows) < 2 or not _RULE.fullmatch(rows[-1]):
        return None
    above, keys = last_paragraph(rows[:-1])
    if not all(row.startswith(" ") for row in keys) or not _FORM_KEYS.match(" " + joined(keys)):
        return None
    top = next((index for index in reversed(range(len(above))) if _RULE.fullmatch(above[index])), None)
    if top is not None:
        return QuestionForm(tuple(above[top + 1 :]), False, typed)
    # The bar of tabs and the blank row under it stay above a form that is too tall.
    has_tabs = len(above) > 2 and "Current" in above[0] and not above[1]
    return QuestionForm(tuple(above[2 * has_tabs :]), True, typed)


def _start_of_run(rows: Sequence[str], end: int, border: str) -> int:
    while end and rows[end - 1].startswith(border):
        end -= 1
    return end
