import json

import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.cards import diffs
from loopdeck.loop.verdicts import from_commands
from loopdeck.model.runfiles import ReviewFinding, Verdict
from loopdeck.model.states import State
from tests.loop.driver import FAIL, GATE, NORTH, PASS, SOUTH, Run, prose, red, task


def test_routine_work_with_a_check_needs_no_reviewer_and_ticks_only_what_the_check_shows():
    run = Run(task("A", criteria=("It is documented", "Done when: `check A`")), reviewers=(NORTH,))
    run.prove("w1")
    run.land()
    assert (run.all(do.StartReviewer), run.all(do.MarkTask)[-1].ticks) == ([], (2,))


def test_guarded_work_gets_a_security_review_on_another_provider():
    run = Run(task("A"), reviewers=(NORTH, SOUTH))
    run.prove("w1", guarded=("auth.py",))
    (reviewer,) = run.all(do.StartReviewer)
    assert (reviewer.route, reviewer.security, reviewer.judge_criteria) == (SOUTH, True, False)
    assert run.all(do.Compose) == []


def test_any_blocker_blocks_whatever_the_verdict_says():
    run = Run(task("A", guarded=True), reviewers=(NORTH,))
    run.prove("w1")
    run.end_turn("r1", verdict=Verdict(True, (ReviewFinding("critical", "runs eval", "a.py:1"),)))
    assert run.lanes() == ["w1 A repairing"] and "critical: a.py:1 runs eval" in run.told("w1")[0]


@pytest.mark.parametrize(
    ("reds", "told"), [((red(GATE, "t::new"),), "fail on the base: t::new"), ((), "pass on the base")]
)
def test_the_reviewer_of_a_prose_task_is_told_what_the_new_tests_do_on_the_base(reds, told):
    run = Run(prose("A"), reviewers=(NORTH,))
    run.claim("w1", tests_commit="tests-only")
    run.reply(do.RunCheck, ev.Checked)
    assert run.reply(do.RunCheck, ev.Checked, reds).commit == "tests-only"
    assert told in run.all(do.StartReviewer)[0].evidence


@pytest.mark.parametrize(("sandboxed", "waiting"), [(True, True), (True, False), (False, True)])
def test_the_new_tests_are_left_to_a_reviewer_that_can_run_them_while_other_work_needs_the_gate(sandboxed, waiting):
    run = Run(prose("A"), prose("B"), reviewers=(NORTH,), reviewers_run_tests=sandboxed)
    run.claim("w1", tests_commit="tests-only")
    if waiting:
        run.claim("w2", "other")
    run.reply(do.RunCheck, ev.Checked)
    tried = any(check.commit == "tests-only" for check in run.all(do.RunCheck))
    told = [each.evidence for each in run.all(do.StartReviewer) if "not tried on the base" in each.evidence]
    assert (tried, len(told)) == ((False, 1) if sandboxed and waiting else (True, 0))


def test_an_unmet_criterion_is_a_repair_and_only_the_change_is_reviewed_again():
    run = Run(prose("A"), reviewers=(NORTH,))
    run.prove("w1", "first")
    run.end_turn("r1", verdict=FAIL)
    assert "criterion 2 is not met: It is documented" in run.told("w1")[0]
    run.prove("w1", "second")
    delta = run.all(do.StartReviewer)[-1]
    assert (delta.since.tree, delta.earlier) == ("first", FAIL)
    run.end_turn("r2", verdict=Verdict(True, met=(2,)))
    run.land()
    assert run.all(do.MarkTask)[-1].ticks == (1, 2)


def test_work_that_becomes_guarded_is_reviewed_whole():
    run = Run(prose("A"), reviewers=(NORTH,))
    run.prove("w1")
    run.end_turn("r1", verdict=FAIL)
    run.prove("w1", guarded=("auth.py",))
    assert run.all(do.StartReviewer)[-1].since is None


def test_a_change_during_the_review_voids_it():
    run = Run(prose("A"), reviewers=(NORTH,))
    run.prove("w1", "first")
    run.prove("w1", "second")
    run.end_turn("r1", verdict=PASS)
    assert (run.lanes(), run.all(do.Compose)) == (["w1 A review", "r2 A reviewing"], [])


