import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.lane_status import work_status
from loopdeck.loop.policy import HOUR, MINUTE
from loopdeck.loop.rules import step
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from loopdeck.model.tools import NextAction
from loopdeck.runner.loop_rows import LOOP
from tests.loop.driver import Run, red, task


def test_in_a_pause_running_work_settles_and_nothing_starts():
    run = Run(task("A"), task("B"), task("C"), lanes=2)
    run.feed(ev.Pause)
    run.prove("w1")
    run.fail("w2", red())
    run.wait(48 * HOUR)
    assert (run.view.state, run.lanes(), run.all(do.Compose)) == ("paused", ["w1 A landing", "w2 B queued"], [])
    run.feed(ev.Resume)
    assert run.lanes() == ["w1 A landing", "w2 B repairing", "w3 C working"] and run.pending(do.Compose)


def test_closing_out_admits_nothing_and_lets_what_runs_finish():
    run = Run(task("A"), task("B"), lanes=1)
    run.feed(ev.CloseOut)
    run.fail("w1", red())
    run.prove("w1")
    run.land()
    assert [row.task for row in run.closeout.landed] == ["A"] and "Not started: B." in run.closeout.notes
    with pytest.raises(Refusal, match="has closed"):
        run.feed(ev.Pause)


def test_an_emergency_stop_halts_lanes_and_gates_but_no_git_write():
    run = Run(task("A"), task("B"), task("C"))
    run.prove("w1")
    run.gate_batch()
    run.claim("w2")
    run.feed(ev.EmergencyStop)
    assert (run.view.state, run.lanes(), run.pending(do.RunCheck)) == ("stopping", ["w1 A landing"], [])
    run.reply(do.MoveTarget)
    assert ([row.task for row in run.closeout.landed], [row.task for row in run.closeout.parked]) == (["A"], ["B", "C"])


@pytest.mark.parametrize("cause", ["time budget", "spending cap of $5.00"])
def test_a_budget_closes_the_loop_after_half_an_hour_to_finish(cause):
    run = Run(task("A"), task("B"), lanes=1, budget=1000 + HOUR, spending_cap_usd=5.0)
    run.seen("w1", State.WORKING)
    run.feed(ev.SpendRead, 4.99)
    assert run.view.state == "running"
    if cause == "time budget":
        run.wait(HOUR)
    else:
        run.feed(ev.SpendRead, 5.0)
    assert (run.view.state, run.lanes()) == ("closing", ["w1 A working"])
    run.wait(30 * MINUTE)
    assert cause in run.closeout.parked[0].blocker


def test_an_amendment_is_a_decision_and_takes_effect():
    run = Run(task("A"), task("B"), lanes=1)
    run.amend(lanes=2)
    assert (len(run.lanes()), run.decisions("amendment")) == (2, ["changed"])


def test_no_work_is_lost_when_the_app_dies_between_the_target_and_the_board():
    run = Run(task("A"))
    run.prove("w1")
    run.gate_batch()
    moving = run.pending(do.MoveTarget)
    assert run.feed(ev.Restarted) == moving
    run.by_hand = (do.MarkTask,)
    run.reply(do.MoveTarget)
    marking = run.pending(do.MarkTask)
    assert run.feed(ev.Restarted) == marking
    run.board(task("A"))
    run.reply(do.MarkTask)
    assert len(run.all(do.StartLane)) == len(run.closeout.landed) == 1


def test_events_that_come_late_or_twice_change_nothing():
    run = Run(task("A"))
    run.fail("w1", red())
    before = run.state
    run.feed(ev.TurnEnded, "w1", 1)
    run.feed(ev.Checked, run.all(do.RunCheck)[-1].id)
    run.feed(ev.TurnEnded, "w9", 5)
    assert run.state == before


def test_a_step_leaves_the_state_that_it_was_given_alone():
    run = Run(task("A"))
    stored = LOOP.dump(run.state)
    assert step(run.state, run.queue, ev.EmergencyStop(run.now))[0] != run.state == LOOP.load(stored)


def test_a_state_stored_with_only_its_oldest_fields_opens():
    assert LOOP.load('{"policy": {"name": "loop1", "gate": ["make test"]}}').policy.lanes == 3


def test_an_effect_that_keeps_failing_parks_its_task_and_no_other():
    run = Run(task("A"), task("B"))
    run.end_turn("w2")
    run.break_down(do.TakeCandidate, "the index is damaged")
    assert (run.lanes(), run.park("B").blocker) == (["w1 A working"], "take candidate failed: the index is damaged")


def test_a_board_that_cannot_be_written_is_named_in_the_closeout():
    run = Run(task("A"))
    run.prove("w1")
    run.by_hand = (do.MarkTask,)
    run.land()
    run.break_down(do.MarkTask, "read-only")
    assert "Trouble in A: the board does not show it as done: read-only" in run.closeout.notes


def test_a_loop_that_is_restarted_past_its_budget_reads_the_board_before_it_closes():
    run = Run(budget=0.0, first=[(ev.Restarted,)])
    assert run.view.state == "running"
    run.board(task("A"))
    assert (run.all(do.StartLane), "Not started: A." in run.closeout.notes) == ([], True)


@pytest.mark.parametrize(
    ("policy", "command", "after_s", "why"),
    [
        ({"budget": 1000 + HOUR}, ev.Tick, HOUR, "the time budget is used up"),
        ({}, ev.Overnight, 2 * HOUR, "the board cannot be read"),
        ({}, ev.CloseOut, 0, "the owner closed it out"),
    ],
)
def test_a_loop_whose_board_is_never_readable_closes(policy, command, after_s, why):
    run = Run(first=[(ev.BoardUnreadable, "There is no board."), (command,)], **policy)
    if after_s:
        run.wait(after_s - 1)
        assert run.view.state == "running"
        run.wait(1)
    assert run.closeout.notes == (f"The loop closed: {why}.", "Trouble: the board cannot be read: There is no board.")


def test_a_board_that_becomes_readable_is_worked_and_one_that_is_lost_later_changes_nothing():
    run = Run(first=[(ev.BoardUnreadable, "There is no board.")])
    run.board(task("A"))
    run.feed(ev.BoardUnreadable, "It is gone again.")
    run.prove("w1")
    run.land()
    assert run.closeout.notes[0] == "The loop closed: nothing is left that can start."


def test_a_lane_is_not_told_to_stop_in_the_half_hour_that_a_budget_leaves_it():
    run = Run(task("A"), budget=1000 + MINUTE)
    run.seen("w1", State.WORKING)
    run.wait(2 * MINUTE)
    assert (run.view.state, work_status(run.state, "w1").next) == ("closing", NextAction.CONTINUE)
