"""What loopdeck types into agy: messages, answers and commands."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Mapping

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Dialog, Reading, Role
from loopdeck.model.states import Autonomy, State
from loopdeck.model.text import squashed
from loopdeck.providers.agy.dialogs import APPROVE_SUBAGENT, ARTIFACT_KEYS, DENY_SUBAGENT
from loopdeck.providers.common.rows import same_text
from loopdeck.providers.common.scripts import (
    ENTER,
    ESC,
    SHIFT_TAB,
    bracketed,
    choose,
    confirm,
    either,
    gone,
    move_to,
    still,
)
from loopdeck.providers.ports import KeyJob, KeyStep, Script

CTRL_K, ALT_J = b"\x0b", b"\x1bj"
_MODES_IN_CYCLE = 4
_FOLDED = re.compile(r"\[Pastedtext#\d+[^\]]*\]")
_SCROLLED = re.compile(r"↑\d+morelines?(.+)")
_CHANGED = "The dialog changed while it was being answered, so the answer was not sent."


def guarded(text: str) -> str:
    """Put a backslash before text that agy would take as a command. An invisible prefix might be trimmed."""
    return "\\" + text.lstrip() if text.lstrip().startswith(("/", "!", "@", "?")) else text


def paste(text: str) -> bytes:
    # Add a space after a final @name or backslash, where Enter would pick a file or start a new line.
    return bracketed(guarded(text) + (" " if re.search(r"(?:@\S*|\\)\Z", text) else ""))


def holds(draft: str, text: str) -> bool:
    seen = squashed(draft)
    if _FOLDED.fullmatch(seen):
        return "\n" in text or len(text) > 100
    if scrolled := _SCROLLED.fullmatch(seen):
        return squashed(text).endswith(scrolled[1])
    return bool(seen) and same_text(draft, guarded(text))


def answer(dialog: Dialog, choice: Choice) -> Script:
    if dialog.covered:
        raise Refusal(f"Keys would not reach this dialog ({dialog.covered}). Answer it in the agent's pane.")
    if not choice.options or not all(0 <= index < len(dialog.options) for index in choice.options):
        raise Refusal("That is not one of the dialog's options.")
    if len(choice.options) > 1 and not dialog.multiple:
        raise Refusal("This dialog takes one option only.")
    own = next((index for index in choice.options if dialog.options[index].role is Role.TEXT), None)
    if own is not None and not choice.text.strip():
        raise Refusal("This option needs your own words.")
    if dialog.multiple:
        dialog = yield from _tick(dialog, choice)
    index = choice.options[0]
    option = dialog.options[index]
    if own is not None:
        yield from _write_in(dialog, own, " ".join(choice.text.split()))
    elif dialog.multiple:
        yield from choose(dialog, index)
    elif option == APPROVE_SUBAGENT:
        yield from confirm(dialog, CTRL_K)
    elif option == DENY_SUBAGENT:
        yield from _deny_subagent(dialog)
    elif option in ARTIFACT_KEYS:
        if (yield from confirm(dialog, ARTIFACT_KEYS[option])).state is State.OVERLAY:
            yield KeyStep(ESC, lambda now: now.state is not State.OVERLAY, "the review closing")
    else:
        yield from _pick(dialog, index)


def _pick(dialog: Dialog, index: int) -> Script:
    number = dialog.options[index].number
    # Press the digit alone: it answers at once, so an Enter after it would answer the next dialog.
    yield from confirm(dialog, str(number).encode()) if number and number <= 9 else choose(dialog, index)


def _tick(dialog: Dialog, choice: Choice) -> Generator[KeyStep, Reading, Dialog]:
    """Leaves exactly the chosen options ticked."""
    for index, option in enumerate(dialog.options):
        wanted = index in choice.options
        if option.role is not Role.TEXT and option.checked != wanted:
            dialog = yield from move_to(dialog, index)
            now = yield KeyStep(
                b" ", either(still(dialog, _is_ticked(index, wanted)), gone(dialog)), "the tick changing"
            )
            if now.dialog is None or gone(dialog)(now):
                raise Refusal(_CHANGED)
            dialog = now.dialog
    return dialog


def _is_ticked(index: int, wanted: bool) -> Callable[[Dialog], bool]:
    return lambda shown: index < len(shown.options) and shown.options[index].checked == wanted


def _write_in(dialog: Dialog, index: int, words: str) -> Script:
    def opened(shown: Dialog) -> bool:
        return shown.field is not None

    def typed(shown: Dialog) -> bool:
        seen = squashed(shown.field or "")
        return bool(seen) and (squashed(words).endswith(seen) or bool(_FOLDED.fullmatch(seen)))

    if dialog.field is None:
        yield from move_to(dialog, index)
        if gone(dialog)((yield KeyStep(ENTER, either(still(dialog, opened), gone(dialog)), "the field opening"))):
            raise Refusal(_CHANGED)
    if gone(dialog)(
        (yield KeyStep(bracketed(words), either(still(dialog, typed), gone(dialog)), "the text appearing"))
    ):
        raise Refusal(_CHANGED)
    yield from confirm(dialog)


def _deny_subagent(card: Dialog) -> Script:
    """The alert has no key to refuse, so open the subagent's own view and refuse there, if it shows the same
    request.
    """
    shown = (yield KeyStep(ALT_J, gone(card), "the subagent's view opening")).dialog
    refusals = [index for index, option in enumerate(shown.options) if option.role is Role.NO] if shown else []
    if shown is None or not refusals or DENY_SUBAGENT in shown.options or not _is_about(card, shown):
        raise Refusal("The subagent's view does not show this request as a menu. Refuse it in the agent's pane.")
    yield from _pick(shown, refusals[0])


def _is_about(card: Dialog, dialog: Dialog) -> bool:
    argument = re.fullmatch(r"\w+\((.+)\)", squashed(card.subject))
    return argument is not None and argument[1].rstrip(".…") in squashed(dialog.subject)


def uncover(reading: Reading) -> Script:
    # Only for a folded question, because on an approval the same key would approve.
    if reading.state is not State.QUESTION or reading.dialog is None or reading.dialog.covered != "folded":
        raise Refusal("A text field is open in this dialog. Finish it, or close it with Esc, in the agent's pane.")
    yield KeyStep(CTRL_K, lambda now: now.dialog is not None and not now.dialog.covered, "the question opening")


def set_autonomy(reading: Reading, level: Autonomy) -> Script:
    if level is Autonomy.FULL:
        raise Refusal("agy only gets full autonomy as it starts. Start a new agent.")
    if reading.autonomy is level:
        return
    if reading.state is State.WORKING or reading.background or reading.draft is None or reading.autonomy is None:
        raise Refusal("agy's modes are a cycle that passes through wider ones, so change it while the agent is idle.")
    for _ in range(_MODES_IN_CYCLE):
        reading = yield KeyStep(SHIFT_TAB, _mode_left(reading.autonomy), "the mode changing")
        if reading.autonomy is level:
            return
    raise Refusal(f"This agy has no mode for {level}.")


def _mode_left(mode: Autonomy | None) -> Callable[[Reading], bool]:
    return lambda now: now.autonomy not in (None, mode)


def _interrupt(reading: Reading) -> Script:
    if reading.state is State.WORKING:
        yield KeyStep(
            ESC, lambda now: now.state not in (State.WORKING, State.UNKNOWN), "the turn stopping", job=KeyJob.INTERRUPT
        )


def _slash(command: str) -> Callable[[Reading], Script]:
    def script(reading: Reading) -> Script:
        if reading.draft != "":
            raise Refusal(f"{command} needs an empty input box.")
        now = yield KeyStep(bracketed(command), lambda now: now.draft == command, f"{command} appearing")
        # Enter runs the command selected in the popup, which is a different one if this agy lacks ours.
        if now.state is State.OVERLAY and now.message != command:
            yield KeyStep(b"\x15", lambda now: now.draft == "", "the input box emptying")
            raise Refusal(f"This agy has no {command}. Run `agy update`.")
        yield KeyStep(
            ENTER,
            lambda now: now.draft != command and now.state is not State.UNKNOWN,
            f"agy taking {command}",
            job=KeyJob.SUBMIT,
        )

    return script


COMMANDS: Mapping[str, Callable[[Reading], Script]] = {
    "interrupt": _interrupt,
    "compact": _slash("/compact"),
    "rewind": _slash("/rewind"),
    "mcp": _slash("/mcp"),
}
