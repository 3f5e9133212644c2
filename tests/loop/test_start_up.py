"""A dialog before a lane's first turn."""

from dataclasses import replace

import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR
from loopdeck.loop.start_up import PATIENCE_S, SETTLE_S
from loopdeck.model.reading import Option, Role
from loopdeck.model.start_up import StartUpDialog
from loopdeck.model.states import State
from tests.loop.driver import NORTH, PASS, SOUTH, Run, prose, task

YES_NO = (Option("Yes", Role.YES), Option("No, exit", Role.NO))
FOLDER = StartUpDialog("Trust this folder?", "<worktree>", YES_NO)
IMPORTS = StartUpDialog("Allow imports?", "~/notes.md", YES_NO)
NIGHT = [(ev.Overnight,)]


def shows(run, name, dialog=FOLDER):
    run.seen(name, State.TRUST, message=dialog.text, start_up=dialog)


def at_the_card(*tickets, dialog=FOLDER, **options):
    run = Run(*(tickets or (task("A"), task("B"))), **{"first": NIGHT, **options})
    for lane in list(run.state.lanes):
        shows(run, lane, dialog)
    shows(run, "t1", dialog)
    return run


def gets_through(run, trial="t1"):
    run.seen(trial, State.IDLE)
    run.wait(SETTLE_S)


def pressed(run):
    return [(effect.lane, effect.option) for effect in run.all(do.AnswerStartUp)]


def cards(run):
    return [(card.kind, card.agent, card.title) for card in run.cards]


@pytest.mark.parametrize("first", [NIGHT, []])
def test_it_is_one_card_and_one_yes_releases_every_lane(first):
    run = at_the_card(first=first)
    run.wait(HOUR)
    assert cards(run) == [("trust", "t1", FOLDER.title)]
    assert (run.lanes(), run.view.parked, run.view.state, pressed(run)) == ([], (), "running", [])

    run.answer("Yes")
    assert (pressed(run), run.cards, run.lanes()) == ([("t1", 0)], [], [])
    gets_through(run)
    assert run.lanes() == ["w3 A working", "w4 B working"]
    assert [effect.note for effect in run.all(do.StartLane)] == [""] * 4
    assert [effect.workspace for effect in run.all(do.RemoveWorkspace)] == ["w1", "w2", "t1"]


def test_other_providers_work_meanwhile():
    run = at_the_card(workers=(NORTH, SOUTH))
    assert [lane.provider for lane in run.view.lanes] == ["south", "south"] and len(run.cards) == 1


def test_the_loop_does_not_wait_for_an_answer_that_no_task_needs():
    run = at_the_card(task("A"), workers=(NORTH, SOUTH))
    run.prove("w2")
    run.land()
    assert [row.task for row in run.closeout.landed] == ["A"]
    assert "t1" in [effect.lane for effect in run.all(do.StopLane)]


def test_dialogs_that_follow_each_other_are_asked_in_turn():
    run = at_the_card()
    run.answer("Yes")
    run.seen("t1", State.IDLE)
    run.wait(SETTLE_S / 2)
    shows(run, "t1", IMPORTS)
    run.wait(HOUR)
    assert cards(run) == [("trust", "t1", IMPORTS.title)] and not run.lanes()


def test_no_wrong_key_a_lane_gets_the_owners_answer_to_the_same_words_only():
    run = at_the_card()
    run.answer("Yes")
    gets_through(run)
    shows(run, "w3", replace(FOLDER, title="Trust this\nfolder?"))
    assert (pressed(run), run.cards) == ([("t1", 0), ("w3", 0)], [])
    shows(run, "w4", other := replace(FOLDER, text="/elsewhere"))
    shows(run, "t2", other)
    assert len(pressed(run)) == 2 and cards(run) == [("trust", "t2", FOLDER.title)]


def test_no_wrong_key_the_answer_is_found_by_its_label():
    run = Run(task("A"), task("B"), first=NIGHT)
    run.state = replace(run.state, answers=(FOLDER.answer("north", 0),))
    shows(run, "w1", replace(FOLDER, options=(Option("No, quit", Role.NO), YES_NO[0])))
    shows(run, "w2", replace(FOLDER, options=(Option("Yes, always", Role.LASTING), YES_NO[1])))
    assert pressed(run) == [("w1", 1)]


def test_no_wrong_key_an_answer_is_not_given_to_another_provider():
    run = Run(task("A"), first=NIGHT)
    run.state = replace(run.state, answers=(FOLDER.answer("south", 0),))
    shows(run, "w1")
    assert pressed(run) == []


