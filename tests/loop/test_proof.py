import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR, MINUTE
from loopdeck.model.states import State
from tests.loop.driver import GATE, NORTH, SOUTH, Run, prose, red, task


def test_done_is_measured_and_the_lane_gets_the_evidence():
    run = Run(task("A"))
    run.fail("w1", red("check A"))
    assert run.lanes() == ["w1 A repairing"]
    assert "$ check A\ncheck A went wrong" in run.told("w1")[0]
    assert (run.all(do.Compose), run.marks("A")) == ([], ["started"])


@pytest.mark.parametrize(("ticket", "told"), [(task("A"), "check A went wrong"), (prose("A"), "- It is documented")])
def test_done_is_measured_when_the_lane_has_changed_nothing(ticket, told):
    run = Run(ticket)
    run.prove("w1", paths=())
    assert "you have changed nothing" in run.told("w1")[0] and told in run.told("w1")[0]
    assert run.lanes() == ["w1 A working"]


def test_done_is_measured_by_a_reviewer_when_the_check_was_green_already():
    run = Run(task("A"), reviewers=(NORTH,))
    run.claim("w1")
    run.measure(green_at_base=True)
    (reviewer,) = run.all(do.StartReviewer)
    assert reviewer.judge_criteria and "proves nothing" in reviewer.evidence


def test_a_red_is_run_again_and_a_flake_is_recorded():
    run = Run(prose("A"))
    run.claim("w1")
    run.reply(do.RunCheck, ev.Checked, (red(GATE, "t::clock"),))
    run.reply(do.RunCheck, ev.Checked)
    assert (run.told("w1"), run.decisions("flake")) == ([], ["t::clock failed, then passed on the same tree"])


def test_the_same_tree_is_not_gated_again():
    run = Run(prose("A"))
    run.claim("w1", "same")
    run.measure(red())
    run.claim("w1", "same")
    assert [check.purpose for check in run.all(do.RunCheck)] == ["gate", "gate", "gate-at-base"]
    assert len(run.told("w1")) == 2


@pytest.mark.parametrize(
    ("failure", "excused"),
    [
        (red("make lint"), True),
        (red(GATE, "t::old"), True),
        (red(GATE, "t::old", "t::new"), False),
        (red(GATE), False),
        (red("make lint", excusable=False), False),
    ],
)
def test_only_what_the_charter_names_is_excused(failure, excused):
    run = Run(task("A"), gate=(GATE, "make lint"), red_at_base=("make lint", "t::old"))
    run.fail("w1", failure)
    assert run.phase("A") == ("landing" if excused else "working")
    assert bool(run.decisions("excused")) == excused


def test_done_is_measured_so_a_tasks_own_check_is_never_excused():
    run = Run(task("A", check=GATE), red_at_base=(GATE,))
    run.fail("w1", red(GATE))
    assert run.lanes() == ["w1 A repairing"]


def test_gates_run_one_at_a_time_and_the_batch_goes_first():
    run = Run(task("A"), task("B"), task("C"), lane_gate=("make quick",))
    run.prove("w1")
    run.claim("w2")
    run.claim("w3")
    run.compose()
    assert run.reply(do.RunCheck, ev.Checked).tasks == ("B",)
    assert [run.reply(do.RunCheck, ev.Checked).commands for _ in range(3)] == [("check A",), (GATE,), ("make quick",)]


def test_waiting_for_a_gate_costs_no_nudge_and_no_tripwire_time():
    run = Run(task("A"))
    run.claim("w1")
    run.wait(10 * HOUR)
    assert (run.phase("A"), run.told("w1")) == ("proving", [])


def test_a_gate_that_cannot_be_run_blames_no_lane():
    run = Run(task("A"))
    run.claim("w1")
    run.break_down(do.RunCheck, "no space left")
    assert run.told("w1") == [] and "no space left" in run.park("A").blocker


