"""What loopdeck types into pi: messages, answers and commands."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Dialog, Reading, Role
from loopdeck.model.states import Autonomy, State
from loopdeck.model.text import squashed
from loopdeck.providers.common.rows import same_text
from loopdeck.providers.common.scripts import ENTER, ESC, TAB, bracketed, choose, confirm, either, gone, move_to, still
from loopdeck.providers.ports import KeyJob, KeyStep, Script

_GUARD = "\u200b"
"""A prefix that keeps text from being a command, which the extension removes. pi would trim a space."""
_FOLDED_FROM_LINES = 11
"""pi shows a paste of this many lines as a marker."""
_SURELY_SHOWN_ROWS, _NARROW_COLS = 4, 30


def guarded(text: str) -> str:
    return _GUARD + text.lstrip() if re.match(r"[\s\ufeff]*[/!@\u200b]", text) else text


def paste(text: str) -> bytes:
    return bracketed(_as_pasted(text))


def holds(draft: str, text: str) -> bool:
    pasted = _as_pasted(text)
    if marker := re.fullmatch(r"\[paste#\d+\+(\d+)lines\]", squashed(draft)):
        return int(marker[1]) == pasted.count("\n") + 1
    return bool(draft) and same_text(draft.replace(_GUARD, ""), text.replace(_GUARD, ""))


def _as_pasted(text: str) -> str:
    # Add a space after a final backslash, where Enter would start a new line. pi trims all padding added here.
    text = guarded(text) + (" " if text.endswith("\\") else "")
    lines = text.split("\n")
    if (
        sum(1 + len(line.expandtabs(4).encode(errors="replace")) // _NARROW_COLS for line in lines)
        <= _SURELY_SHOWN_ROWS
    ):
        return text
    # Pad the text until pi folds it, since a scrolled editor could hide a draft in front of it.
    return text + "\n" * (_FOLDED_FROM_LINES - len(lines))


def answer(dialog: Dialog, choice: Choice) -> Script:
    if dialog.covered:
        raise Refusal("A text field is open in this dialog. Finish it, or close it with Esc, in the agent's pane.")
    if len(choice.options) != 1 or not 0 <= choice.options[0] < len(dialog.options):
        raise Refusal("Choose exactly one of the dialog's options.")
    index = choice.options[0]
    role, words = dialog.options[index].role, " ".join(choice.text.split())
    if role is Role.TEXT:
        if not words:
            raise Refusal("This option needs your own words.")
        if dialog.field is None:
            yield from move_to(dialog, index)
            yield from _open_field(dialog, ENTER, KeyJob.ACCEPT)
        yield from _submit(dialog, words)
    elif role is Role.NO and words and dialog.takes_reason:
        yield from _open_field(dialog, TAB)
        yield from _submit(dialog, words)
    else:
        yield from choose(dialog, index)


def _open_field(dialog: Dialog, key: bytes, job: KeyJob | None = None) -> Script:
    now = yield KeyStep(
        key, either(still(dialog, lambda shown: shown.field == ""), gone(dialog)), "the field opening", job=job
    )
    if gone(dialog)(now):
        raise Refusal("The dialog closed before your words were typed. Send them as a message.")


def _submit(dialog: Dialog, words: str) -> Script:
    def typed(shown: Dialog) -> bool:
        # A one-line field shows only the end of a long text, and a multi-line field shows a marker.
        seen = squashed(shown.field or "")
        return bool(seen) and (squashed(words).endswith(seen) or seen.startswith("[paste#"))

    now = yield KeyStep(bracketed(words), either(still(dialog, typed), gone(dialog)), "the text appearing")
    if gone(dialog)(now):
        raise Refusal("The dialog closed while your words were typed, so they were not sent.")
    yield from confirm(dialog, job=KeyJob.SUBMIT_FIELD)


def set_autonomy(reading: Reading, level: Autonomy) -> Script:
    if reading.autonomy is None:
        raise Refusal(
            "pi's footer does not show its autonomy, so a change could not be seen. Type /autonomy in its pane."
        )
    if reading.autonomy is not level:
        request = b"\x1b_loopdeck:" + level.encode() + b"\x1b\\"
        yield KeyStep(request, lambda now: now.autonomy is level, f"the change to {level}")


def _interrupt(reading: Reading) -> Script:
    # Not when idle, where a second Esc would open the session tree.
    if reading.state is State.WORKING or reading.dialog is not None:
        yield KeyStep(
            ESC,
            lambda now: now.draft is not None and now.state is not State.WORKING,
            "the turn stopping",
            job=KeyJob.INTERRUPT,
        )


def _slash(command: str) -> Callable[[Reading], Script]:
    def script(reading: Reading) -> Script:
        if reading.draft != "":
            raise Refusal(f"{command} needs an empty input box.")
        # Pasted, so that no list of completions opens and takes the Enter.
        yield KeyStep(bracketed(command), lambda now: now.draft == command, f"{command} appearing")
        yield KeyStep(
            ENTER,
            lambda now: now.draft != command and now.state is not State.UNKNOWN,
            f"pi taking {command}",
            job=KeyJob.SUBMIT,
        )

    return script


COMMANDS: Mapping[str, Callable[[Reading], Script]] = {
    "interrupt": _interrupt,
    "compact": _slash("/compact"),
    "rewind": _slash("/tree"),
    "mcp": _slash("/mcp"),
}
