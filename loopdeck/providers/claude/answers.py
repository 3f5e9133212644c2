"""The keys that answer a dialog.

A digit answers at once, so a plain answer is that one key. A permission dialog ignores a paste and takes the Enter
after it as a Yes, so Enter follows text only once the text shows in the dialog's field.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Dialog, Option, Reading, Role
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.providers.claude.dialogs import PLAN_TITLE, DialogWithHistory, is_empty_field
from loopdeck.providers.claude.prompts import in_pieces, same_words
from loopdeck.providers.claude.screen import has_stash
from loopdeck.providers.common.rows import same_text
from loopdeck.providers.common.scripts import ENTER, ESC, TAB, Piece, either, gone, move_to, same_subject, still
from loopdeck.providers.ports import KeyJob, KeyStep, Script

_STASH, _TRANSCRIPT, _TO_THE_END = b"\x13", b"\x0f", b"\x1b[1;5F"
_KEY_TAKEN_S = 2.0
_CHANGED = "The dialog changed while it was being answered, so nothing was chosen."
_OWN_TEXT = "There is text of yours in the dialog. Finish it in the pane."

Move = Generator[KeyStep, Reading, Dialog]


def answer(dialog: Dialog, choice: Choice) -> Script:
    _check(dialog, choice)
    index, text = choice.options[0], " ".join(choice.text.split())
    option = dialog.options[index]
    if dialog.multiple:
        after = yield from _tick_and_submit(dialog, choice.options, text)
    elif option.role is Role.TEXT or (option.role is Role.NO and dialog.takes_reason and text):
        after = yield from _close((yield from _write(dialog, index, text)), ENTER)
    elif option.number is None or option.number > 9 or dialog.field is not None or _is_feedback(dialog, option):
        now = yield from move_to(dialog, index)
        if not same_text(now.options[index].label, option.label):
            raise Refusal(_CHANGED)
        after = yield from _close(now, ENTER)
    else:
        after = yield from _close(dialog, str(option.number).encode())
    if has_stash(after) and after.draft == "" and after.dialog is None:
        yield KeyStep(
            _STASH, lambda now: now.draft != "", "your draft coming back (ctrl+s fetches it)", job=KeyJob.STASH
        )


def dismiss(dialog: Dialog) -> Script:
    if dialog.field:
        raise Refusal(_OWN_TEXT)
    yield KeyStep(ESC, _has_no_menu, "the menu closing", job=KeyJob.CANCEL)


def _has_no_menu(now: Reading) -> bool:
    return now.dialog is None and now.state not in (*DIALOG_STATES, State.UNKNOWN)


def _check(dialog: Dialog, choice: Choice) -> None:
    if dialog.covered:
        raise Refusal(_OWN_TEXT if dialog.covered == "field" else f"The dialog is hidden ({dialog.covered}).")
    if not choice.options or not all(0 <= index < len(dialog.options) for index in choice.options):
        raise Refusal(f"Choose among the dialog's {len(dialog.options)} options.")
    if len(choice.options) > 1 and not dialog.multiple:
        raise Refusal("This dialog takes one option.")
    for option in (dialog.options[index] for index in choice.options):
        if option.role is Role.TEXT and not choice.text.strip():
            raise Refusal(f'"{option.label}" needs your words.')
        writes = option.role is Role.TEXT or (option.role is Role.NO and dialog.takes_reason and choice.text.strip())
        if writes and option.label != "No" and not is_empty_field(option.label):
            raise Refusal(_OWN_TEXT)


def _is_feedback(dialog: Dialog, option: Option) -> bool:
    """Whether this is a plan's No, which is a text field: its digit moves the cursor there and does not answer."""
    return dialog.title == PLAN_TITLE and dialog.takes_reason and option.role is Role.NO


def _close(dialog: Dialog, keys: bytes) -> Piece:
    pressed_at = time.monotonic()

    def is_the_next(now: Dialog) -> bool:
        """Whether this is the next dialog. Two equal calls are drawn one after the other with no frame between."""
        if _details(now) != _details(dialog) or (dialog.field and not now.field):
            return True
        # A changed history counts only after a delay, since other work can change it before the key is handled.
        return _history(now) != _history(dialog) and time.monotonic() - pressed_at > _KEY_TAKEN_S

    job = KeyJob.ACCEPT if keys == ENTER and dialog.field is None else None
    return (yield KeyStep(keys, either(gone(dialog), still(dialog, is_the_next)), "the dialog closing", job=job))


