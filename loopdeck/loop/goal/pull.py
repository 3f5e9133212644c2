"""A goal that lands by pull request. On the owner's word it proposes its work, and from then on each repair of it."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import batches
from loopdeck.landing.proposals import Proposal, PullSeen
from loopdeck.loop import phases
from loopdeck.loop.effects import TakeCandidate
from loopdeck.loop.goal import halts, merging
from loopdeck.loop.goal.state import Goal, Obstacle
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls import authors
from loopdeck.loop.state import Work
from loopdeck.loop.wording import clip, line
from loopdeck.model.charter import Land
from loopdeck.model.errors import Refusal
from loopdeck.model.goal import GoalStage
from loopdeck.model.loop import Phase


def on_asked(loop: MutableLoop, goal: Goal) -> Goal:
    if authors.has_pull(loop, goal.name):
        raise Refusal(f"{goal.name} has a pull request already. `loopdeck status` shows it.")
    work = loop.works.get(goal.name)
    is_only_unmerged = goal.halt is None or goal.halt.obstacle in (Obstacle.CONFLICT, Obstacle.BLOCKED)
    if not (work and is_only_unmerged and _is_proved(goal, work)) or batches.is_in_batch(loop, goal.name):
        raise Refusal(f"{goal.name} has no work that has met its criteria and waits to be merged.")
    loop.policy = replace(loop.policy, land=Land.PR)
    return merging.begin(loop, goal, work)


def _is_proved(goal: Goal, work: Work) -> bool:
    has_changes = goal.in_worktree and work.candidate is not None and bool(work.candidate.paths)
    return has_changes and work.phase is halts.WITH_OWNER and not goal.unsigned


def on_seen(loop: MutableLoop, goal: Goal, event: PullSeen) -> Goal:
    if not authors.hear(loop, event.report) or goal.end:
        return goal
    if event.report.is_merged:
        loop.save(replace(loop.works[goal.name], candidate=event.report.candidate))
        return halts.end(loop, goal, GoalStage.MERGED)
    if (work := loop.works[goal.name]).phase is Phase.LANDING:
        loop.save(phases.enter(loop, work, halts.WITH_OWNER))
        return replace(goal, held=True)
    return goal


def advance(loop: MutableLoop, goal: Goal) -> Goal:
    if loop.policy.land is not Land.PR or goal.end or (work := loop.works.get(goal.name)) is None:
        return goal
    authors.steer(loop)
    if work.phase is Phase.LANDING:
        return _see_through(loop, goal, work)
    if not authors.has_pull(loop, goal.name):
        # The owner's word was for work that has changed since, or its pull request was closed.
        loop.policy = replace(loop.policy, land=Land.LOCAL)
    elif _is_proved(goal, work) and not goal.halt:
        return merging.begin(loop, goal, work)
    return goal


def _see_through(loop: MutableLoop, goal: Goal, work: Work) -> Goal:
    if not authors.is_proposed(loop, work):
        if work.blocked:
            return merging.hold(loop, goal, work, work.blocked)
        if goal.gate is not None and not loop.doing(TakeCandidate):
            authors.propose(loop, work, _proposal(loop, goal, work))
    elif (report := authors.current_report(loop, work)) and report.repair:
        work = authors.bring_up_to_date(loop, work, report)
        return halts.go_on(loop, goal, work, authors.repair_prompt(report, report.repair))
    return goal


def _proposal(loop: MutableLoop, goal: Goal, work: Work) -> Proposal:
    assert work.candidate is not None
    evidence = [
        f"`{command}` {'also passed' if goal.before.get(command) else 'failed'} before this change, and passes with it."
        if command in goal.before
        else f"`{command}` passes."
        for command in goal.commands
    ]
    return Proposal(
        "",
        work.candidate,
        line(goal.text.partition("\n")[0], 72),
        loop.policy.gate,
        goal.commands,
        loop.policy.red_at_base,
        description=goal.text,
        summary=clip(goal.proof or work.reply),
        evidence=(*evidence, *(f"The owner has signed off: {line(text)}" for text in goal.signed)),
    )
