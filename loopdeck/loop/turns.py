"""What lanes do, and what they fail to do in time."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import (
    blame,
    dialogs,
    findings,
    lane_failures,
    lanes,
    phases,
    questions,
    review,
    routes,
    tripwire,
    verdicts,
    wording,
)
from loopdeck.loop.effects import Tell
from loopdeck.loop.events import Asked, DoneClaimed, Found, LaneClosed, LaneEvent, LaneSeen, TurnEnded, Undelivered
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import HOUR, MINUTE
from loopdeck.loop.state import Lane, LaneMode, Work
from loopdeck.model.loop import LaneRole, Park, ParkReason, Phase
from loopdeck.model.states import State

_HEARTBEAT_S = 15 * MINUTE


def on_lane_event(loop: MutableLoop, event: LaneEvent) -> None:
    if (lane := loop.lanes.get(event.lane)) is None:
        return
    work = loop.works[lane.task]
    at_work = work.phase is Phase.WORKING and not lanes.is_helper(lane)
    match event:
        case LaneSeen():
            work = _on_seen(loop, work, lane, event)
        case TurnEnded() if event.turn > lane.turn:
            work = _on_turn_ended(loop, work, lane, event)
        case DoneClaimed() if at_work:
            work = blame.on_served(loop, work, lane)
            lanes.assign(loop, replace(lane, mid_turn=True), LaneMode.RESTING)
            work = _claim(loop, replace(work, reply=wording.clip(event.reply)))
        case DoneClaimed() if not lanes.is_helper(lane):
            _look_again(loop, work)
        case Asked() if at_work:
            lanes.assign(loop, replace(lane, mid_turn=True), LaneMode.RESTING)
            work = questions.ask(loop, work, event.question, event.recommendation, guarded=event.guarded)
        case Found():
            findings.file_finding(loop, work, event.title, event.text)
        case Undelivered():
            lane_failures.on_undelivered(loop, lane, event.reason)
        case LaneClosed():
            work = _on_closed(loop, work, lane)
    loop.save(work)


def _on_seen(loop: MutableLoop, work: Work, lane: Lane, event: LaneSeen) -> Work:
    lane = replace(lane, begun=event.turn, responses=event.responses)
    if (event.state, event.background, event.message) == (lane.seen, lane.background, lane.message):
        # A restart announces every state again. Acting on an old limit would resume the lane twice.
        loop.lanes[lane.name] = replace(lane, resumes_itself=event.resumes_itself)
        return work
    if event.state in (State.WORKING, State.PERMISSION):
        lane = lanes.launched(loop, lane)
    mode = lane.mode
    if event.state is State.WORKING and mode in (LaneMode.ASLEEP, LaneMode.BACKOFF):
        # It has resumed by itself, or the owner has helped it.
        if mode is LaneMode.ASLEEP:
            routes.restore(loop, lane.route)
        mode = LaneMode.BUSY
    lane = loop.lanes[lane.name] = replace(
        lane,
        mode=mode,
        since=loop.now,
        worked_s=lanes.worked_s(loop, lane),
        seen=event.state,
        background=event.background,
        message=event.message,
        options=event.options,
        resumes_itself=event.resumes_itself,
        dismissed=False,
        undelivered="" if event.state is State.WORKING else lane.undelivered,
    )
    if mode is LaneMode.BUSY and lane.seen in lane_failures.FAILED_STATES:
        return lane_failures.on_failure(loop, work, lane, event.resets_at)
    if lane.seen is State.LIMITED and mode is LaneMode.BACKOFF:
        # Its retry would only meet the limit, and it would hold a slot until then.
        return lane_failures.on_failure(loop, work, lane, event.resets_at)
    if lane.seen is State.LIMITED and mode is LaneMode.RESTING and event.resets_at:
        # The turn was not the loop's, but the limit holds for the loop's next prompt too.
        routes.limit_hit(loop, lane.route, lane.message, event.resets_at, resumes_itself=lane.resumes_itself)
    return work


def _on_turn_ended(loop: MutableLoop, work: Work, lane: Lane, event: TurnEnded) -> Work:
    ended = replace(lanes.launched(loop, lane), turn=event.turn, setbacks=0, mid_turn=False, undelivered="")
    work = blame.on_served(loop, work, lane)
    # A turn that began before the message cannot be the answer to a replayed one.
    if lanes.is_being_told(loop, lane) or (event.turn <= lane.told_in and loop.doing(Tell, work.id)):
        loop.lanes[lane.name] = ended
        return work
    lanes.assign(loop, ended, LaneMode.RESTING)
    if lane.role is LaneRole.REVIEWER:
        return review.on_verdict(loop, work, event.verdict)
    if lane.role is LaneRole.SCOUT:
        return tripwire.on_proposal(loop, work, event.reply)

    work = replace(work, reply=wording.clip(event.reply), unreachable_lanes=0)
    answered_in_pane = work.phase is Phase.ASKING and not lane.mid_turn
    if answered_in_pane:
        questions.close(loop, work, "answered in the lane's pane")
    if work.phase is Phase.WORKING or answered_in_pane:
        return questions.ask(loop, work, event.question, event.recommendation) if event.question else _claim(loop, work)
    _look_again(loop, work)
    return work


def _look_again(loop: MutableLoop, work: Work) -> None:
    """The lane has gone on after its claim, and any change voids what has been shown since."""
    if work.phase is Phase.PROVING or work.phase in phases.PROVED:
        phases.take_candidate(loop, work)


def _claim(loop: MutableLoop, work: Work) -> Work:
    phases.take_candidate(loop, work)
    disputed = work.review is not None and verdicts.disputes(work.reply)
    return phases.enter(loop, replace(work, disputed=disputed), Phase.PROVING)


def _on_closed(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    if lanes.is_helper(lane):
        return lane_failures.give_up(loop, work, lane, "it was closed")
    if work.phase is Phase.WORKING:
        return phases.park(loop, work, Park(ParkReason.OWNER, "the owner closed its lane", "the owner retries it"))
    return lanes.stop_worker(loop, work)


def watch(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    """Keep an eye on a lane from which something is expected."""
    if dialogs.is_open(lane):
        return dialogs.attend(loop, work, lane)
    if lane.mode is LaneMode.BUSY and lane.seen is State.WORKING:
        # A tick that comes much too late is how the rules learn that the machine has slept.
        loop.due(loop.now + _HEARTBEAT_S)
        helper = lanes.is_helper(lane)
        limit_s = loop.policy.review_s if helper else loop.policy.tripwire_s
        if loop.due(lane.since + limit_s - lane.worked_s - (0.0 if helper else work.worked_s)):
            return lane_failures.give_up(loop, work, lane, f"it has worked for {limit_s / HOUR:g} hours")
        if not lane.background:
            return work
    if loop.controls.paused:
        return work
    if lane.mode is LaneMode.ASLEEP:
        return lane_failures.wake_or_move(loop, work, lane)
    if lane.mode is LaneMode.BACKOFF:
        lane_failures.retry_after_backoff(loop, lane)
    elif lane.undelivered:
        return lane_failures.replace_unreachable_lane(loop, work, lane)
    elif loop.due(lane.since + (loop.policy.background_s if lane.background else loop.policy.silence_s)):
        return _on_silence(loop, work, lane)
    return work


def _on_silence(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    if lane.seen in lane_failures.FAILED_STATES:
        # The prompt met the same trouble so quickly that no change of state was seen.
        return lane_failures.on_failure(loop, work, lane)
    if lanes.is_helper(lane):
        return lane_failures.give_up(loop, work, lane, "it went silent")
    # If a dialog has outlived its refusal, it is refused again.
    loop.lanes[lane.name] = replace(lane, dismissed=False)
    if lane.background:
        return tripwire.nudge(loop, work, wording.BACKGROUND, "its background work does not end")
    return tripwire.nudge(loop, work, wording.SILENT, "it stays silent")
