"""Batches that are gated on top of the one in flight, and what else a slow gate changes."""

import pytest

from loopdeck.landing import queue
from loopdeck.landing.values import CheckPurpose, Composition, Rejection
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.rules import step
from loopdeck.loop.story import story_entries
from loopdeck.model.charter import Land
from loopdeck.model.loop import Phase
from tests.bench.night import SlowNight
from tests.loop.driver import GATE, Run, red, task


def gates(run):
    """The runs of the gate that are under way, by batch. A candidate's own is under its task."""
    return {check.batch or check.tasks[0]: check for check in run.pending(do.RunCheck) if GATE in check.commands}


def pass_checks(run):
    while checks := [check for check in run.pending(do.RunCheck) if GATE not in check.commands]:
        at_base = checks[0].purpose is CheckPurpose.CHECK_AT_BASE
        run.feed(ev.Checked, checks[0].id, (red(checks[0].commands[0]),) * at_base)


def end_gate(run, batch, *reds):
    run.feed(ev.Checked, gates(run)[batch].id, reds)


def submit(run, lane, *rejected):
    run.prove(lane)
    run.compose(*rejected)
    pass_checks(run)


def stack(**policy):
    run = Run(*map(task, "ABC"), gates_at_once=3, **policy)
    submit(run, "w1")
    submit(run, "w2")
    return run


def test_what_lands_is_what_was_gated_and_in_order_when_the_upper_batch_passes_first():
    run = stack()
    end_gate(run, 2)
    assert not run.all(do.MoveTarget)
    end_gate(run, 1)
    moves = [run.reply(do.MoveTarget) for _ in range(2)]
    assert [(move.base, move.commit) for move in moves] == [("main", "batch1"), ("batch1", "batch2")]


def test_a_red_on_top_of_a_batch_blames_nobody_and_is_not_built_on_until_that_has_landed():
    run = stack()
    failure = ev.Checked(run.now, gates(run)[2].id, (red(),))
    (entry,) = story_entries(run.state, failure, step(run.state, run.queue, failure)[0], lambda *_: "")
    assert (entry.heading, entry.ok) == ("The gate on batch 2, on top of batch 1, fails", None)
    end_gate(run, 2, red())
    run.prove("w3")
    assert list(gates(run)) == [1] and not run.pending(do.Compose)
    end_gate(run, 1)
    run.reply(do.MoveTarget)
    end_gate(run, 2, red())
    # Its base has just passed, so that is not gated again.
    assert "make test went wrong" in run.told("w2")[0] and run.pending(do.Compose)[0].onto == ""


def test_a_base_that_has_passed_is_gated_again_if_nothing_shows_that_the_machine_still_works():
    run = stack()
    end_gate(run, 1)
    run.reply(do.MoveTarget)
    run.wait(1)
    run.measure(red(), batch=True, at_base=(red(),))
    assert run.state.works["B"].red_base.commit == "batch1" and not run.told("w2")


def test_a_conflict_with_the_batch_below_is_told_only_if_that_lands():
    for lands in (True, False):
        run = Run(task("A"), task("B"), gates_at_once=3)
        submit(run, "w1")
        submit(run, "w2", Rejection("B", "conflict", "units.py"))
        assert not run.told("w2")
        run.measure(*[red()] * (not lands), batch=True)
        if lands:
            run.reply(do.MoveTarget)
        assert bool(run.told("w2")) == lands


def test_a_target_that_has_moved_throws_the_whole_stack_away():
    run = stack()
    end_gate(run, 1)
    run.reply(do.MoveTarget, ev.TargetMoved)
    assert not gates(run) and list(run.compose().candidates) == ["A", "B"]


@pytest.mark.parametrize(("parked", "left"), [("A", []), ("B", [1])])
def test_a_withdrawal_throws_away_its_batch_and_those_on_top(parked, left):
    run = stack()
    run.feed(ev.ParkTask, parked)
    assert list(gates(run)) == left


def test_under_ask_a_stacked_batch_is_staged_on_the_one_below():
    run = stack(land=Land.ASK)
    for batch in (1, 2):
        end_gate(run, batch)
        run.reply(do.StageCommit)
    assert run.state.landing.staged == Composition("main", "batch2", "tree2", {"A": "A@1", "B": "B@2"})


def test_nothing_is_stacked_while_another_submitter_waits_for_its_turn():
    run = stack()
    run.queue = queue.with_turn(run.queue, "goal1", landing=False, waiting=True)
    run.prove("w3")
    assert not run.pending(do.Compose)


def test_the_last_part_of_a_red_batch_has_its_tree_and_is_gated_only_to_confirm_that():
    run = Run(task("A"), task("B"), gates_at_once=2)
    run.queue_up("w1", "w2")
    run.gate_batch(red())
    run.compose()
    run.reply(do.Compose, ev.Composed, Composition("batch2", "batch3", "tree1", {"B": "batch3"}))
    run.measure(batch=True)
    run.reply(do.MoveTarget)
    end_gate(run, 3, red())
    runs = [check.batch for check in run.all(do.RunCheck) if check.batch and check.purpose is CheckPurpose.GATE]
    assert (runs, run.phase("A"), run.phase("B")) == ([1, 2, 3], Phase.LANDED, Phase.WORKING)


def test_a_slow_gate_frees_the_lane_but_only_a_round_of_lanes_ahead():
    run = Run(*map(task, "ABC"), lanes=1)
    run.claim("w1")
    pass_checks(run)
    run.wait(59)
    assert run.lanes() == ["w1 A proving"]
    run.wait(1)
    run.claim("w2")
    run.wait(600)
    assert run.lanes() == ["w1 A proving", "w2 B proving"]


def test_tasks_that_shared_a_slow_red_gate_are_gated_by_themselves_side_by_side():
    run = Run(*map(task, "ABC"), gates_at_once=3, reviewers_run_tests=True)
    run.claim("w1")
    pass_checks(run)
    run.wait(60)
    run.feed(ev.Pause)
    for lane in ("w2", "w3"):
        run.claim(lane)
        pass_checks(run)
    run.feed(ev.Resume)
    run.compose()
    pass_checks(run)
    assert gates(run)[1].tasks == ("B", "C")
    end_gate(run, 1, red())
    assert list(gates(run)) == ["A", "B", "C"]


def test_a_night_with_a_slow_gate_takes_less_than_half_again_its_lower_bound():
    night = SlowNight(0)
    assert night.bound_s() < night.run() < 1.5 * night.bound_s()
