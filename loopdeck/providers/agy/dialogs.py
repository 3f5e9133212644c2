"""agy's dialogs: approvals, questions, folder trust, the plan review, and the card of a subagent that waits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.frozen import frozen
from loopdeck.model.reading import Dialog, Option, Reading, Role
from loopdeck.model.states import State
from loopdeck.providers.agy.layout import is_footer, is_hint, is_rule, trimmed

HIDDEN = re.compile(r"[⋯…] ?\(?\d+ (?:more )?(?:lines?|chars?)(?: hidden)?\)?")
APPROVE_SUBAGENT, DENY_SUBAGENT = Option("Approve", Role.YES, "ctrl+k"), Option("Deny", Role.NO, "alt+j")
ARTIFACT_KEYS = {Option("approve", Role.YES, "y"): b"y", Option("reject", Role.NO, "n"): b"n"}

_APPROVALS = ("Command", "File access", "Create file", "Pending edit", "MCP")
_NUMBERED = re.compile(r"(?: ?(?P<cursor>[>❯›]) +| {2,4})(?P<tick>\[.\] )?(?P<number>\d{1,2})\. +(?P<label>.*)")
_UNNUMBERED = re.compile(r"(?: ?(?P<cursor>[>❯›]) | {2,3})(?P<label>\S.*)")
_TICK = re.compile(r"\[([ xX✓✔])\] *")
_AMEND_FIELD = re.compile(r" {4,}> ?(.*)")
_QUESTION = re.compile(r"(Question(?: \d+/\d+)?): *")
_WRITE_IN = re.compile(r"(?i)write-in\b")
_YES = re.compile(r"(?i)yes(?:, (?:run|allow|accept|proceed|I trust)\b.*)?")
_NO = re.compile(r"(?i)no(?:, (?:cancel|deny|reject|exit)\b.*)?")
_LASTING = re.compile(r"(?i)\b(?:always|persist|auto-approve|all|session|conversation|don't ask)\b")
_CARD_HINT = re.compile(r"ctrl\+k (approve|answer)\b")


@frozen
class _AgyMenu:
    start: int
    options: tuple[Option, ...] = ()
    cursor: int | None = None
    field: str | None = None
    multiple: bool = False


def read_dialog(rows: Sequence[str], *, under_box: bool) -> Reading | None:
    """`rows` are those below the input box, or the whole screen when a dialog has taken the box's place."""
    hint = next((index for index in reversed(range(len(rows))) if is_hint(rows[index])), None)
    rule = next((index for index in reversed(range(len(rows))) if is_rule(rows[index])), -1)
    if hint is not None and hint < rule:
        hint = None
    body = trimmed([row for row in rows[rule + 1 : hint] if not (hint is None and is_footer(row))])
    heading = rows[rule - 1].strip() if rule > 0 and rows[rule - 1][:1].strip() else ""
    if review := _artifact_review(body):
        return review
    picker = hint is not None and rows[hint].lstrip().startswith("Keyboard:")
    menu = _write_in(body) or _numbered(body) or (None if under_box or hint is None else _unnumbered(body))
    if menu is None:
        # Only the heading is visible: the menu is below the screen, or not drawn yet.
        known = {"Question": State.QUESTION} | dict.fromkeys(_APPROVALS, State.PERMISSION)
        cut = Dialog(heading, _subject(body), cut=True)
        return Reading(known[heading], "a dialog's heading", cut) if heading in known and not picker else None
    dialog = Dialog(
        title=heading,
        subject=_subject(body[: menu.start]),
        options=menu.options,
        cursor=menu.cursor,
        multiple=menu.multiple,
        cut=hint is None or (menu.options[0].number or 1) > 1,
        covered="field" if menu.field is not None and (menu.field or len(menu.options) > 1) else "",
        field=menu.field,
    )
    return _classify(dialog, body[: menu.start], picker)


def _classify(dialog: Dialog, above: Sequence[str], picker: bool) -> Reading | None:
    starts = [index for index, row in enumerate(above) if row.lstrip().startswith("Accessing workspace:")]
    asks_trust = any(row.lstrip().startswith("Do you trust") for row in above)
    if (starts or asks_trust) and dialog.options[0].number is None:
        subject = _subject(above[starts[-1] + 1 if starts else 0 :])
        return Reading(State.TRUST, "trust dialog", replace(dialog, title="Trust this folder", subject=subject))
    asked = _QUESTION.match(dialog.subject)
    roles = {option.role for option in dialog.options}
    if not asked and dialog.title != "Question" and Role.TEXT not in roles:
        if dialog.title in _APPROVALS or Role.NO in roles or Role.YES in roles:
            cut = dialog.cut or not dialog.title or bool(HIDDEN.search(dialog.subject))
            return Reading(
                State.PERMISSION, "approval dialog", replace(dialog, title=dialog.title or "Approval", cut=cut)
            )
        if picker:
            return None
    answers = tuple(each if each.role is Role.TEXT else replace(each, role=Role.CHOICE) for each in dialog.options)
    title, subject = (
        (asked[1], dialog.subject[asked.end() :]) if asked else (dialog.title or "Question", dialog.subject)
    )
    return Reading(State.QUESTION, "question dialog", replace(dialog, title=title, subject=subject, options=answers))


