"""From the owner's Merge to a target that holds a merge commit whose exact tree has passed."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import events as ev
from loopdeck.loop import phases
from loopdeck.loop.draft import Draft
from loopdeck.loop.effects import Compose, MoveTarget, Rebase, TakeCandidate
from loopdeck.loop.goal import halts, measures, wording
from loopdeck.loop.goal.state import Goal, Halt, Obstacle
from loopdeck.loop.state import Work
from loopdeck.loop.wording import clip, evidence, refused_commit
from loopdeck.model.goal import Stage
from loopdeck.model.loop import Phase


def begin(loop: Draft, goal: Goal, work: Work) -> Goal:
    # The worktree may have been edited since the diff was shown. If so it is checked and shown again.
    phases.take_candidate(loop, work)
    loop.save(phases.enter(loop, work, Phase.LANDING))
    return replace(goal, halt=None, held=False, composition=None)


def advance(loop: Draft, goal: Goal, work: Work) -> Goal:
    assert work.candidate is not None
    if any(loop.doing(kind) for kind in (TakeCandidate, Compose, MoveTarget)):
        return goal
    if (merge := goal.composition) is None:
        loop.do(Compose(loop.new_id(), loop.number("batch"), {work.id: work.candidate}), track=work.id)
        return goal
    if (found := measures.of(loop, goal, merge)) is None:
        return goal
    if goal.commands and (merge.tree, merge.base) != (work.candidate.tree, work.candidate.base):
        goal = replace(goal, counts=replace(goal.counts, checks=goal.counts.checks + 1))
    if reds := tuple(red for each in found for red in each.reds):
        loop.measures = {key: each for key, each in loop.measures.items() if not each.reds}
        reason = f"The work passes by itself, but not as merged into {goal.place.target}:\n\n{evidence(reds)}"
        return halts.escalate(loop, goal, work, Halt(Obstacle.CONFLICT, reason, merge.base))
    loop.do(MoveTarget(loop.new_id(), merge.base, merge.commit), track=work.id)
    return goal


def on_result(loop: Draft, goal: Goal, work: Work, event: ev.Result) -> Goal:
    """The answer to `Compose` or `MoveTarget`."""
    match event:
        case ev.Done():
            return halts.end(loop, goal, Stage.MERGED)
        case ev.Composed(rejected=()):
            return replace(goal, composition=event.composition)
        case ev.Composed(rejected=(rejection, *_)) if rejection.kind == "hook":
            return halts.go_on(loop, goal, work, refused_commit(work, rejection.detail))
        case ev.Composed(rejected=(rejection, *_)):
            reason = f"It conflicts with {goal.place.target} in: {clip(rejection.detail)}"
            halt = Halt(Obstacle.CONFLICT, reason, event.composition.base)
        case ev.Collided():
            paths = clip(", ".join(event.paths))
            halt = Halt(Obstacle.BLOCKED, f"Your uncommitted edits are in the way: {paths}. Commit or stash them.")
        case ev.Failed():
            halt = Halt(Obstacle.BLOCKED, clip(event.reason))
        case _:
            # The target has moved again.
            return replace(goal, composition=None)
    return halts.escalate(loop, goal, work, halt)


def hand_back(loop: Draft, goal: Goal, work: Work, words: str) -> Goal:
    """Merge the target into the worktree, for the agent to put the two right."""
    assert goal.halt is not None
    loop.do(Rebase(loop.new_id(), work.id, work.workspace, goal.halt.onto), track=work.id)
    return halts.go_on(loop, goal, work, wording.conflict(goal, goal.halt.reason, words))
