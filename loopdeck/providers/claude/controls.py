"""Keys for a running agent: its mode, interrupting it, and its own commands."""

from __future__ import annotations

import time
from collections.abc import Callable

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Reading
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.claude.screen import ends_with_a_prompt, is_inserting
from loopdeck.providers.common.scripts import ENTER, ESC, SHIFT_TAB, bracketed
from loopdeck.providers.ports import KeyJob, KeyStep, Script

_AT_REST = (State.IDLE, State.ERROR, State.LIMITED, State.SIGNIN)
_CLEAR = b"\x03"
_HANDS_BACK_S = 3.0
"""An unanswered prompt returns to the box within this time, which can be a frame after the turn has stopped."""


def set_autonomy(reading: Reading, level: Autonomy) -> Script:
    """Cycle the modes with Shift+Tab.

    Only while idle: the cycle passes wider modes, and in a dialog the key approves.
    """
    passed: set[tuple[Autonomy | None, str]] = set()
    while reading.autonomy is not level:
        if _mode(reading) in passed:
            raise Refusal(f"This Claude Code offers no `{level}` while it runs. Start a new agent at that level.")
        passed.add(_mode(reading))
        if reading.state not in _AT_REST or reading.background or reading.draft is None:
            raise Refusal("Claude Code's autonomy can only be changed safely while it is idle. Wait, or interrupt it.")
        reading = yield KeyStep(SHIFT_TAB, _mode_left(reading), "the mode changing", job=KeyJob.MODE)


def _mode(reading: Reading) -> tuple[Autonomy | None, str]:
    # The rule is included because two different modes both count as `full`.
    return reading.autonomy, reading.rule


def _mode_left(before: Reading) -> Callable[[Reading], bool]:
    return lambda now: now.autonomy is not None and _mode(now) != _mode(before)


def interrupt(reading: Reading) -> Script:
    # Press Esc only during a turn: when idle, two in a row would open Rewind or clear a draft.
    if not reading.resumes_itself and (reading.state is not State.WORKING or reading.background):
        raise Refusal("Claude Code is not in a turn, so there is nothing to interrupt.")
    after = reading
    if is_inserting(reading):
        after = yield KeyStep(ESC, lambda now: _is_known(now) and not is_inserting(now), "leaving insert mode")
    if after.dialog:
        raise Refusal("A dialog opened before the turn could be interrupted. Answer that first.")
    if after.resumes_itself:
        expect = "the automatic continuing being cancelled"
        after = yield KeyStep(ESC, lambda now: not now.resumes_itself, expect, job=KeyJob.INTERRUPT)
    elif not _stopped(after):
        after = yield KeyStep(ESC, _stopped, "the turn stopping", job=KeyJob.INTERRUPT)
    if ends_with_a_prompt(after) and not after.draft:
        give_up_at = time.monotonic() + _HANDS_BACK_S
        after = yield KeyStep(b"", lambda now: bool(now.draft) or time.monotonic() > give_up_at, "the prompt returning")
    if after.draft and reading.draft == "":
        # Claude Code puts an unanswered prompt back in the box. Clear it, or it would block every later message.
        yield KeyStep(_CLEAR, lambda now: not now.draft, "the input box emptying")


def _is_known(now: Reading) -> bool:
    return now.state is not State.UNKNOWN


def _stopped(now: Reading) -> bool:
    return _is_known(now) and (now.state is not State.WORKING or now.background)


def slash(command: str) -> Callable[[Reading], Script]:
    def run(reading: Reading) -> Script:
        if reading.draft != "":
            raise Refusal(f"{command} needs an empty input box.")

        # The space closes the completion list, where Enter would pick another command. A hint may follow the command.
        def in_box(now: Reading) -> bool:
            return now.dialog is None and (now.draft or "").split()[:1] == [command]

        yield KeyStep(bracketed(command + " "), in_box, f"{command} appearing in the input box")
        yield KeyStep(ENTER, lambda now: _is_known(now) and not in_box(now), f"{command} starting", job=KeyJob.SUBMIT)

    return run


COMMANDS = {"interrupt": interrupt, "compact": slash("/compact"), "rewind": slash("/rewind"), "mcp": slash("/mcp")}