def _subject(rows: Sequence[str]) -> str:
    """The dialog's subject. For a command that is the command alone, without agy's lines above and below it."""
    rows = trimmed(rows)
    start = next((index for index, row in enumerate(rows) if row), 0)
    if rows and rows[start] == "Requesting permission for:" and rows[-1] == "Run this command?":
        return "\n".join(row.removeprefix("   ") for row in rows[start + 1 : -1]).strip("\n")
    return "\n".join(row for row in rows[start:] if "shift+tab to auto-approve" not in row[:30])


def _numbered(rows: Sequence[str]) -> _AgyMenu | None:
    """Find the numbered menu from the bottom up, so that a numbered list in the subject is not taken for options."""
    found: list[tuple[int, re.Match[str]]] = []
    for index in reversed(range(len(rows))):
        match = _NUMBERED.fullmatch(rows[index])
        if match and (not found or int(match["number"]) == int(found[0][1]["number"]) - 1):
            found.insert(0, (index, match))
            if match["number"] == "1":
                break
    cursors = [place for place, (_, match) in enumerate(found) if match["cursor"]]
    # A single numbered row is no menu: a past prompt that starts with a number looks the same.
    if len(cursors) != 1 or len(found) < 2:
        return None
    labels, field = [], None
    for (start, match), end in zip(found, [*(index for index, _ in found[1:]), len(rows)], strict=True):
        label = match["label"]
        for row in rows[start + 1 : end]:
            if not row:
                break
            if typed := _AMEND_FIELD.fullmatch(row):
                field = typed[1].replace("█", "").strip()
                break
            label += " " + row.strip()
        labels.append((match["tick"] or "") + label)
    return replace(_menu(found[0][0], labels, cursors[0], first=int(found[0][1]["number"])), field=field)


def _unnumbered(rows: Sequence[str]) -> _AgyMenu | None:
    start = len(rows)
    while start and _UNNUMBERED.fullmatch(rows[start - 1]):
        start -= 1
    found = [match for match in map(_UNNUMBERED.fullmatch, rows[start:]) if match]
    cursors = [place for place, match in enumerate(found) if match["cursor"]]
    if len(cursors) != 1 or len(found) < 2:
        return None
    return _menu(start, [match["label"] for match in found], cursors[0], first=None)


def _menu(start: int, labels: list[str], cursor: int, *, first: int | None) -> _AgyMenu:
    ticks = [_TICK.match(label) for label in labels]
    options = []
    for place, (label, tick) in enumerate(zip(labels, ticks, strict=True)):
        words, number = label[tick.end() :] if tick else label, None if first is None else first + place
        options.append(Option(words, _role(words), number=number, checked=bool(tick and tick[1] != " ")))
    return _AgyMenu(start, tuple(options), cursor, multiple=any(ticks))


def _write_in(rows: Sequence[str]) -> _AgyMenu | None:
    start = next((index for index, row in enumerate(rows) if row.lstrip().startswith("Your answer:")), None)
    if start is None or _numbered(rows[start:]):
        return None
    typed = " ".join(rows[start:]).replace("█", "").split(":", 1)[1]
    field = " ".join(typed.split()).removeprefix(">").strip()
    return replace(_numbered(rows[:start]) or _AgyMenu(start, (Option("Write-in...", Role.TEXT),), 0), field=field)


def _role(label: str) -> Role:
    if _WRITE_IN.match(label):
        return Role.TEXT
    if _LASTING.search(label):
        return Role.LASTING
    return Role.YES if _YES.fullmatch(label) else Role.NO if _NO.fullmatch(label) else Role.CHOICE


def _artifact_review(rows: Sequence[str]) -> Reading | None:
    title = next((row for row in rows if row), "")
    chosen = next((row for row in rows if row.startswith(("› ", "> "))), "")
    if not re.match(r"Action required \([1-9]\d* left\)", title) or not chosen:
        return None
    subject = re.sub(r" {2,}open +approve +reject$", "", chosen[2:]).removeprefix("□ ")
    return Reading(State.PERMISSION, "artifact review", Dialog(title, subject, tuple(ARTIFACT_KEYS)))


def read_card(above: Sequence[str]) -> Reading | None:
    """Read the alert of a waiting subagent, which agy draws above the input box while the footer looks idle."""
    rows = [row for row in trimmed(above) if not row.endswith("/artifact to review")]
    start = len(rows)
    while start and rows[start - 1].startswith((" ┃", "┃")):
        start -= 1
    lines = [row.lstrip()[1:].strip() for row in rows[start:]]
    hint = next((index for index in reversed(range(len(lines))) if _CARD_HINT.match(lines[index])), None)
    if hint is None:
        return None
    title, *rest = [line for line in lines[:hint] if line.strip("─")] or ["A subagent waits"]
    subject = "\n".join(rest).removeprefix("● ").removeprefix("? ")
    if lines[hint].startswith("ctrl+k answer"):
        return Reading(State.QUESTION, "a subagent's card", Dialog(title, subject, covered="folded"), background=True)
    cut = start == 0 or not subject or bool(re.search(r"[⋯…]|\.\.\.", subject))
    dialog = Dialog(title, subject, (APPROVE_SUBAGENT, DENY_SUBAGENT), cut=cut)
    return Reading(State.PERMISSION, "a subagent's card", dialog, background=True)