@pytest.mark.parametrize("verdict", [None, Verdict(True, met=(1,))])
def test_a_reviewer_twice_without_a_whole_verdict_parks_the_task(verdict):
    run = Run(prose("A"), reviewers=(NORTH,))
    run.prove("w1")
    run.end_turn("r1", verdict=verdict)
    assert "no complete verdict" in run.told("r1")[0]
    run.end_turn("r1", verdict=verdict)
    assert "twice gave no verdict" in run.park("A").blocker


def test_the_owner_reviews_when_no_reviewer_is_set():
    run = Run(prose("A"))
    run.prove("w1", "first")
    assert "2. It is documented" in run.cards[0].text
    assert list(diffs(run.state).values()) == [("base", "c-first")]
    run.answer("Send it back", "Halves are missing")
    assert "Halves are missing" in run.told("w1")[0]
    run.prove("w1")
    run.answer("Land it")
    assert run.land() == ("A",)


def test_the_owner_reviews_when_no_reviewer_can_be_had():
    run = Run(prose("A"), reviewers=(SOUTH,))
    run.prove("w1")
    run.seen("r1", State.SIGNIN)
    assert [card.title for card in run.cards] == ["south is out", "Review A"]


def commanded():
    run = Run(task("A"), reviewers=(NORTH,), review_commands=("coderabbit review --agent",))
    run.prove("w1", "first")
    return run


def test_review_commands_that_pass_are_enough():
    run = commanded()
    run.reply(do.RunReview, ev.ReviewRan, Verdict(True))
    assert (run.phase("A"), run.all(do.StartReviewer)) == ("landing", [])


def test_a_reviewer_steps_in_when_the_commands_give_no_verdict():
    run = commanded()
    run.reply(do.RunReview, ev.ReviewRan, None)
    assert run.lanes()[-1] == "r1 A reviewing"


def test_a_reviewer_steps_in_when_the_lane_disputes_a_finding():
    run = commanded()
    run.reply(do.RunReview, ev.ReviewRan, FAIL)
    run.prove("w1", "first", reply="DISPUTE: the token is a fixture")
    assert "the token is a fixture" in run.all(do.StartReviewer)[0].evidence


def test_a_reviewer_steps_in_on_the_second_repair():
    run = commanded()
    for _ in range(2):
        run.reply(do.RunReview, ev.ReviewRan, FAIL)
        run.prove("w1")
    assert (len(run.all(do.RunReview)), run.lanes()[-1]) == (2, "r1 A reviewing")


def stream(*events):
    return "\n".join(json.dumps(event) for event in events)


COMPLETE = {"type": "complete", "status": "review_completed"}
MAJOR = {"type": "finding", "severity": "major", "fileName": "a.py", "codegenInstructions": "Close the file."}
TRIVIAL = {"type": "finding", "severity": "trivial", "fileName": "a.py", "comment": "Rename."}


@pytest.mark.parametrize(
    ("results", "passed"),
    [
        ([(0, stream(TRIVIAL, COMPLETE))], True),
        ([(0, stream(MAJOR, COMPLETE))], False),
        ([(0, stream(TRIVIAL))], None),
        ([(0, stream({"type": "complete", "status": "review_skipped"}))], None),
        ([(1, stream(COMPLETE))], None),
        ([(0, '{broken\n{"type": []}\nall good')], True),
        ([(1, "FAIL: a.py leaks")], False),
        ([(127, "not found")], None),
        ([(0, ""), (None, "")], None),
        ([(None, ""), (0, stream(MAJOR, COMPLETE))], False),
    ],
)
def test_what_review_commands_say(results, passed):
    verdict = from_commands(results)
    assert (verdict and verdict.passed) == passed


def test_work_that_a_reviewer_has_failed_is_read_again_even_if_it_is_no_longer_guarded():
    run = Run(task("A"), reviewers=(SOUTH,))
    run.prove("w1", guarded=("touches auth.py",))
    run.end_turn("r1", verdict=FAIL)
    run.prove("w1")
    assert not run.pending(do.Compose) and run.all(do.StartReviewer)[-1].earlier == FAIL
    run.end_turn("r2", verdict=PASS)
    assert run.land() == ("A",)


def test_done_is_measured_when_the_check_fails_at_base_only_by_a_flake():
    run = Run(task("A"), reviewers=(SOUTH,))
    run.claim("w1")
    for reds in ((), (), (red("check A"),), ()):
        last = run.reply(do.RunCheck, ev.Checked, reds)
    assert (last.purpose, run.decisions("flake")) == ("check-at-base", ["check A failed, then passed on the same tree"])
    assert run.all(do.StartReviewer)[0].judge_criteria
