"""Reads agy's screen: history, then the input box or the dialog that replaced it, then a footer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Reading
from loopdeck.model.screen import ProgramStatus, Snapshot
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.agy import errors
from loopdeck.providers.agy.dialogs import read_card, read_dialog
from loopdeck.providers.agy.layout import AgyInputBox, find_box, is_footer, is_hint, is_rule, trimmed
from loopdeck.providers.common.rows import without_faint

# Auto mode runs commands without asking, so it counts as `full`.
_MODES = {"accept-edits": Autonomy.EDIT, "plan": Autonomy.PLAN, "auto": Autonomy.FULL}
_FOOTER_MODE = re.compile(r"  (accept-edits|plan|auto)(?: · |$)")
_PLACEHOLDER = re.compile(
    r"(Accept-edits|Plan|Auto) mode: (?:.*\(shift\+tab to cycle\)|(?:file edits|research|edits) .*)"
)
_SPINNER = re.compile("[\u2800-\u28ff\U0001f311-\U0001f318] +\\S")
_BACKGROUND = re.compile(r"· [1-9]\d* (?:task|subagent)")
_TRAY_ROW = re.compile(r"  [●○] ")
_BLOCKED = re.compile(r"  [●○] Agent\(.*  Blocked · (\w+)")
_SIGN_IN = re.compile(
    r"(?i) {0,2}(?:welcome to .*not signed in|select login method|terms of service|choose your colou?r scheme"
    r"|.*\bauthori[sz]ation code\b|https://accounts\.google\.com/|open (?:the|this) (?:url|link) )"
)
_SURVEY = re.compile(r"\W*How.s the CLI experience")
_PANEL_HINT = re.compile(r"(?i)(?:^ *|[·•] |\S  )\(?(?:press )?esc(?:ape)?:? (?!to interrupt)\w")
_ROWS_OF_STATUS = 8
"""How far above the input box to look for the spinner, since tips and queued messages come between them."""


def read(screen: Snapshot) -> Reading:
    rows = trimmed(screen.rows)
    box = find_box(rows)
    live = rows[box.bottom + 1 :] if box else rows
    dialog = read_dialog(live, under_box=box is not None)
    if box is None and (dialog is None or dialog.state is State.QUESTION) and (sign_in := _sign_in(rows)):
        return sign_in
    if dialog:
        return dialog
    if box is None:
        return _without_box(rows, screen.status)
    draft, mode = _draft(screen, box)
    footer = live[-1] if live and is_footer(live[-1]) else ""
    if shown := _FOOTER_MODE.search(footer):
        mode = _MODES[shown[1]]
    reading = _with_box(rows[: box.top], live, footer, draft, screen.status)
    background = reading.background or bool(_BACKGROUND.search(footer)) or _has_tray(live)
    return replace(reading, background=background, autonomy=mode or (Autonomy.ASK if footer else None))


def _with_box(
    above: Sequence[str], below: Sequence[str], footer: str, draft: str, status: ProgramStatus | None
) -> Reading:
    said = status.state if status else ""
    panel = [row for row in (below[:-1] if footer else below) if row and not is_rule(row) and not _TRAY_ROW.match(row)]
    if draft and any("tab Complete" in row for row in panel):
        selected = next((row.split()[1] for row in panel if row.startswith("> ")), "")
        return Reading(State.OVERLAY, "completions under the input box", draft=draft, message=selected)
    # The left part of the footer is missing both for a draft and for a panel, so check for a draft too.
    drawn = any(_ends_a_panel(row) or row.startswith(("> ", "› ")) for row in panel)
    if drawn or (panel and footer and not footer.startswith("?") and not draft):
        return Reading(State.OVERLAY, "panel under the input box")
    if card := read_card([row for row in above if not _SPINNER.match(row)]):
        return card
    if blocked := next(filter(None, map(_BLOCKED.match, below)), None):
        state = State.QUESTION if blocked[1] == "AskQuestion" else State.PERMISSION
        return Reading(state, "a blocked subagent in the tray", message=blocked[0].strip())
    recent = [row for row in above if row][-_ROWS_OF_STATUS:]
    if _has_survey([*recent[-3:], *panel]):
        return Reading(State.OVERLAY, "survey")
    if _is_spinning(recent, footer) or footer.startswith("esc to cancel") or said == "working":
        rule = "spinner" if _is_spinning(recent, footer) else "OSC 7501" if said == "working" else "footer"
        # Usually report no input box: with background work the agent would be sent messages that its turn only queues.
        return Reading(State.WORKING, rule, draft=draft if rule == "OSC 7501" or draft else None)
    if status and said == "blocked":
        # Not trusted without a dialog on screen, since agy reports a sign-in for a moment at every start.
        return Reading(State.UNKNOWN, f"OSC 7501 reports a {status.kind or 'dialog'} that is not on the screen")
    if not below and not draft:
        return Reading(State.UNKNOWN, "no footer")
    failure = None if said == "done" else errors.failure(above)
    if failure is None and status and said == "error":
        failure = errors.classify(status.message, "OSC 7501")
    return replace(failure or Reading(State.IDLE, "input box"), draft=draft)


def _without_box(rows: Sequence[str], status: ProgramStatus | None) -> Reading:
    last = [row for row in rows if row][-4:]
    if _has_survey(last):
        return Reading(State.OVERLAY, "survey")
    if status and status.state == "blocked" and status.kind in ("permission", "question"):
        return Reading(State(status.kind), "OSC 7501", message=status.message)
    if any(_ends_a_panel(row) for row in last if not is_footer(row)):
        return Reading(State.OVERLAY, "panel")
    return Reading(State.UNKNOWN, "no input box")


def _sign_in(rows: Sequence[str]) -> Reading | None:
    """Recognise the sign-in screen. A greeting with `Signing in` under it is only agy loading a stored sign-in."""
    if any(row.startswith("esc to cancel") or "Signing in" in row for row in rows):
        return None
    history_end = max((index for index, row in enumerate(rows) if row.startswith("●")), default=0)
    found = next((row.strip() for row in rows[history_end:] if _SIGN_IN.match(row)), "")
    return Reading(State.SIGNIN, "sign-in screen", message=found) if found else None


def _draft(screen: Snapshot, box: AgyInputBox) -> tuple[str, Autonomy | None]:
    """The text in the input box, and the mode that its placeholder names."""
    lines = screen.rows[box.top + 1 : box.bottom]
    text = "\n".join(row[2:] if row.startswith((">", "  ")) else row for row in lines)
    if not text.strip():
        return text, None
    typed = "".join(without_faint(screen, index).removeprefix(">") for index in range(box.top + 1, box.bottom))
    placeholder = _PLACEHOLDER.fullmatch(" ".join(text.split()))
    if placeholder and (screen.spans is None or len(typed.strip()) <= 1):
        # Allow one letter that is not faint, since the cursor may be drawn on the placeholder's first letter.
        return "", _MODES[placeholder[1].lower()]
    return (text if typed.strip() or "[Pasted" in text else ""), None


def _is_spinning(recent: Sequence[str], footer: str) -> bool:
    """Whether a live spinner shows. With an idle footer only the last row counts, as earlier ones are history."""
    return any(map(_SPINNER.match, recent[-1:] if footer.startswith("?") else recent))


def _ends_a_panel(row: str) -> bool:
    return is_hint(row) or bool(_PANEL_HINT.search(row))


def _has_tray(below: Sequence[str]) -> bool:
    return bool(below) and bool(_TRAY_ROW.match(below[0])) and any(map(is_rule, below))


def _has_survey(rows: Sequence[str]) -> bool:
    asked = next((index for index, row in enumerate(rows) if _SURVEY.match(row)), None)
    return asked is not None and (not rows[asked].startswith("  ") or "Skip" in " ".join(rows[asked:]))
