"""A lane at its provider's own dialog. The loop may refuse one, and never approves one of its own accord."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import lanes, questions, tripwire, wording
from loopdeck.loop.effects import Deny
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Lane, LaneMode, Work
from loopdeck.model.loop import Phase
from loopdeck.model.states import DIALOG_STATES, State

_SAME_DENIAL = 3


def is_open(lane: Lane) -> bool:
    return lane.mode is LaneMode.BUSY and lane.seen in DIALOG_STATES and not lane.dismissed


def attend(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    """By day the dialog is in the inbox, like any agent's. One at start-up waits there overnight too."""
    overnight = loop.controls.overnight
    if lane.seen is State.QUESTION and (overnight or loop.due(lane.since + loop.policy.slot_wait_s)):
        return _take_over_question(loop, work, lane)
    if overnight and lane.seen is State.PERMISSION:
        return _deny(loop, work, lane)
    return work


def deny_late(loop: MutableLoop, work: Work) -> Work:
    """A lane can ask for a permission after its last word too. Its work stands, so the task does not park for that."""
    lane = loop.lanes.get(work.lane)
    asks = lane and lane.seen is State.PERMISSION and lane.mode is not LaneMode.BUSY and not lane.dismissed
    if not (lane and asks and loop.controls.overnight):
        return work
    same_response = _was_denied_in_this_response(lane)
    lane, is_new = _record(loop, lane)
    if is_new and not same_response:
        lane = replace(lane, late_denials=lane.late_denials + 1)
    if lane.late_denials >= _SAME_DENIAL and work.phase is not Phase.WORKING:
        return lanes.stop_worker(loop, work)
    # The turn that the refusal ends is not one in which the owner has answered.
    lanes.deny(loop, replace(lane, mid_turn=True), wording.DENIED)
    return work


def _deny(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    lane, is_new = _record(loop, lane)
    if is_new and not lanes.is_helper(lane):
        work = replace(work, denied=(*work.denied, lane.message))
        if work.denied.count(lane.message) >= _SAME_DENIAL:
            return tripwire.park_for_authority(loop, work)
    lanes.deny(loop, lane, wording.DENIED)
    return work


def _record(loop: MutableLoop, lane: Lane) -> tuple[Lane, bool]:
    """Note the denial, unless the lane asked before it could know of the last one. True if it is a new request."""
    subjects = lane.denied_in[1] if _was_denied_in_this_response(lane) else ()
    refusals = (job.effect for job in loop.jobs.values() if isinstance(job.effect, Deny))
    # A dialog that is redrawn before its refusal has gone through is still one request.
    redrawn = not lane.responses and any((each.lane, each.subject) == (lane.name, lane.message) for each in refusals)
    if redrawn or lane.message in subjects:
        return lane, False
    loop.decide("denial", lane.message, lane.task)
    return replace(lane, denied_in=(lane.responses, (*subjects, lane.message))), True


def _was_denied_in_this_response(lane: Lane) -> bool:
    return 0 < lane.responses == lane.denied_in[0]


def _take_over_question(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    """Make it a question of the loop's. An open dialog cannot give up its slot: one key would put it back to work."""
    if lanes.is_helper(lane):
        lanes.deny(loop, lane, wording.DECIDE_ALONE)
        return work
    lanes.assign(loop, replace(lanes.deny(loop, lane, wording.PASSED_ON), mid_turn=True), LaneMode.RESTING)
    recommendation = ", ".join(option for option in lane.options if "(recommended)" in option.casefold())
    return replace(questions.ask(loop, work, lane.message, recommendation, lane.options), since=lane.since)
