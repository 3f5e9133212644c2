"""A goal's side of the landing queue: on the owner's Merge it submits its work, with its criteria as checks."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import answers, batches
from loopdeck.landing import submission as submitted
from loopdeck.landing.effects import LandingEffect
from loopdeck.loop import events as ev
from loopdeck.loop import phases
from loopdeck.loop.effects import Rebase, TakeCandidate
from loopdeck.loop.goal import halts, wording
from loopdeck.loop.goal.state import Goal, Halt, Obstacle
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.loop.wording import clip, evidence, refused_commit
from loopdeck.model.charter import Land
from loopdeck.model.goal import GoalStage
from loopdeck.model.loop import Phase
from loopdeck.model.merge import KnownGate


def begin(loop: MutableLoop, goal: Goal, work: Work) -> Goal:
    # The worktree may have been edited since the diff was shown. If so it is checked and shown again.
    phases.take_candidate(loop, work)
    loop.save(phases.enter(loop, work, Phase.LANDING))
    return replace(goal, halt=None, held=False)


def on_gate(loop: MutableLoop, goal: Goal, gate: KnownGate) -> Goal:
    if batches.cannot_be_withdrawn(loop, goal.name):
        return goal
    if (work := _landing(loop, goal)) and goal.gate not in (None, gate):
        # The owner's word was for the commands on the card.
        loop.save(phases.enter(loop, work, halts.WITH_OWNER))
    loop.policy = replace(loop.policy, gate=gate.commands, red_at_base=gate.red_at_base)
    return replace(goal, gate=gate)


def advance(loop: MutableLoop, goal: Goal) -> Goal:
    if (work := _landing(loop, goal)) and goal.gate is None and not loop.doing(TakeCandidate):
        # The gate is read along with a candidate.
        phases.take_candidate(loop, work)
    goal = _hear(loop, goal, batches.advance(loop, _submission(loop, goal)))
    batches.start(loop, _submission(loop, goal))
    return goal


def on_answer(loop: MutableLoop, goal: Goal, effect: LandingEffect, event: ev.Result) -> Goal:
    work = _landing(loop, goal)
    if isinstance(event, ev.Composed) and not event.rejected and work and work.candidate and goal.commands:
        merged, own = event.composition, work.candidate
        if (merged.tree, merged.base) != (own.tree, own.base):
            goal = replace(goal, counts=replace(goal.counts, checks=goal.counts.checks + 1))
    return _hear(loop, goal, answers.on_answer(loop, _submission(loop, goal), effect, event))


def hold(loop: MutableLoop, goal: Goal, work: Work, reason: str) -> Goal:
    return halts.escalate(loop, goal, work, Halt(Obstacle.BLOCKED, clip(reason)))


def _landing(loop: MutableLoop, goal: Goal) -> Work | None:
    work = loop.works.get(goal.name)
    return work if work and work.phase is Phase.LANDING and not goal.end else None


def _submission(loop: MutableLoop, goal: Goal) -> submitted.Submission:
    if (work := _landing(loop, goal)) is None or loop.policy.land is Land.PR:
        return submitted.Submission({})
    assert work.candidate is not None
    ready = goal.gate is not None and not loop.doing(TakeCandidate)
    return submitted.Submission({work.id: submitted.LandingEntry(work.id, work.candidate, goal.commands, ready)})


def _hear(loop: MutableLoop, goal: Goal, news: list[submitted.LandingNews]) -> Goal:
    target = goal.place.target
    match news, _landing(loop, goal):
        case [submitted.EntryLanded()], _:
            return halts.end(loop, goal, GoalStage.MERGED)
        case [submitted.EntryRefused(detail=detail)], Work() as work:
            return halts.go_on(loop, goal, work, refused_commit(work, detail))
        case [submitted.EntryConflicts(base=base, detail=paths)], Work() as work:
            reason = f"It conflicts with {target} in: {clip(paths)}"
            return halts.escalate(loop, goal, work, Halt(Obstacle.CONFLICT, reason, base))
        case [submitted.EntryFails(base=base, reds=reds)], Work() as work:
            if reds[0].command in goal.commands:
                reason = f"The work passes by itself, but not as merged into {target}:"
            else:
                reason = f"Its criteria are met, but as merged into {target} it fails the repository's tests:"
            return halts.escalate(loop, goal, work, Halt(Obstacle.CONFLICT, f"{reason}\n\n{evidence(reds)}", base))
        case [submitted.EntryHeld() as held], Work() as work:
            return hold(loop, goal, work, held.sentence)
    return goal


def hand_back(loop: MutableLoop, goal: Goal, work: Work, words: str) -> Goal:
    """Merge the target into the worktree, for the agent to put the two right."""
    assert goal.halt is not None
    loop.do(Rebase(loop.new_id(), work.id, work.workspace, goal.halt.onto), track=work.id)
    return halts.go_on(loop, goal, work, wording.conflict(goal, goal.halt.reason, words))
