from loopdeck.landing.values import CheckPurpose
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from tests.loop.driver import NORTH, Run, prose


def test_the_new_tests_run_on_the_base_beside_the_gate_when_a_slot_is_free():
    run = Run(prose("A"), reviewers=(NORTH,), gates_at_once=2)
    run.claim("w1", tests_commit="tests-only")
    assert [check.purpose for check in run.pending(do.RunCheck)] == [CheckPurpose.GATE, CheckPurpose.TESTS_AT_BASE]
    run.measure()
    assert (len(run.all(do.RunCheck)), len(run.all(do.StartReviewer))) == (2, 1)


def test_they_do_not_run_when_no_reviewer_could_be_told():
    run = Run(prose("A"), gates_at_once=2)
    run.prove("w1", tests_commit="tests-only")
    assert [check.purpose for check in run.all(do.RunCheck)] == [CheckPurpose.GATE]


def test_a_task_that_others_wait_for_is_gated_before_older_candidates():
    run = Run(prose("A"), prose("B"), prose("C"), prose("D", waits_for=("C",), hold="needs C"))
    for lane in ("w1", "w2", "w3"):
        run.claim(lane)
        run.wait(1)
    run.reply(do.RunCheck, ev.Checked)
    assert [check.tasks for check in run.all(do.RunCheck)] == [("A",), ("C",)]
