"""Reads a framed dialog: a title, a rule, the detail, a question, numbered options and a line of keys."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Dialog, Option, Reading, Role
from loopdeck.model.states import State
from loopdeck.model.text import line
from loopdeck.providers.copilot.layout import DialogFrame, joined, last_paragraph

COMMAND = "Shell command"
"""The title given to a command's dialog. On the screen its title is whatever the model says that the command does."""
PLAN = "Plan Ready for Review"

# Not the common menu reader: here a wrapped label shifts its number by a column, and continues under the number.
_OPTION = re.compile(r"(?P<cursor>[❯ ]) ?(?P<number>\d{1,2})\.(?: |$)")
_ASKS_TO_RUN = "Do you want to run this command?"
_ASKS_FOR_TRUST = "Do you trust the files in this folder?"
_REASON_LABEL = re.compile(r"No, and tell Copilot what to do differently\b|Suggest changes$")
_RATE_LIMITED = "You've been rate limited"


def read(frame: DialogFrame) -> Reading:
    rest, keys = last_paragraph(frame.rows)
    body, menu = last_paragraph(rest)
    labels, cursor = _labels(menu)
    if "to navigate" not in joined(keys) or not labels:
        return _without_menu(frame, keys)
    is_plan = labels[0].startswith("Accept plan")
    detail, asked = last_paragraph(body)
    question = "" if is_plan else joined(asked)
    title, subject = _titled(body, frame.cut)
    if question == _ASKS_TO_RUN:
        title, subject = COMMAND, _unboxed(_under_the_title(detail, frame.cut))
    # The last option of these is a text field, and what is typed there replaces its label.
    has_field = is_plan or "(Esc to" in labels[-1]
    typed = has_field and not _REASON_LABEL.match(labels[-1])
    options = [Option(label, _role(label), number=number) for number, label in enumerate(labels, 1)]
    if has_field:
        options[-1] = replace(options[-1], role=Role.NO)
    dialog = Dialog(
        PLAN if is_plan else title or ("Approval" if question.startswith("Do you") else "Menu"),
        subject,
        tuple(options),
        cursor,
        takes_reason=has_field,
        cut=frame.cut,
        covered="field" if typed else "",
        field=labels[-1] if typed else None,
    )
    if question == _ASKS_FOR_TRUST:
        return Reading(State.TRUST, "trust dialog", dialog)
    if not is_plan and not question.startswith("Do you want") and subject.startswith(_RATE_LIMITED):
        return Reading(State.LIMITED, "offer of another model at a limit", dialog, message=line(subject))
    if not is_plan and {Role.YES, Role.NO} <= {option.role for option in options}:
        return Reading(State.PERMISSION, "approval dialog", dialog)
    return Reading(State.QUESTION, "plan dialog" if is_plan else "framed menu", dialog)


def _without_menu(frame: DialogFrame, keys: Sequence[str]) -> Reading:
    if any(row.startswith("Do you ") for row in frame.rows):
        return Reading(State.UNKNOWN, "a question whose options cannot be read")
    if "enter to select" in joined(keys) and frame.cut:
        return Reading(State.QUESTION, "a menu whose start is cut off", Dialog("Menu", "", cut=True))
    return Reading(State.OVERLAY, "framed page") if "esc" in joined(keys).lower() else Reading(State.UNKNOWN, "frame")


def _labels(menu: Sequence[str]) -> tuple[list[str], int | None]:
    labels: list[str] = []
    cursor = None
    for row in menu:
        found = _OPTION.match(row)
        if found and int(found["number"]) == len(labels) + 1:
            cursor = len(labels) if found["cursor"] == "❯" else cursor
            labels.append(row[found.end() :].strip())
        elif labels:
            labels[-1] += " " + row.strip()
        else:
            return [], None
    return labels, cursor


def _role(label: str) -> Role:
    if label == "Yes" or label.startswith("Accept plan and continue in Interactive"):
        return Role.YES
    if re.match(r"No\b", label) or label.endswith("(Esc)"):
        return Role.NO
    return Role.LASTING if re.match(r"Yes\b|Accept plan|Enable all|Use Allow All", label) else Role.CHOICE


def _titled(body: Sequence[str], cut: bool) -> tuple[str, str]:
    detail = _under_the_title(body, cut)
    return line(joined(body[: len(body) - len(detail)]).strip("─ "), 80), _unboxed(detail)


def _under_the_title(body: Sequence[str], cut: bool) -> Sequence[str]:
    rule = next((index for index, row in enumerate(body) if row.startswith("────")), None)
    return body if cut or rule is None else body[rule + 1 :]


def _unboxed(rows: Sequence[str]) -> str:
    """The text without the boxes that are drawn around commands, paths and addresses."""
    inside = (row for row in rows if not row.startswith(("╭─", "╰─")))
    return "\n".join(row[2:-1].rstrip() if row[:1] == row[-1:] == "│" else row for row in inside).strip("\n")
