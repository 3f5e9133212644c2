import pytest

from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.model.charter import Land
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Phase
from tests.loop.driver import Run, task


def test_a_comment_calls_a_candidate_back_out_of_its_batch_and_the_others_land():
    run = Run(task("A"), task("B"), lanes=2)
    run.queue_up("w1", "w2")
    run.compose()
    run.feed(ev.Commented, "A", "On a.py:3: Name this")
    assert "On a.py:3: Name this" in run.told("w1")[0]
    assert run.lanes()[0] == "w1 A repairing"
    assert run.land() == ("B",)
    run.prove("w1")
    assert run.land() == ("A",)


def test_comments_on_a_lane_at_work_come_together_before_anything_is_proved():
    run = Run(task("A"))
    for text in ("first", "second"):
        run.feed(ev.Commented, "A", text)
    run.claim("w1")
    (told,) = run.told("w1")
    assert "first\n\nsecond" in told and not run.all(do.RunCheck)
    run.prove("w1")
    assert run.land() == ("A",) and len(run.told("w1")) == 1


def test_comments_never_fire_the_tripwire():
    run = Run(task("A"))
    for _ in range(5):
        run.feed(ev.Commented, "A", "Again")
        run.claim("w1")
    assert run.phase("A") is Phase.WORKING and len(run.told("w1")) == 5


def test_a_comment_takes_staged_work_off_the_merge_card():
    run = Run(task("A"), land=Land.ASK)
    run.prove("w1")
    run.gate_batch()
    run.reply(do.StageCommit)
    assert run.cards
    run.feed(ev.Commented, "A", "Not so")
    assert not run.cards and "Not so" in run.told("w1")[0]


def test_a_comment_starts_a_parked_task_again():
    run = Run(task("A"), task("B"), lanes=2)
    run.feed(ev.ParkTask, "A")
    run.feed(ev.Commented, "A", "Try it so")
    assert "Try it so" in run.all(do.StartLane)[-1].note


def test_a_comment_that_cannot_be_followed_is_refused():
    run = Run(task("A"), task("B"), lanes=1, land=Land.LOCAL)
    with pytest.raises(Refusal, match="has not started B"):
        run.feed(ev.Commented, "B", "Early")
    run.prove("w1")
    run.gate_batch()
    with pytest.raises(Refusal, match="landing at this moment"):
        run.feed(ev.Commented, "A", "Late")
    run.reply(do.MoveTarget)
    with pytest.raises(Refusal, match="has landed"):
        run.feed(ev.Commented, "A", "Later")
