"""A lane at its provider's own dialog. The loop may refuse one, and never approves one."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import lanes, questions, steering, tripwire, wording
from loopdeck.loop.draft import Draft
from loopdeck.loop.effects import Deny
from loopdeck.loop.state import Duty, Lane, Work
from loopdeck.model.states import DIALOG_STATES, State

_SAME_DENIAL = 3


def is_open(lane: Lane) -> bool:
    return lane.duty is Duty.BUSY and lane.seen in DIALOG_STATES and not lane.dismissed


def attend(loop: Draft, work: Work, lane: Lane) -> Work:
    """By day the dialog is in the inbox, like any agent's."""
    overnight = loop.controls.overnight
    if lane.seen is State.QUESTION and (overnight or loop.due(lane.since + loop.policy.slot_wait_s)):
        return _take_over_question(loop, work, lane)
    if overnight and lane.seen is State.PERMISSION:
        return _deny(loop, work, lane)
    if overnight and lane.seen is State.TRUST:
        return steering.lose(loop, work, lane, "it asks whether to trust the folder")
    return work


def _deny(loop: Draft, work: Work, lane: Lane) -> Work:
    refusals = (job.effect for job in loop.jobs.values() if isinstance(job.effect, Deny))
    # A dialog that is redrawn before its refusal has gone through is still one request.
    is_new = not any((each.lane, each.subject) == (lane.name, lane.message) for each in refusals)
    if is_new:
        loop.decide("denial", lane.message, work.id)
    if is_new and not lanes.is_helper(lane):
        work = replace(work, denied=(*work.denied, lane.message))
        if work.denied.count(lane.message) >= _SAME_DENIAL:
            return tripwire.park_for_authority(loop, work)
    lanes.deny(loop, lane, wording.DENIED)
    return work


def _take_over_question(loop: Draft, work: Work, lane: Lane) -> Work:
    """Make it a question of the loop's. An open dialog cannot give up its slot: one key would put it back to work."""
    if lanes.is_helper(lane):
        lanes.deny(loop, lane, wording.DECIDE_ALONE)
        return work
    lanes.assign(loop, replace(lanes.deny(loop, lane, wording.PASSED_ON), mid_turn=True), Duty.RESTING)
    recommendation = ", ".join(option for option in lane.options if "(recommended)" in option.casefold())
    return replace(questions.ask(loop, work, lane.message, recommendation, lane.options), since=lane.since)
