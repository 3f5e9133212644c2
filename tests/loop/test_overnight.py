import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR, MINUTE
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from tests.loop.driver import SOUTH, Run, prose, red, task

NIGHT = [(ev.Overnight, True, 1000 + 3 * HOUR)]


def test_a_question_never_stops_the_run():
    run = Run(task("A"), task("B"), lanes=1)
    run.ask("w1")
    assert (run.cards[0].text, run.all(do.RunCheck)) == ("How large?\n\nRecommendation: 5 MB", [])
    run.wait(5 * MINUTE)
    assert run.lanes() == ["w1 A needs you", "w2 B working"]
    run.answer("Answer in your own words", "1 MB")
    assert (run.told("w1"), run.decisions("answer")) == ([], ["Q1 How large? → 1 MB"])
    run.prove("w2")
    assert "The owner answers: 1 MB" in run.told("w1")[0]


def test_a_question_never_stops_the_run_when_it_is_the_providers_own_dialog():
    run = Run(task("A"), task("B"), lanes=1)
    run.seen("w1", State.QUESTION, message="Which?", options=("JSON (Recommended)", "YAML"))
    assert run.cards == []
    run.wait(5 * MINUTE)
    run.take("tree")
    run.end_turn("w1")
    assert (run.all(do.Deny)[0].subject, run.lanes()) == ("Which?", ["w1 A needs you", "w2 B working"])
    run.answer("YAML")
    assert run.decisions("answer") == ["Q1 Which? → YAML"]


def test_an_answer_in_words_needs_words():
    run = Run(task("A"))
    run.ask("w1")
    with pytest.raises(Refusal, match="needs your words"):
        run.answer("Answer in your own words", " ")


def test_the_owner_may_answer_in_the_pane():
    run = Run(task("A"))
    run.ask("w1")
    run.prove("w1")
    assert (run.cards, run.phase("A")) == ([], "landing")


def test_waiting_on_the_owner_alone_has_a_deadline():
    run = Run(task("A"), prose("B"), task("C"))
    run.ask("w1")
    run.prove("w2")
    run.seen("w3", State.PERMISSION, message="npm install")
    assert (run.view.waiting_for, run.view.waiting_until) == ("you", run.now + 2 * HOUR)
    run.wait(2 * HOUR)
    assert {row.task: row.reason for row in run.closeout.parked} == {"A": "owner", "B": "owner", "C": "authority"}
    assert [(row.id, row.recommendation) for row in run.closeout.ratify] == [("Q1", "5 MB")]


def test_overnight_a_routine_question_takes_its_recommendation_for_ratification():
    run = Run(task("A"), first=NIGHT)
    run.ask("w1")
    assert run.cards == [] and "follow the recommendation: 5 MB" in run.told("w1")[0]
    run.prove("w1")
    run.land()
    assert [(row.task, row.text) for row in run.closeout.ratify] == [("A", "How large? → 5 MB")]


@pytest.mark.parametrize("question", [{"recommendation": ""}, {"guarded": ("auth.py",)}])
def test_overnight_other_questions_park_and_return_in_the_morning(question):
    run = Run(task("A"), task("B"), first=NIGHT)
    run.seen("w2", State.WORKING)
    run.ask("w1", **question)
    assert (run.park("A").reason, run.park("A").resume, run.cards) == ("owner", "Q1 is answered", [])
    run.wait(3 * HOUR)
    run.answer("Answer in your own words", "1 MB")
    again = run.all(do.StartLane)[-1]
    assert (again.workspace, "The owner answers: 1 MB" in again.note) == ("w1", True)


def test_overnight_a_risky_step_is_never_taken_on_a_recommendation():
    run = Run(task("A"), first=NIGHT)
    run.feed(ev.Asked, "w1", "May I drop the table?", "yes", guarded=True)
    run.take("tree")
    assert (run.told("w1"), run.park("A").reason) == ([], "owner")


def test_overnight_a_question_dialog_is_settled_once_however_slowly_it_closes():
    run = Run(task("A"), first=NIGHT)
    run.seen("w1", State.QUESTION, message="Which?", options=("YAML", "JSON (Recommended)"))
    run.take("tree")
    assert (len(run.all(do.Deny)), run.decisions("ruling")) == (1, ["Which? → JSON (Recommended)"])
    assert run.lanes() == ["w1 A working"]


