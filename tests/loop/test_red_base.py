import pytest

from loopdeck.landing.values import CheckPurpose
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.cards import cards
from loopdeck.loop.lane_status import work_status
from loopdeck.loop.policy import HOUR
from loopdeck.model.charter import Land
from tests.loop.driver import GATE, Run, red, task

BROKEN = red(GATE, "t::owners")


def stuck_in_proof(*tickets, **policy):
    run = Run(*(tickets or [task("A")]), **policy)
    fail_like_the_base(run, "w1")
    run.reply(do.WatchTarget, ev.TargetAt, "base")
    return run


def fail_like_the_base(run, lane):
    run.claim(lane)
    run.measure(BROKEN, at_base=(BROKEN,))


def gates_at_base(run):
    return [check.commit for check in run.all(do.RunCheck) if check.purpose is CheckPurpose.GATE_AT_BASE]


def test_lanes_on_a_red_base_are_not_blamed_and_give_up_their_slots_and_the_owner_is_told_once():
    run = stuck_in_proof(task("A"), task("B"), task("C"), lanes=1)
    told = run.cards
    fail_like_the_base(run, "w2")
    assert run.lanes() == ["w1 A needs you", "w2 B needs you", "w3 C working"]
    assert (run.all(do.Tell), run.state.works["A"].failures, gates_at_base(run)) == ([], (), ["base", "base"])
    assert run.cards == told and [card.title for card in told] == ["The target branch is red"]
    assert run.decisions("trouble") == ["the gate fails on base, without any lane's work: t::owners"]
    assert "not yours to fix" in work_status(run.state, "w1").why


def test_a_proof_waits_out_further_red_commits_and_goes_on_from_the_one_that_mends_the_base():
    run = stuck_in_proof()
    run.reply(do.WatchTarget, ev.TargetAt, "still red")
    run.measure(at_base=(BROKEN,))
    assert (run.all(do.Rebase), len(run.cards)) == ([], 1)
    run.main = "mended"
    run.reply(do.WatchTarget, ev.TargetAt, "mended")
    run.measure()
    assert ([each.onto for each in run.all(do.Rebase)], run.cards, run.pending(do.WatchTarget)) == (["mended"], [], [])
    run.take("moved", base="mended")
    run.measure()
    assert run.land() == ("A",)
    assert (run.all(do.Tell), run.state.works["A"].repairs) == ([], 0)


def test_a_base_that_was_mended_before_the_proof_is_never_reported():
    run = Run(task("A"))
    fail_like_the_base(run, "w1")
    assert run.cards == []
    run.reply(do.WatchTarget, ev.TargetAt, "mended")
    run.measure()
    assert (len(run.all(do.Rebase)), run.decisions("trouble")) == (1, [])


def test_a_conflict_with_the_mended_base_goes_to_the_lane_and_is_no_failure():
    run = stuck_in_proof()
    run.by_hand = (do.Rebase,)
    run.reply(do.WatchTarget, ev.TargetAt, "mended")
    run.measure()
    run.reply(do.Rebase, ev.Conflicted, ("a.py",))
    run.take("markers", base="mended")
    assert "conflict markers" in run.told("w1")[0] and run.state.works["A"].failures == ()


@pytest.mark.parametrize(
    "own", [red(GATE, "t::owners", "t::new"), red(GATE), red(GATE, "t::owners", excusable=False), red("lint")]
)
def test_a_failure_that_the_red_base_does_not_have_is_the_lanes(own):
    run = Run(task("A"), gate=(GATE, "lint"))
    run.claim("w1")
    run.measure(own, at_base=(BROKEN,))
    assert (run.lanes(), run.cards) == (["w1 A repairing"], [])


def test_failed_tests_are_the_lanes_when_the_base_fails_with_none():
    """As under `pytest && lint`, where the base gets as far as the linter."""
    run = Run(task("A"))
    run.claim("w1")
    run.measure(red(GATE, "t::new"), at_base=(red(GATE),))
    assert (run.lanes(), run.cards) == (["w1 A repairing"], [])


def test_an_amended_gate_is_judged_afresh():
    run = stuck_in_proof()
    run.amend(lane_gate=("quick",))
    run.measure(red("quick"))
    assert (run.lanes(), run.cards) == (["w1 A repairing"], [])


def test_work_on_a_red_staged_commit_is_not_moved_back_behind_it_by_the_merge():
    run = Run(task("A"), task("B"), lanes=1, land=Land.ASK, lane_gate=("quick",))
    run.prove("w1")
    run.gate_batch()
    staged = run.reply(do.StageCommit).commit
    run.end_turn("w2")
    run.take("on staged", base=staged)
    run.measure(red("quick"), at_base=(red("quick"),))
    run.reply(do.WatchTarget, ev.TargetAt, "main")
    run.feed(ev.Answered, next(key for key, card in cards(run.state).items() if card.kind == "merge"), 0, "")
    run.reply(do.MoveTarget)
    run.measure()
    assert (run.phase("A"), run.all(do.Rebase)) == ("landed", [])


@pytest.mark.parametrize("failure", [BROKEN, red("check B")])
def test_a_batch_on_a_red_target_is_not_bisected_and_lands_when_the_target_moves(failure):
    run = Run(task("A"), task("B"))
    run.queue_up("w1", "w2")
    run.compose()
    run.measure(failure, batch=True, at_base=(BROKEN,))
    run.reply(do.WatchTarget, ev.TargetAt, "main")
    run.wait(HOUR)
    assert (len(run.all(do.Compose)), run.all(do.Tell), run.view.waiting_for) == (1, [], "you")
    run.main = "mended"
    run.reply(do.WatchTarget, ev.TargetAt, "mended")
    assert run.land() == ("A", "B")


def test_a_task_that_mends_the_target_lands_although_its_batch_is_red():
    run = Run(task("A"), task("B"))
    run.feed(ev.Pause)
    run.prove("w1")
    run.end_turn("w2")
    run.take("mends", base="main")
    run.measure()
    run.feed(ev.Resume)
    run.compose()
    run.measure(BROKEN, batch=True, at_base=(BROKEN,))
    run.reply(do.WatchTarget, ev.TargetAt, "main")
    assert run.land() == ("B",)
    run.reply(do.WatchTarget, ev.TargetAt, run.main)
    assert run.land() == ("A",)


def test_a_bisection_does_not_gate_again_what_it_has_just_landed():
    run = Run(task("A"), task("B"))
    run.queue_up("w1", "w2")
    run.gate_batch(red())
    run.land()
    run.gate_batch(red())
    assert (gates_at_base(run), run.lanes()) == (["main"], ["w2 B repairing"])


def test_the_owner_can_have_the_gate_run_again():
    run = stuck_in_proof()
    run.answer("The cause lay elsewhere")
    run.measure()
    assert run.land() == ("A",)


def test_a_target_that_stays_red_is_waited_for_overnight_too_and_is_named_in_the_park():
    run = stuck_in_proof(first=[(ev.Overnight,)])
    run.wait(2 * HOUR - 1)
    assert run.view.state == "running"
    run.wait(1)
    (row,) = run.closeout.parked
    assert (row.reason, row.blocker) == ("dependency", "the gate fails on base, without any lane's work: t::owners")
    assert run.closeout.notes[0] == "The loop closed: the gate fails on the target itself."


def test_a_target_that_cannot_be_followed_parks_what_waits_for_it():
    run = stuck_in_proof()
    run.break_down(do.WatchTarget, "The branch main no longer exists.")
    assert "no longer exists" in run.closeout.parked[0].blocker
