"""From a lane's claim to a proved candidate: its check is green, and so is the gate, unless its batch runs that."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import batches, gates
from loopdeck.landing.state import CheckResult
from loopdeck.landing.values import Candidate, CheckPurpose, RedBase, RedCommand
from loopdeck.loop import admission, checks, phases, red_base, review, shared_gate, tripwire, wording
from loopdeck.loop.effects import TakeCandidate
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.loop import Park, ParkReason, Phase


def on_candidate(loop: MutableLoop, work: Work, candidate: Candidate) -> Work:
    if work.phase in (Phase.STAGED, Phase.LANDED) or batches.is_in_batch(loop, work.id):
        # What is composed lands as it was proved. The later change is kept when the worktree is removed.
        return work
    if work.phase in phases.PROVED:
        if admission.is_same(work.candidate, candidate):
            return work
        work = phases.enter(loop, work, Phase.PROVING)
    if work.candidate and work.candidate.tree != candidate.tree:
        work = replace(work, red_base=None)
    return review.carry_over(replace(work, candidate=candidate, merge_approved=False))


def advance(loop: MutableLoop, work: Work) -> Work:
    if work.comments:
        return phases.call_back(loop, work)
    if work.candidate is None or loop.doing(TakeCandidate, work.id):
        return work
    if held := admission.hold(loop, work):
        return held
    check = (work.ticket.check,) if work.ticket.check else ()
    if not work.candidate.paths:
        if (base := checks.of_work(loop, work, CheckPurpose.CHECK_AT_BASE, check)) is None:
            return work
        return tripwire.nudge(loop, work, wording.unchanged(work, base.reds), "it changed nothing")

    policy = loop.policy
    gate = (CheckPurpose.LANE_GATE, policy.lane_gate) if policy.lane_gate else (CheckPurpose.GATE, policy.gate)
    built_on = work.candidate.base
    if work.shares_gate != shared_gate.is_enough(loop, work):
        work = replace(work, shares_gate=not work.shares_gate)
    runs = [(CheckPurpose.CHECK, check)] if work.shares_gate else [(CheckPurpose.CHECK, check), gate]
    for purpose, commands in runs:
        if (measure := checks.of_work(loop, work, purpose, commands)) is None:
            review.prepare(loop, work)
            return _free_slot(loop, work)
        if measure.error:
            return _unmeasured(loop, work, measure.error)
        # If it is `setup` that failed, the fault may be the machine's, which the base will show.
        if purpose is CheckPurpose.CHECK and any(red.command in check for red in measure.reds):
            return _repair(loop, work, "the task's check", measure.reds)
        if measure.reds:
            loop.green_in_a_row = 0
            return _on_red_gate(loop, work, gate[1], built_on, measure)

    # A check that was green before the work says nothing about the work, and a reviewer has to.
    if (base := checks.of_work(loop, work, CheckPurpose.CHECK_AT_BASE, check)) is None:
        return work
    if not (work.shares_gate or work.repairs):
        loop.green_in_a_row += 1
    shown = any(red.excusable for red in base.reds)
    return phases.enter(loop, replace(work, shown_by_check=shown, denied=(), nudges=0), Phase.REVIEW)


def _free_slot(loop: MutableLoop, work: Work) -> Work:
    """No lane stands idle through a slow gate, unless the lanes are a whole round ahead of the gates already."""
    if not (work.has_slot and checks.gate_is_slow(loop)):
        return work
    ahead = sum(each.phase is Phase.PROVING and not each.has_slot for each in loop.works.values())
    return replace(work, has_slot=False) if ahead < loop.policy.lanes else work


def _on_red_gate(loop: MutableLoop, work: Work, commands: tuple[str, ...], commit: str, red: CheckResult) -> Work:
    if not work.red_base:
        if (base := checks.of_base(loop, commands, commit, work, red)) is None:
            return work
        if base.error:
            return _unmeasured(loop, work, base.error)
        if not gates.explains(base, red.reds):
            return _repair(loop, work, "the gate", red.reds)
        work = red_base.hold(loop, work, RedBase(commit, base.reds))
    return red_base.move_off(loop, work, commands, red)


def _unmeasured(loop: MutableLoop, work: Work, error: str) -> Work:
    return phases.park(loop, work, Park(ParkReason.DEFECT, error, "it can be run"))


def _repair(loop: MutableLoop, work: Work, what: str, reds: tuple[RedCommand, ...]) -> Work:
    return tripwire.repair(loop, work, f"{what} fails: {gates.names(reds)}", wording.failed(work, what, reds))
