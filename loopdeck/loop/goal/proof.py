"""From a claim to a verdict on each criterion."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import batches
from loopdeck.landing.values import Candidate, RedCommand
from loopdeck.loop import admission, phases, tripwire
from loopdeck.loop.effects import Compose, TakeCandidate
from loopdeck.loop.goal import criterion_checks, halts, wording
from loopdeck.loop.goal.state import Goal, Obstacle
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.goal import GoalStage
from loopdeck.model.loop import Phase


def on_candidate(loop: MutableLoop, goal: Goal, work: Work, candidate: Candidate) -> Goal:
    if loop.doing(Compose) or batches.cannot_be_withdrawn(loop, work.id):
        # What the owner approved is merged. The later change is kept when the worktree is removed.
        return goal
    if work.candidate and work.candidate.base == candidate.base and admission.is_same(work.candidate, candidate):
        loop.save(replace(work, candidate=replace(work.candidate, left_out=candidate.left_out)))
        return goal
    work = replace(work, candidate=candidate)
    goal = replace(goal, signed=())
    about_old_work = goal.halt is None or goal.halt.obstacle in (Obstacle.CONFLICT, Obstacle.BLOCKED)
    if work.phase in phases.PROVED and about_old_work:
        work, goal = phases.enter(loop, work, Phase.PROVING), replace(goal, halt=None, held=False)
    loop.save(work)
    return goal


def advance(loop: MutableLoop, goal: Goal, work: Work) -> Goal:
    if work.candidate is None or loop.doing(TakeCandidate, work.id):
        return goal
    if held := admission.hold(loop, work):
        loop.save(held)
        return goal
    if (found := criterion_checks.of(loop, goal, work.candidate)) is None:
        return goal
    goal = _count(goal, tuple(command for command, each in zip(goal.commands, found, strict=True) if not each.reds))
    if reds := tuple(red for each in found for red in each.reds):
        return _on_failure(loop, goal, work, reds)
    if not work.candidate.paths and not goal.unsigned:
        loop.save(tripwire.nudge(loop, work, wording.UNCHANGED, "it changed nothing"))
    else:
        loop.save(phases.enter(loop, replace(work, nudges=0), halts.WITH_OWNER))
    return replace(goal, fruitless_checks=0, regressed=False, best=0)


def _count(goal: Goal, passed: tuple[str, ...]) -> Goal:
    """Progress is measured against the best so far, so trading one criterion for another is none."""
    best = max(goal.best, len(goal.passing_before))
    progress, lost = len(passed) > best, bool(set(goal.passed) - set(passed))
    return replace(
        goal,
        counts=replace(goal.counts, checks=goal.counts.checks + 1),
        passed=passed,
        best=max(best, len(passed)),
        fruitless_checks=0 if progress else goal.fruitless_checks + 1,
        regressed=not progress and (lost or goal.regressed),
    )


def _on_failure(loop: MutableLoop, goal: Goal, work: Work, reds: tuple[RedCommand, ...]) -> Goal:
    # A command may depend on more than the tree, so the next claim has it run again.
    loop.check_results = {}
    work = replace(work, prompt=wording.failed(goal, reds), nudges=0)
    if goal.fruitless_checks >= goal.caps.checks:
        how = ", and it see-saws: what passed has failed again" if goal.regressed else ""
        reason = f"No more criteria pass after {goal.fruitless_checks} checks{how}."
        return halts.escalate(loop, goal, work, halts.stuck(reason))
    loop.save(phases.send_back(loop, work, work.prompt))
    return goal


def end_if_done(loop: MutableLoop, goal: Goal, work: Work) -> Goal:
    """Work in place, and work that changed no file, leaves nothing to merge."""
    mergeable = goal.in_worktree and work.candidate is not None and bool(work.candidate.paths)
    if goal.halt or goal.unsigned or mergeable or loop.doing(TakeCandidate, work.id):
        return goal
    return halts.end(loop, goal, GoalStage.DONE)
