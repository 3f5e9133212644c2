"""The owner edits a started task, reopens a landed one, or gives its id to another."""

from dataclasses import replace

import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.model.charter import Land
from loopdeck.model.loop import ParkReason, Phase
from tests.loop.driver import NORTH, PASS, Run, prose, task

FIRST = prose("A", revision="one.1", origin="a")
SECOND = replace(FIRST, revision="two.1")
NEW_TEXT = "Prices are in whole cents"
MOMENTS = ("working", "asking", "proving", "in review", "composing", "in the gate", "staged")


def run_until(moment):
    run = Run(FIRST, reviewers=(NORTH,), **({"land": Land.ASK} if moment == "staged" else {}))
    if moment == "asking":
        run.ask("w1")
        return run
    steps = {
        "working": lambda: None,
        "proving": lambda: run.claim("w1"),
        "in review": run.measure,
        "composing": lambda: run.end_turn("r1", verdict=PASS),
        "in the gate": run.compose,
        "moving": lambda: run.measure(batch=True),
    }
    for name, take in steps.items():
        take()
        if name == moment:
            return run
    run.reply(do.StageCommit if moment == "staged" else do.MoveTarget)
    return run


def edit(run, ticket=SECOND, *others):
    run.feed(ev.BoardRead, (ticket, *others), (), {"A": NEW_TEXT})


def end_the_first_turn(run, moment):
    if moment == "working":
        run.claim("w1")
    elif moment == "asking":
        run.answer("As recommended")
    elif moment == "composing":
        run.compose()


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("moment", MOMENTS)
def test_done_is_measured_against_an_edit_that_reaches_the_lane_and_a_new_reviewer(moment, restarts):
    run = run_until(moment)
    edit(run)
    if restarts:
        run.feed(ev.Restarted)
    end_the_first_turn(run, moment)
    assert [text for text in run.told("w1") if NEW_TEXT in text] == run.told("w1")[-1:] != []
    assert run.phase("A") is Phase.WORKING and not run.all(do.MoveTarget)

    # The lane finds that its work meets the new text as it is.
    run.prove("w1", run.state.works["A"].candidate.tree)
    reviewer = run.all(do.StartReviewer)[-1]
    assert (run.phase("A"), reviewer.since) == (Phase.REVIEW, None)
    run.end_turn(reviewer.lane, verdict=PASS)
    assert run.phase("A") is Phase.LANDING and run.state.works["A"].ticket.revision == SECOND.revision


def test_done_is_measured_so_an_edit_after_the_gate_is_not_marked_done_and_runs_again():
    run = run_until("moving")
    edit(run)
    run.by_hand = (do.MarkTask,)
    run.reply(do.MoveTarget)
    (mark,) = run.pending(do.MarkTask)
    assert (mark.stage, mark.revision) == ("done", FIRST.revision)
    run.board(SECOND)
    run.reply(do.MarkTask)
    assert run.phase("A") is Phase.WORKING and run.decisions("reopened")


@pytest.mark.parametrize("moment", MOMENTS)
def test_done_is_measured_after_a_dependency_that_came_late_and_on_its_work(moment):
    run = run_until(moment)
    edit(run, replace(SECOND, waits_for=("B",)), task("B", hold="needs the owner"))
    end_the_first_turn(run, moment)
    assert run.lanes() == ["w1 A needs B"] and not run.all(do.MoveTarget)
    run.board(SECOND, done=("B",))
    assert len(run.all(do.Rebase)) == 1 and "new dependency" in run.told("w1")[-1]


def test_a_question_never_stops_the_run_and_nor_does_a_late_dependency_that_nobody_works():
    run = run_until("proving")
    edit(run, replace(SECOND, waits_for=("B",)))
    run.wait(24 * 3600)
    assert run.closeout.parked and run.park("A").reason is ParkReason.DEPENDENCY


@pytest.mark.parametrize("moment", MOMENTS)
def test_no_work_is_lost_when_a_label_takes_a_started_task_out_of_the_loop(moment):
    run = run_until(moment)
    edit(run, replace(SECOND, admitted=False, excluded_by="blocked"))
    assert (run.phase("A"), run.park("A").blocker) == (Phase.PARKED, "it was labelled blocked")
    assert "w1" not in [each.workspace for each in run.all(do.RemoveWorkspace)]


@pytest.mark.parametrize("moment", MOMENTS)
def test_no_work_is_lost_and_none_is_inherited_when_a_started_tasks_id_is_used_again(moment):
    run = run_until(moment)
    edit(run, replace(SECOND, origin="another"))
    if moment == "composing":
        run.compose()
    started = run.all(do.StartLane)[-1]
    assert (started.workspace, started.note, run.state.works["A"].candidate) == ("w2", "", None)
    assert "kept in the worktree of lane w1" in run.decisions("replaced")[0]
    assert "w1" not in [each.workspace for each in run.all(do.RemoveWorkspace)]


def test_done_is_measured_so_nothing_is_built_on_work_that_is_gone():
    later = task("B", hold="needs A", waits_for=("A",))
    run = run_until("moving")
    run.feed(ev.Pause)
    run.board(FIRST, later)
    run.reply(do.MoveTarget)
    run.board(replace(FIRST, gone=True, hold="its work is gone"), later)
    run.feed(ev.Resume)
    assert [effect.task for effect in run.all(do.StartLane)] == ["A"]
