"""Repairs and nudges, and the end of them when they lead nowhere."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import findings, lanes, phases, routes, verdicts, wording
from loopdeck.loop.effects import StartLane
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.loop import LaneRole, Park, ParkReason, Phase

MAX_NUDGES = 3
_SAME_FAILURE = 3
_NEW_FAILURES = 2
_FREE_CONFLICTS = 4


def repair(loop: MutableLoop, work: Work, failure: str, prompt: str) -> Work:
    """Send the lane its evidence. `failure` is the same text for the same failure."""
    failure = wording.line(failure)
    failures = (*work.failures, failure)
    work = replace(work, failures=failures, prompt=prompt)
    if failures.count(failure) >= _SAME_FAILURE:
        return trip(loop, work, f"the same failure three times ({failure})")
    # The first failure is what the rounds of repair set out from, so it is not one that they brought.
    if len(set(failures)) > _NEW_FAILURES:
        return trip(loop, work, f"two rounds of repair each brought a new failure (last, {failure})")
    return phases.send_back(loop, replace(work, repairs=work.repairs + 1, nudges=0, denied=()), prompt)


def resolve_conflict(loop: MutableLoop, work: Work, prompt: str) -> Work:
    """Being overtaken is no fault of the lane's, until it never ends."""
    if work.conflicts >= _FREE_CONFLICTS:
        return repair(loop, work, "it conflicts with the target", prompt)
    return phases.send_back(loop, replace(work, conflicts=work.conflicts + 1), prompt)


def nudge(loop: MutableLoop, work: Work, prompt: str, why: str) -> Work:
    if work.nudges >= MAX_NUDGES:
        return trip(loop, work, f"{why}, after {MAX_NUDGES} further prompts")
    work = replace(work, nudges=work.nudges + 1)
    if work.phase is Phase.WORKING:
        lanes.tell(loop, loop.lanes[work.lane], prompt)
        return work
    return phases.send_back(loop, work, prompt)


def trip(loop: MutableLoop, work: Work, why: str) -> Work:
    if work.denied:
        return park_for_authority(loop, work)
    work = replace(lanes.stop_worker(loop, work), tripped_by=why)
    if work.trips:
        return _park(loop, work, "for the second time")
    work = replace(work, trips=1, failures=(), nudges=0, worked_s=0.0)
    if routes.choose(loop, LaneRole.SCOUT):
        return phases.enter(loop, work, Phase.TRIPPED)
    return escalate(loop, work)


def park_for_authority(loop: MutableLoop, work: Work) -> Work:
    blocker = f"it cannot go on without `{wording.line(work.denied[-1])}`, which was denied"
    return phases.park(loop, work, Park(ParkReason.AUTHORITY, blocker, "the owner grants that"))


def advance(loop: MutableLoop, work: Work) -> Work:
    """Ask a scout what to do."""
    if work.helper or loop.controls.paused:
        return work
    if (route := routes.choose(loop, LaneRole.SCOUT)) is None:
        return escalate(loop, work)
    name = lanes.register(loop, work, LaneRole.SCOUT, route)
    at = work.candidate.commit if work.candidate else ""
    loop.do(
        StartLane(loop.new_id(), name, work.id, LaneRole.SCOUT, route, name, at, wording.scout(work)), track=work.id
    )
    return replace(work, helper=name)


def on_proposal(loop: MutableLoop, work: Work, reply: str) -> Work:
    proposal = verdicts.proposal(reply)
    if proposal is None or proposal.outcome == "escalate":
        return escalate(loop, work)
    why = wording.line(proposal.why, 600)
    if proposal.outcome == "park":
        return _park(loop, work, f"and a scout found: {why}")
    if proposal.outcome == "approach":
        loop.decide("tripwire", f"{work.tripped_by}; new approach: {why}", work.id, ratify=True)
        return phases.send_back(loop, work, wording.new_approach(work, proposal.why))
    for part in proposal.tasks:
        findings.file_part(loop, work, part.title, part.description)
    loop.decide("tripwire", f"{work.tripped_by}; split into {len(proposal.tasks)} tasks: {why}", work.id, ratify=True)
    return phases.park(loop, work, Park(ParkReason.DEPENDENCY, "it was split into subtasks", "they have landed"))


def escalate(loop: MutableLoop, work: Work) -> Work:
    if all(route == work.route for route in loop.policy.routes_for(LaneRole.ESCALATION)):
        return _park(loop, work, "with no other route to escalate to")
    loop.decide("tripwire", f"{work.tripped_by}; escalated", work.id)
    return phases.hand_off(loop, replace(work, role=LaneRole.ESCALATION))


def _park(loop: MutableLoop, work: Work, remark: str) -> Work:
    loop.decide("tripwire", f"{work.tripped_by}; parked", work.id)
    blocker = f"{work.tripped_by}; the tripwire fired {remark}"
    return phases.park(loop, work, Park(ParkReason.DEFECT, blocker, "the cause is understood or the task is changed"))