def test_no_wrong_key_a_grant_of_something_unnamed_is_not_repeated():
    run = at_the_card(dialog=(hooks := replace(FOLDER, once=(0,))))
    run.answer("Yes")
    gets_through(run)
    shows(run, "w3", hooks)
    assert pressed(run) == [("t1", 0)] and cards(run) == [("trust", "w3", FOLDER.title)]


def test_an_answer_that_has_no_effect_is_asked_for_again():
    run = at_the_card()
    run.answer("Yes")
    run.wait(HOUR)
    assert len(pressed(run)) == 1 and cards(run) == [("trust", "t1", FOLDER.title)]


def test_an_answer_that_ends_the_cli_is_not_given_again():
    run = Run(task("A"), first=NIGHT)
    run.state = replace(run.state, answers=(FOLDER.answer("north", 0),))
    shows(run, "w1")
    run.seen("w1", State.STARTING)
    run.seen("w1", State.EXITED)
    assert pressed(run) == [("w1", 0)] and not run.state.answers


def test_a_no_leaves_the_provider_out_and_presses_no_key():
    run = at_the_card(first=[])
    run.answer("No")
    assert (pressed(run), run.view.parked, cards(run)) == ([], (), [("escalation", "", "north is left out")])
    run.answer("Ask")
    assert len(run.lanes()) == 2


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        (lambda run: run.answer("No"), "you said no"),
        (lambda run: run.seen("t1", State.EXITED), "it ended at its question"),
        (lambda run: run.wait(25 * HOUR), "nobody answered"),
        (lambda run: run.feed(ev.EmergencyStop), "nobody answered"),
    ],
)
def test_if_the_loop_closes_first_the_tasks_are_to_do_and_the_closeout_leads_with_why(ending, why):
    run = at_the_card()
    run.wait(12 * HOUR)
    ending(run)
    assert (run.closeout.parked, run.marks("A")[-1], run.marks("B")[-1]) == ((), "todo", "todo")
    assert why in run.closeout.undone[0] and FOLDER.title in run.closeout.undone[0]


def at_the_reviewers_card():
    run = Run(prose("A"), reviewers=(SOUTH,), first=NIGHT)
    run.prove("w1")
    shows(run, "r1")
    shows(run, "t1")
    run.wait(8 * HOUR)
    assert cards(run) == [("trust", "t1", FOLDER.title)] and not run.view.parked
    return run


def test_a_review_waits_for_the_same_card():
    run = at_the_reviewers_card()
    run.answer("Yes")
    gets_through(run)
    run.end_turn("r2", verdict=PASS)
    assert run.land() == ("A",)


def test_work_that_could_not_be_reviewed_is_to_do_and_keeps_its_worktree():
    run = at_the_reviewers_card()
    run.answer("No")
    assert (run.closeout.parked, run.marks("A")[-1]) == ((), "todo")
    assert "w1" in run.all(do.MarkTask)[-1].note and "w1" not in [e.workspace for e in run.all(do.RemoveWorkspace)]


def test_what_only_lanes_are_asked_is_one_card_of_a_lanes_own():
    run = Run(task("A"), task("B"), task("C"), lanes=2, first=NIGHT)
    shows(run, "w1")
    shows(run, "w2")
    gets_through(run)
    shows(run, "w3")
    shows(run, "w4")
    run.wait(HOUR)
    assert cards(run) == [("trust", "w3", FOLDER.title)] and run.lanes() == ["w3 A needs you"]
    run.answer("Yes")
    run.seen("w3", State.WORKING)
    shows(run, "w5")
    assert pressed(run) == [("w3", 0), ("w5", 0)] and len(run.all(do.StartTrial)) == 1


def test_a_trial_that_shows_nothing_holds_its_provider_only_for_a_while():
    run = Run(task("A"), first=NIGHT)
    shows(run, "w1")
    run.wait(PATIENCE_S)
    assert run.lanes() == ["w2 A working"]


def test_the_card_survives_a_restart_and_a_reboot():
    run = at_the_card()
    run.feed(ev.Restarted)
    run.seen("t1", State.STARTING)
    shows(run, "t1")
    assert cards(run) == [("trust", "t1", FOLDER.title)]
    run.feed(ev.Restarted)
    run.seen("t1", State.EXITED)
    shows(run, "t2")
    assert cards(run) == [("trust", "t2", FOLDER.title)]
