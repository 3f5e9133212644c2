from dataclasses import replace

import pytest

from loopdeck.landing import batches, gates, queue
from loopdeck.landing.effects import RunCheck
from loopdeck.landing.proposals import DoneMark
from loopdeck.landing.state import CheckResult
from loopdeck.landing.submission import EntryStaged
from loopdeck.loop import (
    admission,
    blame,
    closing,
    conflicts,
    dialogs,
    dispatch,
    edits,
    error_messages,
    jobs,
    landing,
    lane_failures,
    phases,
    review,
    routes,
    start_up,
)
from loopdeck.loop.goal import merging
from loopdeck.model.loop import Park, ParkReason
from tests.loop.simulation.agents import FIVE_HOURS
from tests.loop.simulation.clock import START
from tests.loop.simulation.world import Night, simulate


@pytest.mark.parametrize("first", range(0, 1000, 100))
def test_every_invariant_holds_in_a_hundred_seeded_runs(first):
    for seed in range(first, first + 100):
        simulate(seed)


@pytest.mark.parametrize("seed", range(5))
def test_a_night_on_two_providers_leaves_no_lane_idle_while_a_route_has_room(seed):
    night = Night(seed).run()
    assert night.clock.now > START + FIVE_HOURS
    assert {work.route.provider for work in night.state.works.values()} == {"north", "south"}
    assert len(night.state.works) > 30


@pytest.mark.parametrize("seed", [14108, 23484])
def test_no_work_is_lost_when_a_lane_went_on_after_a_limit_while_the_app_was_down(seed):
    simulate(seed)


def test_a_comment_does_not_hold_a_new_task_that_took_over_the_id_unseen():
    simulate(70706)


def test_refused_tasks_that_limits_move_between_two_routes_park_in_the_end():
    blockers = [work.park.blocker for work in simulate(75172).state.works.values() if work.park]
    assert any("failed twice on" in each and " and " in each.partition(":")[0] for each in blockers), blockers


def test_a_seed_replays_exactly():
    assert simulate(7).state == simulate(7).state


def _park_at_once(loop, work, lane, reason, **_):
    return phases.park(loop, work, Park(ParkReason.DEFECT, reason, "never"))


def _mark_done_when_staged(loop, work, news, follow=landing._follow):
    if isinstance(news, EntryStaged):
        done = DoneMark((), work.ticket.origin, work.ticket.revision)
        landing.finish(loop, replace(work, lane="", workspace=""), news.commit, "", done)
    return follow(loop, work, news)


def _back_off_with_no_timer(loop, *args, setback=lane_failures.on_failure):
    wake_at, work = loop.wake_at, setback(loop, *args)
    loop.wake_at = wake_at
    return work


def _keep_what_is_stacked(by, count):
    batches._set(by, by.landing.in_flight[:count] + by.landing.in_flight[count + 1 :])


def _run_every_red_again(by, batch, purpose, commands, of_batch=gates.of_batch):
    known = of_batch(by, batch, purpose, commands)
    if known and not known.final:
        tree, commit = batch.composition.tree, batch.composition.commit
        check = RunCheck("", purpose, commands, commit, gates.key(purpose, commands, tree), batch.tasks)
        return gates.result_of(by, check, gates.FIRST)
    return known


FIRST_CAUGHT_AT = {"_sleepers": 75, "_passes": 154, "carry_over": 355, "waits_for": 349, "make_way": 142}
"""The seed to begin with, where few catch the broken rule. One that is out of date only costs time."""


@pytest.mark.parametrize(
    ("module", "rule", "broken", "complaint"),
    [
        (gates, "of_batch", lambda *_: CheckResult(), "an ungated tree lands|lands with its check red"),
        (batches, "_keep", _keep_what_is_stacked, "a stack is broken|out of turn|was withdrawn|the target loses|races"),
        (gates, "of_batch", _run_every_red_again, "gates a tree again"),
        (dispatch, "free_slots", lambda _: 1, "over the cap"),
        (dispatch, "_sleepers", lambda _: [], "a lane idles"),
        (routes, "has_room", lambda loop, route: (routes.room_at(loop, route) or 0) <= loop.now, "idles|hangs|never"),
        (jobs, "replay", lambda _: [], "the run hangs|never closes"),
        (review, "_passes", lambda _: True, "past a failed review|without the review|nobody judged"),
        (landing, "_follow", _mark_done_when_staged, "Done and has not landed"),
        (phases, "call_back", lambda _, work: replace(work, comments=()), "lands past a comment"),
        (lane_failures, "on_failure", _back_off_with_no_timer, "nothing wakes"),
        (gates, "explains", lambda *_: False, "a lane is blamed for main"),
        (review, "carry_over", lambda work: work, "reviewed twice"),
        (conflicts, "ahead_of", lambda *_: "", "races"),
        (blame, "on_fault", _park_at_once, "a task pays for"),
        (dialogs, "deny_late", lambda _, work: work, "a dialog stays open"),
        (dialogs, "_was_denied_in_this_response", lambda _: False, "parallel calls"),
        (error_messages, "is_limit_of_a_model", lambda _: False, "a lane idles"),
        (start_up, "given_option", lambda *_: 0, "not the owner's"),
        (start_up, "_is_first", lambda *_: True, "two trust cards|agents outlive"),
        (queue, "has_turn", lambda *_: True, "two batches race"),
        (queue, "free_slots", lambda *_: 1, "too many gates"),
        (merging, "on_gate", lambda _, goal, gate: replace(goal, gate=gate), "an ungated tree lands"),
        (edits, "recall", lambda _, work: work, "a text that no lane saw|before its dependency"),
        (edits, "waits_for", lambda *_: [], "before its dependency"),
        (edits, "make_way", lambda _: None, "the closeout and the target disagree|on the board"),
        (admission, "hold", lambda *_: None, "before the owner has decided"),
        (admission, "_note", lambda *_: None, "the closeout does not name"),
        (lane_failures, "can_start_over", lambda _: False, "a task pays for its worktree"),
        (closing, "is_moving", lambda _: True, "the run hangs"),
    ],
)
def test_the_simulation_catches_a_broken_rule_and_names_the_seed(monkeypatch, module, rule, broken, complaint):
    monkeypatch.setattr(module, rule, broken)
    first = FIRST_CAUGHT_AT.get(rule, 0)
    with pytest.raises(AssertionError, match=complaint) as caught:
        for seed in (*range(first, 1000), *range(first)):
            simulate(seed)
    assert f"--seed {seed}" in caught.value.__notes__[0]