def test_a_silent_lane_is_prompted_three_times_at_most():
    run = Run(task("A"))
    run.seen("w1", State.IDLE)
    run.wait(2 * HOUR)
    assert len(run.told("w1")) == 3
    assert "it stays silent" in run.park("A").blocker


def test_background_work_is_waited_for_but_not_for_ever():
    run = Run(task("A"))
    run.seen("w1", State.IDLE, background=True)
    run.wait(29 * MINUTE)
    assert run.told("w1") == run.all(do.TakeCandidate) == []
    run.wait(MINUTE)
    assert "background work" in run.told("w1")[0]


def test_the_same_failure_three_times_parks_when_there_is_no_other_route():
    run = Run(task("A"), escalation=(NORTH,))
    for _ in range(3):
        run.fail("w1", red())
    assert len(run.told("w1")) == 2
    assert (run.park("A").reason, run.marks("A")[-1], run.all(do.RemoveWorkspace)) == ("defect", "parked", [])


def test_two_repairs_that_each_bring_a_new_failure_escalate_once_and_a_second_trip_parks():
    run = Run(task("A"), escalation=(SOUTH,))
    for test in ("t::a", "t::b", "t::c"):
        run.fail("w1", red(GATE, test))
    senior = run.all(do.StartLane)[-1]
    assert (senior.role, senior.route, senior.workspace) == ("senior-escalation", SOUTH, "w1")
    assert "make test went wrong" in senior.note
    for _ in range(3):
        run.fail("w2", red())
    assert "second time" in run.park("A").blocker


def test_four_hours_of_work_trip_the_wire_and_time_at_a_dialog_does_not_count():
    run = Run(task("A"))
    for state, hours in ((State.WORKING, 3), (State.PERMISSION, 1.5), (State.WORKING, 0.9)):
        run.seen("w1", state)
        run.wait(hours * HOUR)
    assert run.phase("A") == "working"
    run.wait(0.1 * HOUR)
    assert "worked for 4 hours" in run.park("A").blocker


def scouted(reply):
    run = Run(task("A"), scouts=(SOUTH,), escalation=(SOUTH,))
    for _ in range(3):
        run.fail("w1", red())
    assert run.lanes() == ["s1 A scouting"]
    run.end_turn("s1", reply=reply)
    return run


def test_a_scout_may_propose_a_new_approach():
    run = scouted('I think:\n```json\n{"outcome": "approach",\n "why": "use a parser"}\n```')
    lane = run.all(do.StartLane)[-1]
    assert (lane.role, "use a parser" in lane.note, run.state.decisions[-1].ratify) == ("worker", True, True)


def test_a_scout_may_split_the_task():
    run = scouted('{"outcome": "split", "why": "big", "tasks": [{"title": "Lex"}, {"title": "Parse"}]}')
    assert [(added.task.title, added.task.parent) for added in run.all(do.AddTask)] == [("Lex", "A"), ("Parse", "A")]
    assert run.park("A").reason == "dependency"


@pytest.mark.parametrize("reply", ["Land it.", '{"outcome": "land", "why": "x"}', '{"outcome": "split", "why": "x"}'])
def test_a_proposal_that_is_not_valid_gets_the_default(reply):
    assert scouted(reply).all(do.StartLane)[-1].role == "senior-escalation"


def test_check_done_starts_the_proof_and_the_end_of_that_turn_does_not_restart_it():
    run = Run(task("A"))
    run.feed(ev.DoneClaimed, "w1")
    run.take("same")
    running = run.pending(do.RunCheck)
    run.claim("w1", "same")
    assert run.pending(do.RunCheck) == running != []


def test_check_done_after_a_further_edit_proves_the_new_tree():
    run = Run(task("A"))
    for tree in ("first", "second"):
        run.feed(ev.DoneClaimed, "w1")
        run.take(tree)
    assert [check.commit for check in run.pending(do.RunCheck)] == ["c-second"]
