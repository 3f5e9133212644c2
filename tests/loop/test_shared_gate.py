"""A busy loop whose lanes hand in green work gates a candidate only in its batch."""

import pytest

from loopdeck.landing.values import CheckPurpose
from loopdeck.loop import effects as do
from loopdeck.model.loop import Phase
from tests.loop.driver import GATE, NORTH, PASS, Run, prose, red


def busy(**policy):
    """Three tasks have passed their gates and are in review. Three more are at work."""
    run = Run(*map(prose, "ABCDEF"), reviewers=(NORTH,), lanes=6, **{"reviewers_run_tests": True, **policy})
    for lane in ("w1", "w2", "w3"):
        run.prove(lane)
    return run


def gated_alone(run):
    own = (CheckPurpose.GATE, CheckPurpose.LANE_GATE)
    return "".join(check.tasks[0] for check in run.all(do.RunCheck) if check.purpose in own and not check.batch)


def test_what_lands_is_what_was_gated_also_when_the_fourth_candidate_has_no_gate_of_its_own():
    run = busy()
    run.prove("w4")
    assert gated_alone(run) == "ABC" and "The gate runs after your review" in run.all(do.StartReviewer)[-1].evidence
    run.end_turn("r4", verdict=PASS)
    run.compose()
    assert [check.commands for check in run.pending(do.RunCheck)] == [(GATE,)] and not run.all(do.MoveTarget)


@pytest.mark.parametrize("policy", [{"reviewers_run_tests": False}, {"lane_gate": ("make quick",)}])
def test_not_without_a_sandbox_or_with_a_quicker_gate(policy):
    run = busy(**policy)
    run.prove("w4")
    assert gated_alone(run) == "ABCD"


def test_a_candidate_that_is_alone_on_its_way_has_its_own_gate():
    run = busy()
    for reviewer in ("r1", "r2", "r3"):
        run.end_turn(reviewer, verdict=PASS)
        run.land()
    run.prove("w4")
    assert gated_alone(run) == "ABCD"


def test_a_red_batch_goes_back_to_its_lane_and_every_candidate_has_its_own_gate_again():
    run = busy()
    run.prove("w4")
    run.end_turn("r4", verdict=PASS)
    run.gate_batch(red())
    assert run.state.works["D"].phase is Phase.WORKING and not run.all(do.MoveTarget)
    assert run.told("w4")[-1].startswith("D fails") and "make test went wrong" in run.told("w4")[-1]
    run.prove("w5")
    run.prove("w4")
    assert gated_alone(run) == "ABCED"
