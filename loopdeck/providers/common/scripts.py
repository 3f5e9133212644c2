"""Pieces of the scripts that answer dialogs."""

from __future__ import annotations

from collections.abc import Callable, Generator

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Dialog, Reading
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.model.text import squashed
from loopdeck.providers.common.rows import same_text
from loopdeck.providers.ports import KeyJob, KeyStep

UP, DOWN, ENTER, ESC, TAB, SHIFT_TAB = b"\x1b[A", b"\x1b[B", b"\r", b"\x1b", b"\t", b"\x1b[Z"

Piece = Generator[KeyStep, Reading, Reading]
"""Part of a script, for `yield from`. It returns the last reading."""


def bracketed(text: str) -> bytes:
    return b"\x1b[200~" + text.encode(errors="replace") + b"\x1b[201~"


def same_subject(one: Dialog, other: Dialog | None) -> bool:
    """Whether both dialogs have the same title and subject. Options are ignored, since typing changes their labels."""
    return other is not None and same_text(one.title, other.title) and same_text(one.subject, other.subject)


def same_dialog(one: Dialog, other: Dialog | None) -> bool:
    """The same subject and options, wherever the cursor is, whatever is ticked and however the lines wrap."""
    return other is not None and same_subject(one, other) and _labels(one) == _labels(other)


def still(dialog: Dialog, wanted: Callable[[Dialog], bool]) -> Callable[[Reading], bool]:
    """A condition: a dialog with this subject is still open, and `wanted` holds for it."""
    return lambda now: now.dialog is not None and same_subject(dialog, now.dialog) and wanted(now.dialog)


def gone(dialog: Dialog) -> Callable[[Reading], bool]:
    """A condition: the dialog has closed or been replaced. An unrecognised screen does not count."""

    def check(now: Reading) -> bool:
        if now.dialog is not None:
            return not same_subject(dialog, now.dialog)
        return now.state is not State.UNKNOWN and now.state not in DIALOG_STATES

    return check


def move_to(dialog: Dialog, index: int, *, up: bytes = UP, down: bytes = DOWN) -> Generator[KeyStep, Reading, Dialog]:
    """Move the cursor to an option, checking the screen after each key. Refuses if the dialog changes."""
    label = dialog.options[index].label
    now = dialog
    for _ in range(2 * len(dialog.options)):
        if now.cursor is None or now.cursor == index:
            break
        moved = still(dialog, _cursor_left(now.cursor))
        closed = gone(dialog)
        key, job = (down, KeyJob.DOWN) if index > now.cursor else (up, KeyJob.UP)
        reading = yield KeyStep(key, either(moved, closed), f"the cursor moving to {label}", job=job)
        if reading.dialog is None or not same_subject(dialog, reading.dialog):
            raise Refusal("The dialog changed while it was being answered, so nothing was chosen.")
        now = reading.dialog
    if now.cursor != index or index >= len(now.options):
        raise Refusal(f"The cursor cannot be moved to {label}. Answer in the agent's pane.")
    return now


def confirm(dialog: Dialog, keys: bytes = ENTER, job: KeyJob = KeyJob.ACCEPT) -> Piece:
    """Press the keys that answer the dialog, and wait for it to close."""
    return (yield KeyStep(keys, gone(dialog), "the dialog closing", job=job if keys == ENTER else None))


def choose(dialog: Dialog, index: int) -> Piece:
    """Moves to an option, checks its label once more, and confirms it with Enter."""
    now = yield from move_to(dialog, index)
    if not same_text(now.options[index].label, dialog.options[index].label):
        raise Refusal("The dialog's options changed while it was being answered, so nothing was chosen.")
    return (yield from confirm(now))


def either(*checks: Callable[[Reading], bool]) -> Callable[[Reading], bool]:
    return lambda now: any(check(now) for check in checks)


def _cursor_left(index: int) -> Callable[[Dialog], bool]:
    return lambda now: now.cursor not in (None, index)


def _labels(dialog: Dialog) -> list[str]:
    return [squashed(option.label) for option in dialog.options]
