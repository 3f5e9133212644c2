"""What loopdeck can make a running Codex do."""

from __future__ import annotations

from collections.abc import Callable

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Dialog, Reading
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.codex import dialogs, screen
from loopdeck.providers.common import scripts
from loopdeck.providers.common.scripts import ENTER, ESC, Piece, bracketed
from loopdeck.providers.ports import KeyJob, KeyStep, Script

_PRESETS = {Autonomy.ASK: "Read Only", Autonomy.EDIT: "Ask for approval", Autonomy.FULL: "Full Access"}


def interrupt(reading: Reading) -> Script:
    # Esc and never Ctrl+C, which would quit Codex if the turn ended just before it.
    if reading.rule.endswith(screen.SCROLLED):
        reading = yield KeyStep(ESC, lambda now: not now.rule.endswith(screen.SCROLLED), "scrolling to the end")
    if reading.state is State.WORKING:
        reading = yield from _leave_insert_mode(reading)
    if reading.state is not State.WORKING:
        raise Refusal("Codex is not working, so there is nothing to interrupt.")
    yield KeyStep(
        ESC, lambda now: now.state not in (State.WORKING, State.UNKNOWN), "the turn stopping", job=KeyJob.INTERRUPT
    )


def _leave_insert_mode(reading: Reading) -> Piece:
    def left(now: Reading) -> bool:
        return now.state is not State.UNKNOWN and screen.INSERTING not in now.rule

    return (yield KeyStep(ESC, left, "leaving insert mode")) if screen.INSERTING in reading.rule else reading


def compact(reading: Reading) -> Script:
    yield from _slash(reading, "/compact", _box_is_empty)


def mcp(reading: Reading) -> Script:
    yield from _slash(reading, "/mcp", _box_is_empty)


def rewind(reading: Reading) -> Script:
    """Opens the list of past prompts. The owner picks one in the pane."""
    reading = yield from _leave_insert_mode(reading)
    if not reading.rule.endswith(screen.ARMED):
        yield KeyStep(ESC, lambda now: now.rule.endswith(screen.ARMED), "finding an earlier prompt", timeout_s=5)
    yield KeyStep(ESC, lambda now: now.state is State.OVERLAY, "the list of prompts opening")


def set_autonomy(reading: Reading, level: Autonomy) -> Script:
    if level not in _PRESETS:
        raise Refusal(f"Codex cannot change to `{level}` while it runs. Start a new agent at that level.")
    picker = _dialog((yield from _slash(reading, "/permissions", _shows(dialogs.PERMISSIONS_PICKER))))
    labels = [option.label.removesuffix(" (current)") for option in picker.options]
    if _PRESETS[level] not in labels:
        yield KeyStep(ESC, _box_is_empty, "the list closing", job=KeyJob.CANCEL)
        raise Refusal(f'This Codex does not offer "{_PRESETS[level]}". Start a new agent at `{level}`.')
    yield from scripts.move_to(picker, labels.index(_PRESETS[level]))
    warning = _shows(dialogs.FULL_ACCESS)
    reading = yield KeyStep(ENTER, scripts.either(warning, _box_is_empty), "the level changing", job=KeyJob.ACCEPT)
    if level is Autonomy.FULL and warning(reading):
        yield from scripts.choose(_dialog(reading), 0)


def _slash(reading: Reading, command: str, done: Callable[[Reading], bool]) -> Piece:
    if reading.draft != "" or reading.state is State.WORKING:
        raise Refusal(f"Codex takes {command} only when it is idle and its input box is empty.")
    # The space closes the popup, so the box can be read and Enter cannot pick another command.
    yield KeyStep(bracketed(command + " "), lambda now: now.draft == command, f"{command} appearing in the box")
    return (yield KeyStep(ENTER, done, f"Codex taking {command}", job=KeyJob.SUBMIT))


def _box_is_empty(reading: Reading) -> bool:
    return reading.draft == ""


def _shows(title: str) -> Callable[[Reading], bool]:
    return lambda now: now.dialog is not None and now.dialog.title == title


def _dialog(reading: Reading) -> Dialog:
    if reading.dialog is None:
        raise Refusal("Codex closed its menu. Look at the pane.")
    return reading.dialog
