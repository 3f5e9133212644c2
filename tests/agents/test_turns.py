import pytest

from loopdeck.agents.turns import Turn, TurnPhase, advance
from loopdeck.model.reading import Reading
from loopdeck.model.states import State


@pytest.mark.parametrize(
    ("phase", "state", "held_s", "replies", "after"),
    [
        pytest.param(
            TurnPhase.LAUNCHED, State.IDLE, 30, 0, TurnPhase.LAUNCHED, id="idle before the first prompt is read"
        ),
        pytest.param(TurnPhase.LAUNCHED, State.TRUST, 999, 0, TurnPhase.LAUNCHED, id="trust holds the first prompt"),
        pytest.param(TurnPhase.LAUNCHED, State.IDLE, 60, 0, TurnPhase.DROPPED, id="the first prompt never went in"),
        pytest.param(TurnPhase.TAKEN, State.IDLE, 2, 0, TurnPhase.TAKEN, id="idle just before the work"),
        pytest.param(TurnPhase.TAKEN, State.ERROR, 2, 0, TurnPhase.TAKEN, id="the error of the turn before"),
        pytest.param(TurnPhase.TAKEN, State.IDLE, 0, 1, TurnPhase.ENDED, id="answered between two looks"),
        pytest.param(TurnPhase.BUSY, State.IDLE, 0.5, 0, TurnPhase.BUSY, id="the reply is not written yet"),
        pytest.param(TurnPhase.BUSY, State.IDLE, 1, 0, TurnPhase.ENDED, id="interrupted, with no reply"),
        pytest.param(TurnPhase.BUSY, State.UNKNOWN, 999, 1, TurnPhase.BUSY, id="unknown is never the end"),
        pytest.param(TurnPhase.BUSY, State.LIMITED, 0, 0, TurnPhase.FAILED, id="a limit is no result"),
        pytest.param(TurnPhase.ENDED, State.WORKING, 0, 0, TurnPhase.BUSY, id="the owner typed a prompt"),
    ],
)
def test_a_turn_after_one_more_look(phase, state, held_s, replies, after):
    prompted = phase is not TurnPhase.LAUNCHED
    assert advance(Turn(1, phase), Reading(state, ""), held_s, prompted=prompted, replies=replies).phase is after


@pytest.mark.parametrize("first", [State.WORKING, State.QUESTION])
def test_what_a_cli_shows_while_it_starts_ends_no_turn(first):
    turn = Turn(0, TurnPhase.LAUNCHED)
    for state in (first, State.IDLE):
        turn = advance(turn, Reading(state, ""), 6, prompted=False, replies=0)
        assert turn.open
    for state, replies in ((State.WORKING, 0), (State.IDLE, 1)):
        turn = advance(turn, Reading(state, ""), 0, prompted=True, replies=replies)
    assert (turn.number, turn.phase) == (1, TurnPhase.ENDED)
