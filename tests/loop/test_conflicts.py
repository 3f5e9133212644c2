import pytest

from loopdeck.landing.values import Rejection
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.conflicts import PATIENCE_S
from tests.loop.driver import FAIL, NORTH, PASS, Run, prose, task


def conflict(name, path="units.py"):
    return Rejection(name, "conflict", path, (path,))


def both_conflict(second="units.py"):
    run = Run(task("A"), task("B"), task("C"))
    run.queue_up("w1", "w2")
    run.compose(conflict("A"), conflict("B", second))
    return run


def test_tasks_that_conflict_in_one_file_resolve_it_one_after_another():
    run = both_conflict()
    assert (len(run.told("w1")), run.told("w2"), run.pending(do.Compose)) == (1, [], [])
    run.prove("w1")
    assert run.land() == ("A",)
    run.compose(conflict("B"))
    assert (len(run.told("w2")), run.all(do.Rebase)[-1].onto) == (1, run.main)


def test_tasks_that_conflict_in_different_files_resolve_side_by_side():
    run = both_conflict("other.py")
    assert (len(run.told("w1")), len(run.told("w2"))) == (1, 1)


@pytest.mark.parametrize("stall", [lambda run: run.ask("w1"), lambda run: run.wait(PATIENCE_S)])
def test_a_question_never_stops_the_run_of_a_task_that_waits_behind_a_conflict(stall):
    run = both_conflict()
    stall(run)
    run.compose(conflict("B"))
    assert "units.py" in run.told("w2")[0]


def test_a_resolved_conflict_is_composed_before_work_that_has_waited_longer():
    run = both_conflict()
    run.feed(ev.Pause)
    run.prove("w3")
    run.wait(1)
    run.prove("w1")
    run.feed(ev.Resume)
    assert run.land() == ("A", "C")


def moved(same_as, guarded=()):
    run = Run(prose("A"), reviewers=(NORTH,))
    run.prove("w1", "first")
    run.end_turn("r1", verdict=PASS)
    run.compose(conflict("A"))
    run.end_turn("w1")
    assert run.take("second", guarded=guarded, base="main", same_as=same_as).reviewed.commit == "c-first"
    assert [check.commit for check in run.pending(do.RunCheck)] == ["c-second"]
    run.measure()
    return run


def test_the_same_change_on_a_new_base_is_gated_again_and_keeps_its_review():
    run = moved("c-first")
    assert (run.land(), len(run.all(do.StartReviewer)), run.all(do.MarkTask)[-1].ticks) == (("A",), 1, (1, 2))


@pytest.mark.parametrize(("same_as", "guarded"), [("", ()), ("c-first", ("auth.py",))])
def test_another_change_or_one_that_has_become_guarded_is_reviewed_again(same_as, guarded):
    run = moved(same_as, guarded)
    assert (run.phase("A"), len(run.all(do.StartReviewer))) == ("review", 2)


def test_a_failed_review_is_not_held_against_the_same_change_on_a_new_base():
    run = Run(prose("A"), reviewers=(NORTH,))
    run.prove("w1", "first")
    run.end_turn("r1", verdict=FAIL)
    run.end_turn("w1")
    run.take("second", base="main", same_as="c-first")
    run.measure()
    assert run.all(do.StartReviewer)[-1].earlier == FAIL
