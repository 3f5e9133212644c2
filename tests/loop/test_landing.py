import pytest

from loopdeck.landing.values import Composition, Rejection
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR, MINUTE
from loopdeck.loop.values import Ticket
from loopdeck.model.charter import Land
from loopdeck.model.errors import Refusal
from tests.loop.driver import GATE, PASS, SOUTH, Run, prose, red, task


def test_what_lands_is_what_was_gated_and_only_then_is_it_done():
    run = Run(task("A"), task("B"))
    run.queue_up("w1", "w2")
    assert run.gate_batch() == ("A", "B")
    gate = run.all(do.RunCheck)[-1]
    assert (gate.commands, run.marks("A")) == ((GATE,), ["started"])
    assert run.reply(do.MoveTarget).commit == gate.commit
    assert run.marks("A") == ["started", "done"]
    assert [effect.workspace for effect in run.all(do.RemoveWorkspace)] == ["w1", "w2"]
    assert [(row.task, row.sha) for row in run.closeout.landed] == [("A", "A@1"), ("B", "B@1")]


def test_the_state_lets_go_of_what_was_measured_and_said_once_a_task_has_landed():
    run = Run(prose("A"), task("B"), reviewers=(SOUTH,))
    run.fail("w2", red("check B"))
    run.fail("w1", red())
    run.prove("w1", reply="Mended.")
    run.end_turn("r1", verdict=PASS)
    run.land()
    landed = run.state.works["A"]
    assert (landed.reply, landed.prompt, landed.review, landed.failures) == ("", "", None, ())
    assert [measure.tasks for measure in run.state.check_results.values()] == [("B",)]


def test_a_batch_with_the_very_tree_and_base_that_were_proved_is_not_gated_again():
    run = Run(task("A"))
    run.prove("w1", "tree")
    run.reply(do.Compose, ev.Composed, Composition("base", "commit", "tree", {"A": "commit"}))
    assert run.reply(do.MoveTarget).commit == "commit"


def test_what_lands_is_what_was_gated_when_the_target_moves():
    run = Run(task("A"))
    run.prove("w1")
    run.gate_batch()
    run.reply(do.MoveTarget, ev.TargetMoved)
    run.main = "moved"
    run.compose()
    assert run.pending(do.RunCheck) and not run.pending(do.MoveTarget)


def test_a_red_batch_is_bisected_so_the_innocent_land():
    run = Run(*map(task, "ABCD"), lanes=4)
    run.queue_up("w1", "w2", "w3", "w4")
    assert run.gate_batch(red()) == ("A", "B", "C", "D")
    assert run.land() == ("A", "B")
    assert run.gate_batch(red()) == ("C", "D")
    assert run.gate_batch(red()) == ("C",)
    assert run.land() == ("D",)
    assert run.lanes() == ["w3 C repairing"] and "make test went wrong" in run.told("w3")[0]
    assert [(rebase.task, rebase.onto) for rebase in run.all(do.Rebase)] == [("C", "batch2")]


def test_a_conflict_goes_back_to_its_lane_once_the_other_side_is_in_the_base():
    run = Run(task("A"), task("B"))
    run.queue_up("w1", "w2")
    conflict = Rejection("B", "conflict", "units.py")
    run.compose(conflict)
    assert run.told("w2") == []
    run.measure(batch=True)
    run.main = run.reply(do.MoveTarget).commit
    run.compose(conflict)
    assert [type(effect) for effect in run.effects[-2:]] == [do.Rebase, do.Tell]
    assert run.all(do.Rebase)[0].onto == "batch1" and "units.py" in run.told("w2")[0]


def test_no_work_is_lost_when_the_owners_edits_hold_only_the_tasks_that_collide():
    run = Run(task("A"), task("B"))
    run.queue_up("w1", "w2")
    run.gate_batch()
    run.reply(do.MoveTarget, ev.Collided, ("w1.py",))
    assert run.land() == ("B",)
    assert "uncommitted edits are in the way: w1.py" in run.cards[0].text
    run.wait(MINUTE)
    assert run.land() == ("A",)


def test_no_work_is_lost_when_a_lane_is_closed_while_its_candidate_waits():
    run = Run(task("A"))
    run.prove("w1")
    run.feed(ev.LaneClosed, "w1")
    assert run.land() == ("A",)


def test_parking_calls_off_a_batch_unless_the_target_is_already_moving():
    run = Run(task("A"), task("B"))
    run.queue_up("w1", "w2")
    run.compose()
    run.feed(ev.ParkTask, "A")
    assert run.pending(do.RunCheck) == []
    assert run.gate_batch() == ("B",)
    with pytest.raises(Refusal, match="landing at this moment"):
        run.feed(ev.ParkTask, "B")


def test_evidence_that_comes_later_is_listed_with_the_parks():
    run = Run(task("A", verify_on="2027-01-20"))
    run.prove("w1")
    run.land()
    assert (run.closeout.landed[0].task, run.closeout.parked[0].reason) == ("A", "evidence-later")


