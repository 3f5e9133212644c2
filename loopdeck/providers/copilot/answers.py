"""The keys that answer Copilot's dialogs. Never a digit: the numbers vary, and one acts at once on whatever is open."""

from __future__ import annotations

from collections.abc import Callable, Generator

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Dialog, Reading, Role
from loopdeck.providers.common.scripts import ENTER, ESC, bracketed, choose, confirm, either, gone, move_to, still
from loopdeck.providers.ports import KeyStep, Script


def answer(dialog: Dialog, choice: Choice) -> Script:
    if dialog.covered:
        raise Refusal("You have typed in this dialog's text field. Finish it in the agent's pane.")
    picked = choice.options
    if not picked or not all(0 <= index < len(dialog.options) for index in picked):
        raise Refusal("Choose one of the dialog's options.")
    if len(picked) > 1 and not dialog.multiple:
        raise Refusal("Choose only one of the dialog's options.")
    last, words = max(picked), " ".join(choice.text.split())
    role = dialog.options[last].role
    if role is Role.TEXT and not words:
        raise Refusal("This option needs your own words.")
    if dialog.multiple:
        dialog = yield from _tick(dialog, picked)
    if role is Role.TEXT or (role is Role.NO and words and dialog.takes_reason):
        yield from _type((yield from move_to(dialog, last)), words)
    elif role is Role.NO and (dialog.takes_reason or "(Esc" in dialog.options[last].label):
        # Enter does nothing on a reason that is empty.
        yield from dismiss(dialog)
    else:
        yield from choose(dialog, last)


def dismiss(dialog: Dialog) -> Script:
    yield from confirm(dialog, ESC)


def _tick(dialog: Dialog, picked: tuple[int, ...]) -> Generator[KeyStep, Reading, Dialog]:
    for index, option in enumerate(dialog.options):
        if option.role is not Role.TEXT and option.checked != (index in picked):
            dialog = yield from move_to(dialog, index)
            ticked = still(dialog, _is_ticked(index, index in picked))
            now = yield KeyStep(b" ", either(ticked, gone(dialog)), f"the tick of {option.label} changing")
            if now.dialog is None or not ticked(now):
                raise Refusal("The dialog changed while it was being answered, so nothing was chosen.")
            dialog = now.dialog
    return dialog


def _is_ticked(index: int, wanted: bool) -> Callable[[Dialog], bool]:
    return lambda shown: index < len(shown.options) and shown.options[index].checked == wanted


def _type(dialog: Dialog, words: str) -> Script:
    # Any text will do as proof: the field was empty, a long text is drawn with gaps, and it can push the subject off
    # the screen.
    now = yield KeyStep(bracketed(words), either(_has_text, gone(dialog)), "the text appearing")
    if now.dialog is None or not _has_text(now):
        raise Refusal("The dialog closed while your words were typed, so they were not sent.")
    yield from confirm(now.dialog, ENTER)


def _has_text(reading: Reading) -> bool:
    return reading.dialog is not None and bool(reading.dialog.field)
