"""The keys that answer OpenCode's dialogs."""

from __future__ import annotations

from collections.abc import Callable, Generator

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Dialog, Reading, Role
from loopdeck.model.text import squashed
from loopdeck.providers.common.scripts import ENTER, ESC, TAB, Piece, bracketed, confirm, either, gone, move_to, still
from loopdeck.providers.opencode.dialogs import REJECTING, REVIEW, UNANSWERED
from loopdeck.providers.ports import KeyStep, Script

_LEFT, _RIGHT = b"\x1b[D", b"\x1b[C"
_Change = Generator[KeyStep, Reading, Dialog]


def answer(dialog: Dialog, choice: Choice) -> Script:
    if dialog.covered:
        raise Refusal("A text field is in use in this dialog. Finish it, or close it with Esc, in the agent's pane.")
    known = all(0 <= index < len(dialog.options) for index in choice.options)
    if not (known and choice.options) or (len(choice.options) > 1 and not dialog.multiple):
        raise Refusal("Choose exactly one of the dialog's options.")
    words, first = " ".join(choice.text.split()), dialog.options[choice.options[0]]
    if not words and any(dialog.options[index].role is Role.TEXT for index in choice.options):
        raise Refusal("This option needs your own words.")
    if first.number is not None:
        yield from _answer_question(dialog, choice.options, words)
    elif dialog.title == REJECTING:
        yield from confirm((yield from _type(dialog, words)) if words else dialog)
    elif first.role is Role.NO:
        yield from _reject(dialog)
    else:
        if dialog.cursor is None:
            raise Refusal("OpenCode's theme does not show which button is selected. Answer in the agent's pane.")
        yield from confirm((yield from move_to(dialog, choice.options[0], up=_LEFT, down=_RIGHT)))


def dismiss(dialog: Dialog) -> Script:
    yield from confirm(dialog, ESC)


def _reject(dialog: Dialog) -> Script:
    # Esc rejects whichever button is selected. For a subagent's request, it first opens a field for the reason.
    after = (yield from confirm(dialog, ESC)).dialog
    if after and after.title == REJECTING and not after.covered:
        yield from confirm(after)


def _answer_question(dialog: Dialog, chosen: tuple[int, ...], words: str) -> Script:
    if dialog.multiple:
        after = yield from confirm((yield from _tick(dialog, chosen, words)), TAB)
    elif dialog.options[chosen[0]].role is Role.TEXT:
        after = yield from confirm((yield from _own_words(dialog, chosen[0], words)))
    else:
        after = yield from _pick(dialog, chosen[0], gone(dialog), "the dialog closing")
    # The last of several questions leads to a page that only repeats the answers.
    if after.dialog and after.dialog.title == REVIEW and UNANSWERED not in squashed(after.dialog.subject):
        yield from confirm(after.dialog)


def _tick(dialog: Dialog, chosen: tuple[int, ...], words: str) -> _Change:
    for index, option in enumerate(dialog.options):
        if option.role is Role.TEXT and index in chosen:
            if option.checked:
                dialog = yield from _toggle(dialog, index)
            dialog = yield from _own_words(dialog, index, words)
            closed = still(dialog, lambda now: now.field is None)
            dialog = _same(dialog, (yield KeyStep(ENTER, either(closed, gone(dialog)), "the field closing")))
        elif option.checked != (index in chosen):
            dialog = yield from _toggle(dialog, index)
    if {index for index, option in enumerate(dialog.options) if option.checked} != set(chosen):
        raise Refusal("The ticks are not the ones you chose, so nothing was submitted. Look at the pane.")
    return dialog


def _toggle(dialog: Dialog, index: int) -> _Change:
    toggled = still(dialog, lambda now: now.options[index].checked != dialog.options[index].checked)
    return _same(dialog, (yield from _pick(dialog, index, either(toggled, gone(dialog)), "the tick changing")))


def _own_words(dialog: Dialog, index: int, words: str) -> _Change:
    opened = still(dialog, lambda now: now.field is not None)
    now = _same(dialog, (yield from _pick(dialog, index, either(opened, gone(dialog)), "the field opening")))
    if now.field:
        raise Refusal("The field holds words that you typed earlier. Finish it in the agent's pane.")
    return (yield from _type(now, words))


def _pick(dialog: Dialog, index: int, until: Callable[[Reading], bool], expect: str) -> Piece:
    """By its digit where it has one: that needs no colour, and approves nothing if another dialog gets it."""
    if index >= 9:
        yield from move_to(dialog, index)
    return (yield KeyStep(ENTER if index >= 9 else b"%d" % (index + 1), until, expect))


def _type(dialog: Dialog, words: str) -> _Change:
    # The field shows only the end of a long text.
    typed = still(dialog, lambda now: bool(now.field) and squashed(words).endswith(squashed(now.field or "")))
    return _same(dialog, (yield KeyStep(bracketed(words), either(typed, gone(dialog)), "the text appearing")))


def _same(dialog: Dialog, now: Reading) -> Dialog:
    if now.dialog is None or gone(dialog)(now):
        raise Refusal("The dialog closed while it was being answered, so nothing was submitted.")
    return now.dialog