def _history(dialog: Dialog) -> str:
    return dialog.history if isinstance(dialog, DialogWithHistory) else ""


def _details(dialog: Dialog) -> str:
    return "".join("".join(option.detail.split()) for option in dialog.options[:1])


def _press(dialog: Dialog, keys: bytes, wanted: Callable[[Dialog], bool], expect: str) -> Move:
    reading = yield KeyStep(keys, either(still(dialog, wanted), gone(dialog)), expect)
    if reading.dialog is None or not same_subject(dialog, reading.dialog):
        raise Refusal(_CHANGED)
    return reading.dialog


def _write(dialog: Dialog, index: int, text: str) -> Move:
    now = yield from move_to(dialog, index)
    if now.field is None:
        now = yield from _press(now, TAB, lambda shown: shown.field is not None, "the field for the reason opening")
    if now.field:
        raise Refusal(_OWN_TEXT)

    # Recognise the dialog by its field, since long text can push the dialog's top off the screen.
    def written(reading: Reading) -> bool:
        shown = reading.dialog
        if shown is None or shown.cursor is None or not shown.field:
            return False
        return shown.options[shown.cursor].number == now.options[index].number and same_words(shown.field, text)

    reading = yield KeyStep(in_pieces(text), written, "the text appearing in the dialog")
    if reading.dialog is None:
        raise Refusal(_CHANGED)
    return reading.dialog


def _tick_and_submit(dialog: Dialog, chosen: tuple[int, ...], text: str) -> Piece:
    submit = len(dialog.options) - 1
    if dialog.options[submit].number is not None:
        raise Refusal("This version's list of tick boxes can only be answered in the pane.")
    wanted = set(chosen) - {submit} or {index for index, option in enumerate(dialog.options) if option.checked}
    if not wanted:
        raise Refusal("Choose at least one option.")
    now = dialog
    for index, option in enumerate(dialog.options[:submit]):
        if option.role is Role.TEXT and index in chosen:
            now = yield from _write(now, index, text)
        now = yield from _set_tick(now, index, index in wanted)
    now = yield from move_to(now, submit)
    if {index for index, option in enumerate(now.options) if option.checked} != wanted:
        raise Refusal("The ticks are not the ones you chose, so nothing was submitted. Look at the pane.")
    return (yield from _close(now, ENTER))


def _set_tick(dialog: Dialog, index: int, ticked: bool) -> Move:
    option = dialog.options[index]
    if option.checked == ticked:
        return dialog
    if dialog.field is not None:
        # Leave the text field first, or the digit would be typed into it.
        dialog = yield from move_to(dialog, len(dialog.options) - 1)
    keys = str(option.number).encode()
    return (
        yield from _press(dialog, keys, lambda now: now.options[index].checked == ticked, f"ticking {option.label}")
    )


def uncover(reading: Reading) -> Script:
    """Remove what hides the dialog, one layer at a time: a pager can cover a scrolled view, which can cover a draft."""
    for _ in range(4):
        cover = reading.dialog.covered if reading.dialog else ""
        if not cover:
            return
        if cover == "field":
            raise Refusal(_OWN_TEXT)
        keys = {"pager": _TRANSCRIPT, "scrolled": _TO_THE_END}.get(cover, _STASH)
        if cover == "draft" and reading.draft == "":
            keys = b""
        elif cover == "draft" and has_stash(reading):
            raise Refusal("A draft covers the dialog, and putting it aside would lose the stashed one. Open the pane.")
        job = {_STASH: KeyJob.STASH, _TRANSCRIPT: KeyJob.TRANSCRIPT}.get(keys)
        reading = yield KeyStep(keys, _no_longer(cover), "the dialog coming to the front", job=job)


def _no_longer(cover: str) -> Callable[[Reading], bool]:
    def check(now: Reading) -> bool:
        if now.dialog is not None:
            return now.dialog.covered != cover
        return now.state is not State.UNKNOWN and now.state not in DIALOG_STATES

    return check
