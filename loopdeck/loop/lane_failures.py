"""A lane that dies, or whose provider fails it. None of that costs a repair or time on the tripwire."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import blame, error_messages, lanes, phases, review, routes, tripwire, wording
from loopdeck.loop.effects import Rebase, TakeCandidate
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE
from loopdeck.loop.state import Lane, LaneMode, Work
from loopdeck.model.loop import LaneRole, Phase
from loopdeck.model.states import State

FAILED_STATES = (State.EXITED, State.ERROR, State.LIMITED, State.SIGNIN)
_BACKOFF_S = (2.0, 20.0, 120.0)
_OWN_RESUME_S = 5 * MINUTE
_STATE_REPORT_S = 5.0
_UNREACHABLE_LANES = 2
_LOST_WORKTREES = 2


def on_failure(loop: MutableLoop, work: Work, lane: Lane, resets_at: float | None = None) -> Work:
    if lane.seen is State.SIGNIN:
        return on_provider_lost(loop, work, lane, lane.message or "it needs signing in")
    if lane.seen is not State.EXITED and resets_at is None and error_messages.is_out_of_credit(lane.message):
        return on_provider_lost(loop, work, lane, lane.message)
    if lane.seen is State.LIMITED:
        routes.limit_hit(loop, lane.route, lane.message, resets_at, resumes_itself=lane.resumes_itself)
        return _sleep(loop, work, lane)
    if lane.seen is State.ERROR and error_messages.is_refusal(lane.message):
        # What caused it stays in the conversation, so a retry there would fail alike.
        return blame.on_fault(loop, work, lane, lane.message, at_start=False)
    if lane.seen is State.EXITED and lane.launched_at is None and lane.setbacks:
        return blame.on_fault(loop, work, lane, f"it ends at launch with {lane.message}", at_start=True)
    if lane.setbacks < len(_BACKOFF_S):
        retry_after_backoff(loop, lanes.assign(loop, replace(lane, setbacks=lane.setbacks + 1), LaneMode.BACKOFF))
        return work
    if lane.seen is State.EXITED and not lane.turn:
        return blame.on_fault(loop, work, lane, f"its agent keeps dying with {lane.message}", at_start=False)
    if lane.seen is State.EXITED:
        return give_up(loop, work, lane, "its agent keeps dying")
    # The fault may be in the provider or in this conversation, so both are given a rest.
    routes.failing(loop, routes.name_of(loop, lane.route), lane.message)
    return lanes.stop_helper(loop, work) if lanes.is_helper(lane) else phases.hand_off(loop, work)


def on_undelivered(loop: MutableLoop, lane: Lane, reason: str) -> None:
    if lane.mode is LaneMode.BUSY:
        lanes.assign(loop, replace(lane, undelivered=wording.line(reason, 400) or "it was not typed"), LaneMode.BUSY)


def replace_unreachable_lane(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    """Typing again might double the text, or meet it in the box. A new agent gets it with its brief."""
    # By day the message is in the inbox, and the owner may be typing in that very pane.
    if not (loop.controls.overnight or loop.due(lane.since + loop.policy.slot_wait_s)):
        return work
    why = f"a prompt could not be typed to {lane.name}: {lane.undelivered}"
    loop.decide("trouble", why, work.id)
    if lanes.is_helper(lane):
        return give_up(loop, work, lane, why)
    if work.unreachable_lanes >= _UNREACHABLE_LANES:
        return blame.on_fault(loop, replace(work, unreachable_lanes=0), lane, why, at_start=True)
    return phases.hand_off(loop, replace(work, unreachable_lanes=work.unreachable_lanes + 1))


def can_start_over(work: Work) -> bool:
    """The limit is for a lane that deletes its own worktree each time."""
    return work.phase in phases.UNPROVED and work.lost_worktrees < _LOST_WORKTREES


def on_worktree_gone(loop: MutableLoop, work: Work, reason: str) -> Work:
    """Its agent sits in a deleted folder. A new one gets a new worktree, with the last candidate if there is one."""
    loop.decide("trouble", f"{wording.line(reason, 400)} A new lane takes over.", work.id)
    for id, job in list(loop.jobs.items()):
        # These would fail too, and count as further deletions.
        if job.track == work.id and isinstance(job.effect, TakeCandidate | Rebase):
            del loop.jobs[id]
    work = replace(work, lost_worktrees=work.lost_worktrees + 1)
    # An open question stays, and its answer starts the new lane.
    return lanes.stop_worker(loop, work) if work.phase is Phase.ASKING else phases.hand_off(loop, work)


def on_provider_lost(loop: MutableLoop, work: Work, lane: Lane, reason: str) -> Work:
    routes.lost(loop, lane.route.provider, reason)
    return _sleep(loop, work, lane)


def give_up(loop: MutableLoop, work: Work, lane: Lane, why: str) -> Work:
    if lane.role is LaneRole.REVIEWER:
        return review.no_verdict(loop, work)
    if lane.role is LaneRole.SCOUT:
        return tripwire.escalate(loop, work)
    return tripwire.trip(loop, work, why)


def retry_after_backoff(loop: MutableLoop, lane: Lane) -> None:
    if loop.due(retry_at(lane)):
        lanes.tell(loop, lane, wording.INTERRUPTED)


def retry_at(lane: Lane) -> float:
    return lane.since + _BACKOFF_S[lane.setbacks - 1]


def wake_or_move(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    if routes.is_out(loop, lane.route):
        if route := routes.choose(loop, work.role):
            old, new = routes.name_of(loop, lane.route), routes.name_of(loop, route)
            loop.decide("route", f"handed from {old} to {new}", work.id)
            return phases.hand_off(loop, work)
    elif loop.due(_wake_at(lane, routes.out_until(loop, lane.route) or 0.0)):
        lanes.tell(loop, lane, wording.LIMIT_OVER)
    return work


def _wake_at(lane: Lane, reset: float) -> float:
    """After a restart or a suspend it may have died or gone on unseen, and its CLI has only just woken too."""
    if lane.resumes_itself:
        return max(reset, lane.back_at) + _OWN_RESUME_S
    return max(reset, lane.back_at + (0.0 if lane.seen is State.EXITED else _STATE_REPORT_S))


def _sleep(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    if lanes.is_helper(lane):
        # It has nothing to lose, so another starts when a route has room.
        return lanes.stop_helper(loop, work)
    return wake_or_move(loop, work, lanes.assign(loop, lane, LaneMode.ASLEEP))
