"""Starting, prompting and stopping lanes. All that touches a task's worktree goes on that task's track."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop.effects import AnswerStartUp, Deny, RemoveWorkspace, StartLane, StartReviewer, StopLane, Tell
from loopdeck.loop.events import Event, Restarted
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE, Route
from loopdeck.loop.state import Lane, LaneMode, Loop, Work
from loopdeck.model.loop import LaneRole
from loopdeck.model.states import State

_PREFIXES = {LaneRole.REVIEWER: "r", LaneRole.SCOUT: "s"}
_OVERSLEPT_S = 2 * MINUTE
_FAILED_REQUEST_S = 2 * MINUTE
_PROMPTS = (StartLane, StartReviewer, Tell, Deny, AnswerStartUp)


def is_helper(lane: Lane) -> bool:
    return lane.role in _PREFIXES


def register(loop: MutableLoop, work: Work, role: LaneRole, route: Route) -> str:
    name = loop.name(_PREFIXES.get(role, "w"))
    loop.lanes[name] = Lane(name, work.id, role, route, since=loop.now, launched_at=None)
    return name


def launched(loop: MutableLoop, lane: Lane) -> Lane:
    return replace(lane, launched_at=loop.now) if lane.launched_at is None else lane


def worked_s(loop: MutableLoop, lane: Lane) -> float:
    """Only time at work counts: not time at a dialog, at a limit or in the line for a gate."""
    at_work = lane.mode is LaneMode.BUSY and lane.seen is State.WORKING
    return lane.worked_s + (loop.now - lane.since if at_work else 0.0)


def assign(loop: MutableLoop, lane: Lane, mode: LaneMode) -> Lane:
    lane = replace(lane, mode=mode, since=loop.now, worked_s=worked_s(loop, lane))
    loop.lanes[lane.name] = lane
    return lane


def tell(loop: MutableLoop, lane: Lane, text: str) -> None:
    revive = lane.seen is State.EXITED
    lane = replace(lane, told_in=max(lane.begun, lane.turn + lane.mid_turn), late_denials=0)
    assign(loop, replace(lane, seen=State.STARTING, launched_at=None) if revive else lane, LaneMode.BUSY)
    loop.do(Tell(loop.new_id(), lane.name, text, revive), track=lane.task)


def is_being_told(loop: MutableLoop, lane: Lane) -> bool:
    """A message is on its way. One that is replayed may have arrived, and been answered, before the restart."""
    return any(
        isinstance(job.effect, Tell) and job.effect.lane == lane.name and not job.replayed for job in loop.jobs.values()
    )


def deny(loop: MutableLoop, lane: Lane, reason: str) -> Lane:
    # A permission's refusal must not wait behind git or `setup`. A question's comes before the prompt that answers it.
    track = f"deny {lane.name}" if lane.seen is State.PERMISSION else lane.task
    loop.do(Deny(loop.new_id(), lane.name, lane.message, reason), track=track)
    lane = replace(lane, dismissed=True, since=loop.now)
    loop.lanes[lane.name] = lane
    return lane


def stop_worker(loop: MutableLoop, work: Work) -> Work:
    """End the task's agent. Its worktree stays, for the next lane or for the owner."""
    if not work.lane:
        return work
    lane = _stop(loop, work.lane)
    untouched = work.untouched and _has_done_nothing(loop, lane)
    return replace(work, lane="", worked_s=work.worked_s + worked_s(loop, lane), untouched=untouched)


def _has_done_nothing(loop: MutableLoop, lane: Lane) -> bool:
    """A request that fails shows as work for a moment. The time counts too, as not every CLI reports responses."""
    at_work = lane.seen in (State.WORKING, State.PERMISSION, State.QUESTION) or lane.mid_turn
    # While the app was down, one that waits at a limit may have gone on by itself, and has not been seen since.
    unseen = lane.resumes_itself and lane.since <= lane.back_at
    return not (at_work or unseen or lane.turn or lane.responses) and worked_s(loop, lane) < _FAILED_REQUEST_S


def stop_helper(loop: MutableLoop, work: Work) -> Work:
    if not work.helper:
        return work
    _stop(loop, work.helper)
    loop.do(RemoveWorkspace(loop.new_id(), work.helper, work.candidate), track=work.id)
    return replace(work, helper="")


def _stop(loop: MutableLoop, name: str) -> Lane:
    lane = loop.lanes.pop(name)
    for job in list(loop.jobs.values()):
        effect = job.effect
        if isinstance(effect, _PROMPTS) and effect.lane == name and job.started_at is None:
            del loop.jobs[effect.id]
    loop.do(StopLane(loop.new_id(), name), track=lane.task)
    return lane


def was_away(state: Loop, event: Event) -> bool:
    """Since the last step the app was down, or the machine asleep."""
    return isinstance(event, Restarted) or (state.wake_at is not None and event.at > state.wake_at + _OVERSLEPT_S)


def discount_downtime(loop: MutableLoop, gap_s: float) -> None:
    """Charge no lane for time in which the app was down or the machine asleep."""
    for lane in list(loop.lanes.values()):
        loop.lanes[lane.name] = replace(lane, since=lane.since + gap_s, back_at=loop.now)
