"""Decides when an agent's turn begins and ends. An idle screen is not enough, as it also shows just before work."""

from __future__ import annotations

from dataclasses import replace
from enum import StrEnum

from loopdeck.model.frozen import frozen
from loopdeck.model.reading import Reading
from loopdeck.model.states import State

BUSY = frozenset({State.WORKING, State.PERMISSION, State.QUESTION})
FAILED = frozenset({State.ERROR, State.LIMITED, State.SIGNIN})

REPLY_LAG_S = 1.0
"""The screen can be idle this long before the transcript has the reply."""
WAKE_LAG_S = 2.0
"""How long to wait after background work ends, since the agent is idle briefly before it reacts to the result."""
UNSEEN_S = 5.0
"""If no work is seen for this long after a prompt was taken, the answer came between two reads of the screen."""
UNRECORDED_S = 10.0
"""Activity without a recorded prompt may be only the CLI starting. The real turn then begins within this time."""
LAUNCH_S = 60.0
"""If an idle agent has not taken its first prompt after this long, the prompt counts as lost."""


class TurnPhase(StrEnum):
    NONE = "none"
    LAUNCHED = "launched"
    """The first prompt was passed as an argument, and the agent has not been seen to take it yet."""
    TAKEN = "taken"
    BUSY = "busy"
    ENDED = "ended"
    FAILED = "failed"
    DROPPED = "dropped"
    QUIET = "quiet"
    """The CLI has stopped, and it is not known whether it has finished or asks something."""


@frozen
class Turn:
    number: int = 0
    phase: TurnPhase = TurnPhase.NONE
    replies: int = 0
    """How many replies the agent had given when this turn began."""
    had_background: bool = False

    @property
    def open(self) -> bool:
        return self.phase in (TurnPhase.LAUNCHED, TurnPhase.TAKEN, TurnPhase.BUSY)

    def next(self, phase: TurnPhase, replies: int) -> Turn:
        return Turn(self.number + 1, phase, replies)


def gone_quiet(turn: Turn, reading: Reading, held_s: float) -> Turn:
    """For a CLI of which little is known: an open turn is closed once nothing shows that it goes on."""
    if not (turn.open and reading.state is State.UNKNOWN and held_s >= REPLY_LAG_S):
        return turn
    begun = turn.next(turn.phase, 0) if turn.phase is TurnPhase.LAUNCHED else turn
    return replace(begun, phase=TurnPhase.QUIET)


def advance(turn: Turn, reading: Reading, held_s: float, *, prompted: bool, replies: int) -> Turn:
    """The turn after a new reading. `held_s` is how long both the reading and the phase have been the same."""
    state, replied = reading.state, replies > turn.replies
    began = prompted or replied
    if turn.phase is TurnPhase.LAUNCHED and state is State.QUESTION and not began:
        # This is a start-up menu of the CLI, like folder trust, so the first turn has not begun.
        return turn
    if state in BUSY:
        if turn.phase not in (TurnPhase.TAKEN, TurnPhase.BUSY):
            turn = turn.next(TurnPhase.BUSY, turn.replies if turn.phase is TurnPhase.LAUNCHED else replies)
        return replace(turn, phase=TurnPhase.BUSY, had_background=turn.had_background or reading.background)
    if not turn.open or (state is not State.IDLE and state not in FAILED):
        return turn
    if turn.phase is TurnPhase.LAUNCHED:
        if began:
            return turn.next(TurnPhase.TAKEN, turn.replies)
        if state in FAILED and held_s >= UNSEEN_S:
            return replace(turn, phase=TurnPhase.FAILED)
        return replace(turn, phase=TurnPhase.DROPPED) if held_s >= LAUNCH_S else turn
    if turn.phase is TurnPhase.TAKEN and not replied and held_s < UNSEEN_S:
        return turn
    if state in FAILED:
        return replace(turn, phase=TurnPhase.FAILED)
    if reading.background:
        return replace(turn, phase=TurnPhase.BUSY, had_background=True)
    lag_s = WAKE_LAG_S if turn.had_background else 0 if replied else REPLY_LAG_S if began else UNRECORDED_S
    return replace(turn, phase=TurnPhase.ENDED) if held_s >= lag_s else turn
