"""Reads the model's questions: those that block its turn, and those that it asks while it keeps working."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Dialog, Option, Role
from loopdeck.providers.codex import history, menus
from loopdeck.providers.codex.menus import CodexPanel

ASIDE = "Question while it works"
OTHER = Option("Other", Role.TEXT)
ANSWER = Option("Type your answer", Role.TEXT)
NUMBERED = re.compile(r" {0,2}((?:Question|Field) \d+/\d+)(?: \(.*\))?$")

_COUNTER = re.compile(r"  (\d+ of \d+)$")


def blocking(rows: Sequence[str], top: int, panel: CodexPanel) -> Dialog:
    title = rows[top].partition(" (")[0].strip()
    subject = menus.joined(rows[top + 1 : panel.end])
    if panel.menu is None:
        return Dialog(title, subject, (ANSWER,), 0, field=panel.field, covered="field" if panel.field else "")
    options = tuple(
        replace(option, role=Role.TEXT) if option.label == "None of the above" else option
        for option in menus.options(rows, panel.menu)
    )
    cut = panel.menu.items[0].number != 1 or bool(re.search(r"option \d+/\d+", panel.keys))
    covered = "" if panel.field is None else "field"
    return Dialog(title, subject, options, panel.menu.cursor, cut=cut, covered=covered, field=panel.field)


def opened(rows: Sequence[str], panel: CodexPanel) -> Dialog:
    """Read an open question that does not block the turn. Text typed for `Other` replaces that label."""
    queue = next(history.blocks(rows[: panel.end]), None)
    lines = list(queue.lines[1:] if queue else ())
    lines = lines[lines.index("") :] if "" in lines else lines
    counter = next(filter(None, map(_COUNTER.match, lines)), None)
    title = f"{ASIDE}, {counter[1]}" if counter else ASIDE
    lines = [line for line in lines if not _COUNTER.match(line)]
    if panel.menu is None:
        start = menus.paragraph_start(lines, len(lines))
        field = menus.typed(menus.joined(lines[start:]))
        return Dialog(title, menus.joined(lines[:start]), (ANSWER,), 0, field=field, covered="field" if field else "")
    *named, last = menus.options(rows, panel.menu, described=False)
    options = (*named, replace(OTHER, number=last.number))
    field = "" if last.label == OTHER.label else last.label
    at_other = panel.menu.cursor == len(named)
    return Dialog(
        title,
        menus.joined(lines),
        options,
        panel.menu.cursor,
        covered="field" if field else "",
        field=field if at_other or field else None,
    )


def folded(rows: Sequence[str], count: int) -> Dialog:
    """Read questions that are not opened yet. If there is only one, its text is taken from the history."""
    asked = next((block for block in history.blocks(rows) if block.head.startswith("? ")), None)
    if count > 1 or asked is None:
        return Dialog(ASIDE, f"{count} unanswered", covered="folded")
    lines = ["  " + asked.head[2:], *asked.lines[1:]]
    question, *labels = (menus.joined([part]) for part in "\n".join(lines).split("\n  • "))
    options = (*map(Option, labels), OTHER) if labels else (ANSWER,)
    return Dialog(ASIDE, question, options, covered="folded")