def stacked():
    run = Run(task("A"), task("B", hold="needs A", waits_for=("A",)), land=Land.ASK)
    for lane in ("w1", "w2"):
        run.prove(lane)
        run.gate_batch()
        run.reply(do.StageCommit)
    return run


def test_under_ask_batches_stack_and_lanes_build_on_them():
    run = stacked()
    assert (run.all(do.StartLane)[-1].at, run.all(do.MoveTarget), run.marks("A")) == ("batch1", [], ["started"])
    run.wait(12 * HOUR)
    run.answer("Merge")
    move = run.reply(do.MoveTarget)
    assert (move.base, move.commit, run.marks("B")[-1]) == ("main", "batch2", "done")


def test_the_owners_word_survives_a_moved_target_but_the_work_is_gated_again():
    run = stacked()
    run.answer("Merge")
    run.reply(do.MoveTarget, ev.TargetMoved)
    assert (run.land(), run.land()) == (("A",), ("B",))


def test_an_answer_never_merges_more_than_it_showed():
    run = stacked()
    with pytest.raises(Refusal):
        run.feed(ev.Answered, "merge:batch1", 0)


def landed_for_push(*others, **policy):
    run = Run(task("A"), *others, land=Land.PUSH, **policy)
    run.prove("w1")
    run.land()
    return run


def test_what_lands_is_what_was_gated_after_a_push_race():
    run = landed_for_push()
    run.reply(do.Push, ev.PushRefused, "rejected", behind=True)
    assert run.pending(do.Compose)[0].merge_remote
    run.land()
    assert run.reply(do.Push).commit == run.all(do.RunCheck)[-1].commit == "batch2"


def test_a_merge_with_the_remote_that_is_red_is_neither_landed_nor_pushed():
    run = landed_for_push()
    run.reply(do.Push, ev.PushRefused, "rejected", behind=True)
    run.gate_batch(red())
    assert len(run.all(do.MoveTarget)) == len(run.all(do.Push)) == 1
    assert any(note.startswith("Not pushed") and "gate fails" in note for note in run.closeout.notes)


def test_a_refused_push_holds_only_the_push():
    run = landed_for_push(task("B"))
    run.reply(do.Push, ev.PushRefused, "protected branch")
    assert (run.marks("A")[-1], run.view.push_held) == ("done", "protected branch")
    run.prove("w2")
    run.land()
    assert run.reply(do.Push).commit == "batch2"


def test_the_owners_own_commits_are_pushed_only_on_their_word():
    run = landed_for_push(task("B"))
    run.reply(do.Push, ev.PushRefused, "foreign", foreign=("abc",))
    run.prove("w2")
    run.land()
    assert run.pending(do.Push) == []
    run.answer("Push them too")
    assert run.reply(do.Push).approved == ("abc",)


def test_red_ci_makes_a_fix_forward_task_whatever_the_priorities():
    run = landed_for_push(watch_ci=True)
    run.reply(do.Push)
    assert run.view.waiting_for == "CI"
    run.by_hand = (do.AddTask,)
    run.reply(do.WatchCi, ev.CiEnded, False, "lint failed")
    fix = run.pending(do.AddTask)[0].task
    run.board(Ticket("F", fix.title, admitted=False))
    assert "lint failed" in fix.description and run.lanes() == ["w2 F working"]


def _after_a_gate_of(seconds, *tickets):
    run = Run(*tickets, lanes=4)
    run.prove("w1")
    run.compose()
    run.reply(do.RunCheck, ev.Checked)
    run.wait(seconds)
    run.reply(do.RunCheck, ev.Checked)
    run.reply(do.MoveTarget)
    return run


def _prove_one_while_the_next_claims(run):
    run.feed(ev.Pause)
    run.prove("w2")
    run.claim("w3")
    run.feed(ev.Resume)


def test_after_a_slow_gate_a_batch_waits_for_work_that_is_nearly_there():
    run = _after_a_gate_of(360, task("A"), task("B"), task("C"))
    _prove_one_while_the_next_claims(run)
    assert not run.pending(do.Compose)
    run.measure()
    assert run.land() == ("B", "C")


def test_a_batch_waits_for_no_more_than_two_gates_and_not_while_a_lane_could_build_on_it():
    run = _after_a_gate_of(100, task("A"), task("B"), task("C"))
    _prove_one_while_the_next_claims(run)
    run.wait(199)
    assert not run.pending(do.Compose)
    run.wait(1)
    assert list(run.compose().candidates) == ["B"]
    run = _after_a_gate_of(100, task("A"), task("B"), task("C"), task("D", hold="needs B", waits_for=("B",)))
    _prove_one_while_the_next_claims(run)
    assert list(run.compose().candidates) == ["B"]


def test_a_task_that_leaves_the_board_does_not_land_until_it_is_back():
    run = Run(task("A"), task("B"))
    run.queue_up("w1", "w2")
    run.board(task("B"))
    run.compose()
    assert run.land() == ("B",)
    run.wait(3600)
    assert not run.pending(do.Compose) and "no longer on the board" in run.cards[0].text
    run.board(task("A"))
    assert run.land() == ("A",)
