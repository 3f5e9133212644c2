"""Reads what has replaced pi's editor: an extension's dialog, or one of pi's own pickers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Dialog, Option, Reading, Role
from loopdeck.model.states import State
from loopdeck.providers.common.menu import last_menu
from loopdeck.providers.common.rows import indent_of

_HINT = re.compile(
    r"(?i)\b(?:navigate|select|submit|confirm|search)\b.*\besc(?:ape)?\b"
    r"|\besc(?:ape)?\S* (?:to )?(?:cancel|close|back|go back)"
)
_SELECT_HINT = re.compile(r"↑↓ navigate  \S+ select  (?:\S+ cancel|tab say why not.*)")
_FIELD_HINT = re.compile(r"(?i)\S+ (?:to )?submit\b")
_HIDDEN_LINES = re.compile(r"… \d+ more lines")
_POSITION = re.compile(r" *\(\d+/\d+\)")
_COUNTDOWN = re.compile(r" \(\d+s\)$")
_OUR_TITLE = re.compile(r".* #[0-9a-f]{6}")
_SIGN_IN = re.compile(r"(?i)select (?:authentication|provider|.*login)|log ?in to |sign in (?:to|with) ")
_ASKS_PERMISSION = re.compile(r"(?i)\W*(?:allow|approve|permi|dangerous)")

_YES = re.compile(r"(?i)(?:yes|allow|approve)(?:,? (?:just )?(?:once|this time))?|trust \(this session only\)")
_NO = re.compile(r"(?i)no|deny|block|reject|cancel|do not trust \(this session only\)")
_LASTING = re.compile(r"(?i)^(?:do not )?trust\b|\b(?:always|never|session|all|don't ask)\b")
_OWN_WORDS = re.compile(r"Type something\.?(?: ✎)?")


def hint_of(rows: Sequence[str]) -> str:
    """The line of keys that ends a panel, however it has wrapped."""
    start, end = last_block(rows)
    text = " ".join(row.strip() for row in rows[max(start, end - 3) : end])
    return text if _HINT.search(text) else ""


def read_panel(rows: Sequence[str], *, cut: bool, blocked: str) -> Reading:
    """`rows` lie between the panel's rules. `blocked` is the kind of dialog that pi reports, if it reports one."""
    hint = hint_of(rows)
    title = next((row.strip() for row in rows if row), "")
    if not blocked and _SIGN_IN.match(title):
        return Reading(State.SIGNIN, "sign-in menu", message=title)
    dialog = _numbered(rows, hint) or _selector(rows, hint, cut) or _text_field(rows, hint)
    if dialog is None and (blocked or (cut and not hint and _ASKS_PERMISSION.match(title))):
        dialog = _about(rows)
        cut = True
    if dialog is None:
        known = hint or not cut or any(row.startswith(("→ ", "› ")) for row in rows)
        return Reading(State.OVERLAY, "picker") if known else Reading(State.UNKNOWN, "cut panel")
    dialog = replace(dialog, cut=dialog.cut or cut)
    roles = {option.role for option in dialog.options}
    if title.startswith("Trust project folder"):
        return Reading(State.TRUST, "trust dialog", dialog)
    if (
        blocked == "permission"
        or {Role.YES, Role.NO} <= roles
        or (_ASKS_PERMISSION.match(title) and Role.TEXT not in roles)
    ):
        return Reading(State.PERMISSION, "approval dialog", dialog)
    choices = tuple(
        option if option.role is Role.TEXT else replace(option, role=Role.CHOICE) for option in dialog.options
    )
    return Reading(State.QUESTION, "question dialog", replace(dialog, options=choices))


