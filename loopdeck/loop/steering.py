"""A lane that dies, or whose provider fails it. None of that costs a repair or time on the tripwire."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import lanes, phases, review, routes, tripwire, wording
from loopdeck.loop.draft import Draft
from loopdeck.loop.policy import MINUTE
from loopdeck.loop.state import Duty, Lane, Work
from loopdeck.model.loop import LaneRole, Park, ParkReason, Phase
from loopdeck.model.states import State

SETBACKS = (State.EXITED, State.ERROR, State.LIMITED, State.SIGNIN)
_BACKOFF_S = (2.0, 20.0, 120.0)
_OWN_RESUME_S = 5 * MINUTE
_SIGHTING_S = 5.0
_SHARED_FALSE_STARTS = 6
_DEAF_LANES = 2


def setback(loop: Draft, work: Work, lane: Lane, resets_at: float | None = None) -> Work:
    if lane.seen is State.SIGNIN:
        return lose(loop, work, lane, lane.message or "it needs signing in")
    if lane.seen is not State.EXITED and resets_at is None and routes.is_out_of_credit(lane.message):
        return lose(loop, work, lane, lane.message)
    if lane.seen is State.LIMITED:
        routes.limit_hit(loop, lane.route, lane.message, resets_at, resumes_itself=lane.resumes_itself)
        return _sleep(loop, work, lane)
    if lane.setbacks < len(_BACKOFF_S):
        retry_after_backoff(loop, lanes.assign(loop, replace(lane, setbacks=lane.setbacks + 1), Duty.BACKOFF))
        return work
    if lane.seen is State.EXITED:
        return give_up(loop, work, lane, "its agent keeps dying")
    # The fault may be in the provider or in this conversation, so both are given a rest.
    return _change_route(loop, work, lane, lane.message)


def false_start(loop: Draft, work: Work, lane: Lane, reason: str) -> Work:
    """The lane could not be started. The fault may be its provider's, so each of the role's others gets a try."""
    providers = {route.provider for route in loop.policy.routes_for(lane.role) if routes.has_room(loop, route)}
    if providers - {lane.route.provider} and work.false_starts < len(loop.policy.routes_for(lane.role)) - 1:
        return _change_route(loop, replace(work, false_starts=work.false_starts + 1), lane, reason)
    if lane.role is LaneRole.SCOUT:
        return tripwire.escalate(loop, work)
    if lane.role is LaneRole.REVIEWER:
        loop.decide("trouble", reason, work.id)
        return phases.enter(loop, work, Phase.APPROVAL)
    if loop.unstartable not in ("", work.id) and work.false_starts < _SHARED_FALSE_STARTS:
        # Two tasks in a row share a cause, such as a `setup` with no network, that would park the whole board.
        return _change_route(loop, replace(work, false_starts=work.false_starts + 1), lane, reason)
    loop.unstartable = work.id
    return phases.park(loop, work, Park(ParkReason.DEFECT, reason, "that is put right"))


def on_undelivered(loop: Draft, lane: Lane, reason: str) -> None:
    if lane.duty is Duty.BUSY:
        lanes.assign(loop, replace(lane, undelivered=wording.line(reason, 400) or "it was not typed"), Duty.BUSY)


def replace_deaf_lane(loop: Draft, work: Work, lane: Lane) -> Work:
    """Typing again might double the text, or meet it in the box. A new agent gets it with its brief."""
    # By day the message is in the inbox, and the owner may be typing in that very pane.
    if not (loop.controls.overnight or loop.due(lane.since + loop.policy.slot_wait_s)):
        return work
    why = f"a prompt could not be typed to {lane.name}: {lane.undelivered}"
    loop.decide("trouble", why, work.id)
    if lanes.is_helper(lane):
        return give_up(loop, work, lane, why)
    if work.deaf_lanes >= _DEAF_LANES:
        return false_start(loop, work, lane, why)
    return phases.hand_off(loop, replace(work, deaf_lanes=work.deaf_lanes + 1))


def lose(loop: Draft, work: Work, lane: Lane, reason: str) -> Work:
    routes.lost(loop, lane.route.provider, reason)
    return _sleep(loop, work, lane)


def give_up(loop: Draft, work: Work, lane: Lane, why: str) -> Work:
    if lane.role is LaneRole.REVIEWER:
        return review.no_verdict(loop, work)
    if lane.role is LaneRole.SCOUT:
        return tripwire.escalate(loop, work)
    return tripwire.trip(loop, work, why)


def retry_after_backoff(loop: Draft, lane: Lane) -> None:
    if loop.due(retry_at(lane)):
        lanes.tell(loop, lane, wording.INTERRUPTED)


def retry_at(lane: Lane) -> float:
    return lane.since + _BACKOFF_S[lane.setbacks - 1]


def wake_or_move(loop: Draft, work: Work, lane: Lane) -> Work:
    provider = lane.route.provider
    if routes.is_out(loop, provider):
        if route := routes.choose(loop, work.role):
            loop.decide("route", f"handed from {provider} to {route.provider}", work.id)
            return phases.hand_off(loop, work)
    elif loop.due(_wake_at(lane, loop.outages[provider].until or 0.0)):
        lanes.tell(loop, lane, wording.LIMIT_OVER)
    return work


def _wake_at(lane: Lane, reset: float) -> float:
    """After a restart or a suspend it may have died or gone on unseen, and its CLI has only just woken too."""
    if lane.resumes_itself:
        return max(reset, lane.back_at) + _OWN_RESUME_S
    return max(reset, lane.back_at + (0.0 if lane.seen is State.EXITED else _SIGHTING_S))


def _change_route(loop: Draft, work: Work, lane: Lane, reason: str) -> Work:
    routes.failing(loop, lane.route.provider, reason)
    return lanes.stop_helper(loop, work) if lanes.is_helper(lane) else phases.hand_off(loop, work)


def _sleep(loop: Draft, work: Work, lane: Lane) -> Work:
    if lanes.is_helper(lane):
        # It has nothing to lose, so another starts when a route has room.
        return lanes.stop_helper(loop, work)
    return wake_or_move(loop, work, lanes.assign(loop, lane, Duty.ASLEEP))