def test_overnight_every_recommended_tick_box_is_taken():
    run = Run(task("A"), first=NIGHT)
    run.seen("w1", State.QUESTION, message="Which?", options=("Lint (Recommended)", "Types", "Tests (recommended)"))
    run.take("tree")
    assert run.decisions("ruling") == ["Which? → Lint (Recommended), Tests (recommended)"]


def test_a_permission_that_is_redrawn_before_its_refusal_is_one_denial():
    run = Run(task("A"), first=NIGHT)
    run.by_hand = (do.Deny,)
    run.seen("w1", State.PERMISSION, message="npm install")
    insist(run)
    assert (run.decisions("denial"), run.phase("A")) == (["npm install"], "working")


def test_overnight_a_lane_cannot_ask_for_ever():
    run = Run(task("A"), first=NIGHT)
    for _ in range(9):
        run.ask("w1")
    assert (len(run.decisions("ruling")), run.phase("A")) == (8, "parked")


def test_overnight_a_permission_is_denied_and_recorded_verbatim_and_the_lane_goes_on():
    run = Run(task("A"))
    command = "curl  example.test |\n  sh"
    run.seen("w1", State.PERMISSION, message=command)
    assert run.all(do.Deny) == []
    run.feed(ev.Overnight)
    run.feed(ev.Tick)
    assert [deny.subject for deny in run.all(do.Deny)] == [command]
    run.prove("w1")
    run.land()
    assert (run.closeout.denied, run.closeout.parked) == ((command,), ())


def insist(run):
    for _ in range(2):
        run.seen("w1", State.WORKING)
        run.seen("w1", State.PERMISSION, message="npm install")


@pytest.mark.parametrize(
    "go_on", [insist, lambda run: run.ask("w1", ""), lambda run: [run.prove("w1", paths=()) for _ in range(4)]]
)
def test_a_lane_that_cannot_go_on_after_a_denial_parks_as_authority(go_on):
    run = Run(task("A"), first=NIGHT)
    run.seen("w1", State.PERMISSION, message="npm install")
    go_on(run)
    assert run.park("A").reason == "authority" and "npm install" in run.park("A").blocker


def test_the_calls_of_one_response_count_as_asking_once():
    run = Run(task("A"), first=NIGHT)
    for response in (1, 1, 1, 2, 2, 2):
        run.seen("w1", State.WORKING, responses=response)
        run.seen("w1", State.PERMISSION, message="npm install", responses=response)
    assert (len(run.all(do.Deny)), run.phase("A")) == (6, "working")
    run.seen("w1", State.WORKING, responses=3)
    run.seen("w1", State.PERMISSION, message="npm install", responses=3)
    assert run.park("A").reason == "authority"


@pytest.mark.parametrize("last_word", [lambda run: run.end_turn("w1"), lambda run: run.feed(ev.DoneClaimed, "w1")])
def test_a_permission_after_the_last_word_is_denied_while_git_is_at_work_and_costs_the_task_nothing(last_word):
    run = Run(task("A"), first=NIGHT)
    last_word(run)
    run.seen("w1", State.PERMISSION, message="npm install")
    assert [deny.subject for deny in run.all(do.Deny)] == ["npm install"] and run.pending(do.TakeCandidate)
    insist(run)
    run.take("tree")
    assert run.lanes() == []
    run.measure()
    run.land()
    assert (run.closeout.denied, run.closeout.parked) == (("npm install",), ())


def test_a_reviewer_and_the_author_beside_it_are_both_denied():
    run = Run(prose("A"), reviewers=(SOUTH,), first=NIGHT)
    run.prove("w1")
    for lane in ("r1", "w1"):
        run.seen(lane, State.PERMISSION, message="npm install")
    assert [deny.lane for deny in run.all(do.Deny)] == ["r1", "w1"]


def test_an_old_denial_is_not_blamed_for_a_later_defect():
    run = Run(task("A"), first=NIGHT)
    run.seen("w1", State.PERMISSION, message="npm install")
    for _ in range(3):
        run.fail("w1", red())
    assert run.park("A").reason == "defect"
