"""Reads the form in which the model asks: a message, then one field at a time, which is a list or a text box."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Dialog, Option, Reading, Role
from loopdeck.model.states import State
from loopdeck.providers.copilot.layout import QuestionForm, joined, last_paragraph

OWN_WORDS = "Other (type your answer)"

_HEADING = " Copilot needs information."
_PLACEHOLDER = "Type your answer..."
_EDGE = re.compile(" [▄▀─]{10,}")
_ROW = re.compile(r" (?P<cursor>[❯ ]) (?:(?P<tick>[•✓]) )?(?=\S)")


def read(form: QuestionForm) -> Reading:
    above, field = last_paragraph(form.rows)
    dialog = _text_box(above, field) or _list(above, field, form)
    return Reading(State.QUESTION, "question form", replace(dialog, cut=form.cut))


def _text_box(above: Sequence[str], field: Sequence[str]) -> Dialog | None:
    edges = [index for index, row in enumerate(field) if _EDGE.fullmatch(row)]
    if len(edges) < 2 or edges[-1] != len(field) - 1:
        return None
    text = _typed(joined(field[edges[-2] + 1 : -1]).removeprefix("❯"))
    # A default looks the same as words that the owner has begun, so either can only be accepted as it stands.
    option = Option(text) if text else Option("Type an answer", Role.TEXT)
    return Dialog("Question", _subject([*above, *field[: edges[-2]]]), (option,), 0, field=text)


def _list(above: Sequence[str], field: Sequence[str], form: QuestionForm) -> Dialog:
    options: list[Option] = []
    asked, cursor, multiple = list(above), None, False
    for row in field:
        if found := _ROW.match(row):
            cursor = len(options) if found["cursor"] == "❯" else cursor
            multiple = bool(found["tick"])
            options.append(Option(row[found.end() :], checked=found["tick"] == "✓"))
        elif options:
            options[-1] = replace(options[-1], label=f"{options[-1].label} {row.strip()}")
        else:
            asked.append(row)
    if options and options[-1].label.startswith("Other (type your answer"):
        options[-1] = replace(options[-1], label=OWN_WORDS, role=Role.TEXT)
    typed = None if form.typed is None else _typed(form.typed)
    covered = "field" if typed else ""
    return Dialog("Question", _subject(asked), tuple(options), cursor, multiple, covered=covered, field=typed)


def _typed(text: str) -> str:
    return "" if text.strip() == _PLACEHOLDER else text.strip()


def _subject(rows: Sequence[str]) -> str:
    return "\n".join(row[1:] for row in rows if row != _HEADING).strip("\n")
