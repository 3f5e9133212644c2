"""Codex's state from its own report, its screen and its title."""

from __future__ import annotations

import re

from loopdeck.model.reading import Dialog, Reading
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.providers.codex import dialogs, history, input_box, menus, questions
from loopdeck.providers.codex.input_box import CodexInputBox

SCROLLED = ", scrolled back"
"""A suffix of `Reading.rule`: the view is scrolled, so Esc only returns to the newest row."""
ARMED = ", after one Esc"
"""A suffix of `Reading.rule`: Esc was pressed once, so the next Esc lists the past prompts."""
INSERTING = ", in vim's insert mode"
"""A part of `Reading.rule`: Esc only leaves that mode."""

_EARLY_FOOTERS = [["? for shortcuts", *vim] for vim in ((), ("INSERT",), ("NORMAL",))]
_ACTION_REQUIRED = re.compile(r"\[ [!.] \] Action Required")
_MODE_KEYS = re.compile(r"(?:\? / )?esc (?:back|close|cancel)|reverse-i-search:|Browsing")
_BUSY_KEYS = re.compile(r"\S+ (?:twice )?to interrupt|tab to queue")
_BOX_KEYS = re.compile(r"shortcuts|for agents|to interrupt|esc again|latest|context left")
_POPUP_KEYS = re.compile(r"  (?:Press )?enter\S* (?:to )?insert")
_COMPLETION = re.compile(r"[› ] [/$@]\S+ {2,}\S")


def read(snapshot: Snapshot) -> Reading:
    rows = tuple(map(input_box.without_sparkles, snapshot.rows))
    while rows and not rows[-1]:
        rows = rows[:-1]
    box = input_box.find(snapshot, rows)
    reading = _at_the_box(snapshot, rows, box) if box else dialogs.read(snapshot, rows) if rows else None
    if reading and (reading.state in DIALOG_STATES or reading.state is State.SIGNIN):
        return reading
    if waiting := _waiting(snapshot, box):
        covered = Dialog("Waiting for you", "", covered="pager") if reading and reading.rule == dialogs.PAGER else None
        return Reading(waiting, "Codex says that it waits, but shows no dialog", covered)
    if reading:
        return reading
    if (snapshot.status and snapshot.status.state == "working") or (rows and history.read(snapshot, rows).spinner):
        return Reading(State.WORKING, "working, with no input box in sight")
    return Reading(State.UNKNOWN, "neither an input box nor a dialog")


def _waiting(snapshot: Snapshot, box: CodexInputBox | None) -> State | None:
    if any(child.state == "blocked" and child.id.startswith("startup/") for child in snapshot.children) and not box:
        return State.TRUST
    status = snapshot.status
    if status and status.state == "blocked":
        return {"question": State.QUESTION, "auth": State.SIGNIN}.get(status.kind, State.PERMISSION)
    return State.PERMISSION if not status and not box and _ACTION_REQUIRED.match(snapshot.title) else None


def _at_the_box(snapshot: Snapshot, rows: tuple[str, ...], box: CodexInputBox) -> Reading:
    above = rows[: box.top]
    if overlay := _overlay(above, box):
        return overlay
    header = any(row.startswith("  " + history.HEADER) for row in above)
    no_prompt_yet = header and not any(row.startswith("›") for row in above)
    if no_prompt_yet and len(box.footer) == 1 and box.hints in _EARLY_FOOTERS:
        # Not ready yet: a trust menu may still replace this box, and an Enter would answer it.
        return Reading(State.STARTING, "the box that Codex draws while it loads")
    history_state = history.read(snapshot, above)
    if history_state.questions:
        dialog = questions.folded(above, history_state.questions)
        return Reading(State.QUESTION, "a question waits beside the turn", dialog, box.draft)
    reported = snapshot.status.state if snapshot.status else ""
    vim = INSERTING if box.hints[-1:] == ["INSERT"] else ""
    if rule := _working(snapshot, reported, box, history_state):
        if no_prompt_yet:
            # Codex is only starting its MCP servers, which must not be mistaken for a turn.
            return Reading(State.STARTING, f"{rule}, before any prompt", draft=box.draft)
        return Reading(State.WORKING, rule + vim + (SCROLLED if history_state.scrolled else ""), draft=box.draft)
    notes = vim + (ARMED if any(hint.startswith("esc again") for hint in box.hints) else "")
    if reported == "error" or (history_state.failure and not reported):
        failure = history_state.failure or history.last_failure(above)
        state = history.state_of(failure)
        return Reading(state, "the turn failed" + notes, None, box.draft, history_state.background, message=failure)
    return Reading(State.IDLE, "the input box, and no sign of work" + notes, None, box.draft, history_state.background)


def _overlay(above: tuple[str, ...], box: CodexInputBox) -> Reading | None:
    if any(map(_MODE_KEYS.match, box.hints)):
        return Reading(State.OVERLAY, "the footer names keys that leave a mode")
    # A popup is directly above the box, where history leaves a blank row. Only a draft opens one.
    if box.draft and above and above[-1]:
        popup = above[menus.paragraph_start(above, len(above)) :]
        if _POPUP_KEYS.match(above[-1]) or (box.draft[0] == "/" and any(map(_COMPLETION.match, popup))):
            return Reading(State.OVERLAY, "a popup completes the draft")
    if not box.draft and not any(map(_BOX_KEYS.search, box.hints)):
        return dialogs.floating(above)
    return None


def _working(snapshot: Snapshot, reported: str, box: CodexInputBox, history_state: history.History) -> str:
    if reported == "working":
        return "Codex reports working"
    # The screen wins over a report here, because Codex reports `done` a frame before the screen shows it.
    if history_state.spinner:
        return "the status row"
    if any(map(_BUSY_KEYS.match, box.hints)):
        return "the footer offers to interrupt"
    if reported or history_state.finished:
        return ""
    if history_state.cut_row:
        return "a status row that runs off the edge"
    return "a spinner in the title" if "⠁" <= snapshot.title[:1] <= "⣿" else ""
