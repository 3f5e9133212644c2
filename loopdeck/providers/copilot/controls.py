"""What loopdeck can make a running Copilot do."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Reading
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.common.scripts import ENTER, SHIFT_TAB, Piece, bracketed, either
from loopdeck.providers.copilot.screen import VIM_NORMAL, mode_of
from loopdeck.providers.ports import KeyStep, Script

MANUAL_APPROVAL = "/permissions manual"

_CTRL_C = b"\x03"
_CANCEL_S = 30.0
"""Copilot shows `Cancelling` until its tools and subagents have stopped."""
_MODES = 3
"""Shift+Tab goes round Interactive, Plan and Autopilot."""


def insert_mode(reading: Reading) -> Script:
    """Leaves vim's normal mode, in which a paste is dropped."""
    if _in_normal_mode(reading):
        yield KeyStep(b"i", lambda now: now.draft == "" and not _in_normal_mode(now), "the change to insert mode")


def interrupt(reading: Reading) -> Script:
    # Ctrl+C, since two Esc count only within half a second. Either would first clear a draft.
    if reading.draft:
        raise Refusal("Copilot would clear your draft instead of stopping. Send or delete the draft first.")
    if not _in_normal_mode(reading):
        # In vim's insert mode the first one only changes the mode.
        reading = yield KeyStep(_CTRL_C, either(_has_stopped, _in_normal_mode), "the turn stopping", _CANCEL_S)
    if not _has_stopped(reading):
        yield KeyStep(_CTRL_C, _has_stopped, "the turn stopping", _CANCEL_S)


def set_autonomy(reading: Reading, level: Autonomy) -> Script:
    """`ask` and `edit` are the same here, as only the launch tells them apart."""
    if reading.draft != "" or reading.state is State.WORKING or reading.background:
        raise Refusal("Copilot changes its autonomy only while it is idle and its input box is empty.")
    if not mode_of(reading):
        raise Refusal("Copilot's footer hides its mode, as it does beside the sidebar. Change it in the pane.")
    # Approvals are put back first and lifted last, so that Autopilot is never passed with them lifted.
    if reading.autonomy is not Autonomy.ASK:
        reading = yield from _slash(reading, MANUAL_APPROVAL, _shows(Autonomy.ASK, Autonomy.PLAN))
    wanted = "Plan" if level is Autonomy.PLAN else "Interactive"
    for _ in range(_MODES):
        if mode_of(reading) != wanted:
            reading = yield KeyStep(SHIFT_TAB, _has_left(mode_of(reading)), "the mode changing")
    if mode_of(reading) != wanted:
        raise Refusal(f"Copilot does not offer its {wanted} mode. Start a new agent at `{level}`.")
    if level is Autonomy.FULL:
        yield from _slash(reading, "/allow-all on", _shows(Autonomy.FULL))


def _in_normal_mode(reading: Reading) -> bool:
    return VIM_NORMAL in reading.rule


def _has_stopped(reading: Reading) -> bool:
    return reading.state not in (State.WORKING, State.UNKNOWN)


def _shows(*levels: Autonomy) -> Callable[[Reading], bool]:
    return lambda now: now.draft == "" and now.autonomy in levels


def _has_left(mode: str) -> Callable[[Reading], bool]:
    return lambda now: mode_of(now) not in ("", mode)


def _slash(reading: Reading, command: str, done: Callable[[Reading], bool]) -> Piece:
    if reading.draft != "":
        raise Refusal(f"{command} needs an empty input box.")
    yield from insert_mode(reading)
    # The box goes on with a hint of the command's arguments.
    words = command.split()
    yield KeyStep(
        bracketed(command), lambda now: (now.draft or "").split()[: len(words)] == words, f"{command} showing"
    )
    return (yield KeyStep(ENTER, done, f"Copilot taking {command}"))


def _command(command: str) -> Callable[[Reading], Script]:
    def script(reading: Reading) -> Script:
        yield from _slash(reading, command, lambda now: now.state is not State.UNKNOWN and not now.draft)

    return script


COMMANDS: Mapping[str, Callable[[Reading], Script]] = {
    "interrupt": interrupt,
    "compact": _command("/compact"),
    "rewind": _command("/rewind"),
    "mcp": _command("/mcp"),
}