def _selector(rows: Sequence[str], hint: str, cut: bool) -> Dialog | None:
    """Read a selection list, as drawn by `ctx.ui.select`, `confirm`, project trust, and loopdeck's approvals."""
    ours = bool(rows) and bool(_OUR_TITLE.fullmatch(rows[0]))
    field = None
    if hint:
        start, _ = last_block(rows)
        if ours and rows[start].startswith(" >"):
            field = rows[start][2:].strip()
        elif not _SELECT_HINT.fullmatch(re.sub(r"(?<=navigate) +|(?<=select) +", "  ", hint)):
            return None
        rows = rows[:start]
    elif not cut:
        return None
    start, end = last_block(rows)
    menu = [row for row in rows[start:end] if not _POSITION.fullmatch(row)]
    if sum(row.startswith(" → ") for row in menu) != 1 or not menu[0].startswith((" → ", "   ")):
        return None
    labels: list[str] = []
    cursor = None
    for row in menu:
        if row.startswith(" → "):
            cursor = len(labels)
        if row.startswith((" → ", "   ")):
            labels.append(row[3:].strip())
        else:
            labels[-1] += " " + row.strip()
    dialog = _about(rows[:start])
    return replace(
        dialog,
        options=tuple(Option(label, _role(label)) for label in labels),
        cursor=cursor,
        takes_reason=ours,
        cut=len(menu) < end - start or (ours and bool(_HIDDEN_LINES.search(dialog.subject))),
        covered="" if field is None else "field",
        field=field,
    )


def _numbered(rows: Sequence[str], hint: str) -> Dialog | None:
    """Read a menu that an extension draws itself. Its cursor is in column 0, where quoted text never is."""
    prompt = next((index for index, row in enumerate(rows) if row == " Your answer:"), len(rows))
    menu = last_menu(rows[:prompt], ">→❯›")
    if menu is None or menu.cursor is None or indent_of(rows[menu.items[menu.cursor].row]) > 0:
        return None
    options = tuple(
        Option(item.lines[0].removesuffix(" ✎"), _role(item.lines[0]), " ".join(item.lines[1:]), item.number)
        for item in menu.items
    )
    dialog = replace(_about(rows[: menu.start]), options=options, cursor=menu.cursor)
    if prompt == len(rows) or not hint:
        return dialog
    return replace(dialog, field=_editor_text(rows[prompt + 1 : last_block(rows)[0]]), covered="field")


def _text_field(rows: Sequence[str], hint: str) -> Dialog | None:
    """Read a text field, as drawn by `ctx.ui.input` or, between rules of its own, by `ctx.ui.editor`."""
    if not _FIELD_HINT.match(hint):
        return None
    rows = rows[: last_block(rows)[0]]
    start = next((index for index, row in enumerate(rows) if row.startswith((">", "─"))), None)
    if start is None:
        return None
    field = _editor_text(rows[start:]).removeprefix(">").strip()
    options = (Option("Type an answer", Role.TEXT),)
    return replace(_about(rows[:start]), options=options, cursor=0, field=field, covered="field" if field else "")


def _about(rows: Sequence[str]) -> Dialog:
    lines = "\n".join(_COUNTDOWN.sub("", row.removeprefix(" ")) for row in rows).strip("\n").split("\n")
    if _OUR_TITLE.fullmatch(lines[0]):
        return Dialog(lines[0], "\n".join(lines[1:]))
    # Keep the first line in the subject too, since in another extension's dialog it may be part of the question.
    return Dialog(lines[0].strip(), "\n".join(lines))


def _role(label: str) -> Role:
    if _OWN_WORDS.fullmatch(label):
        return Role.TEXT
    if _YES.fullmatch(label):
        return Role.YES
    if _NO.fullmatch(label):
        return Role.NO
    return Role.LASTING if _LASTING.search(label) else Role.CHOICE


def _editor_text(rows: Sequence[str]) -> str:
    return "\n".join(row.strip() for row in rows if not row.lstrip().startswith("───")).strip()


def last_block(rows: Sequence[str]) -> tuple[int, int]:
    """The bounds of the lowest run of rows that are not blank."""
    end = len(rows)
    while end and not rows[end - 1]:
        end -= 1
    start = end
    while start and rows[start - 1]:
        start -= 1
    return start, end
