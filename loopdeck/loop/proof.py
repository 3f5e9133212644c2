"""From a lane's claim to a proved candidate: its check is green, and so is the gate."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import checks, landing, phases, tripwire, wording
from loopdeck.loop.draft import Draft
from loopdeck.loop.effects import TakeCandidate
from loopdeck.loop.state import Work
from loopdeck.loop.values import Candidate, Purpose
from loopdeck.model.loop import Park, ParkReason, Phase


def on_candidate(loop: Draft, work: Work, candidate: Candidate) -> Work:
    if work.phase in (Phase.STAGED, Phase.LANDED) or landing.is_in_batch(loop, work):
        # What is composed lands as it was proved. The later change is kept when the worktree is removed.
        return work
    if work.phase in phases.PROVED:
        if work.candidate and work.candidate.tree == candidate.tree:
            return work
        work = phases.enter(loop, work, Phase.PROVING)
    return replace(work, candidate=candidate, merge_approved=False)


def advance(loop: Draft, work: Work) -> Work:
    if work.comments:
        return phases.call_back(loop, work)
    if work.candidate is None or loop.doing(TakeCandidate, work.id):
        return work
    check = (work.ticket.check,) if work.ticket.check else ()
    if not work.candidate.paths:
        if (base := checks.of_work(loop, work, Purpose.CHECK_AT_BASE, check)) is None:
            return work
        return tripwire.nudge(loop, work, wording.unchanged(work, base.reds), "it changed nothing")

    policy = loop.policy
    gate = (Purpose.LANE_GATE, policy.lane_gate) if policy.lane_gate else (Purpose.GATE, policy.gate)
    for what, (purpose, commands) in (("the task's check", (Purpose.CHECK, check)), ("the gate", gate)):
        if (measure := checks.of_work(loop, work, purpose, commands)) is None:
            return work
        if measure.error:
            return phases.park(loop, work, Park(ParkReason.DEFECT, measure.error, "it can be run"))
        if measure.reds:
            failure = f"{what} fails: {checks.names(measure.reds)}"
            return tripwire.repair(loop, work, failure, wording.failed(work, what, measure.reds))

    # A check that was green before the work says nothing about the work, and a reviewer has to.
    if (base := checks.of_work(loop, work, Purpose.CHECK_AT_BASE, check)) is None:
        return work
    shown = any(red.excusable for red in base.reds)
    return phases.enter(loop, replace(work, shown_by_check=shown, denied=(), nudges=0), Phase.REVIEW)
