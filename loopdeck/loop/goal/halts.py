"""When a goal cannot go on by itself: obstacles, caps, and its end."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import admission, dialogs, lanes, phases
from loopdeck.loop.goal.state import Goal, Halt, Obstacle
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE
from loopdeck.loop.state import LaneMode, Work
from loopdeck.model.goal import GoalCounts, GoalStage
from loopdeck.model.loop import Phase

WITH_OWNER = Phase.REVIEW
"""The phase of work that waits for a sign-off, a merge or the answer to an escalation."""
OF_THE_AGENT = (Obstacle.TOO_RISKY, Obstacle.UNDEFINED, Obstacle.STUCK)


def stuck(reason: str) -> Halt:
    return Halt(Obstacle.STUCK, reason)


def current(loop: MutableLoop, goal: Goal) -> Work | None:
    return loop.works.get(goal.name) or loop.works.get(goal.study)


def escalate(loop: MutableLoop, goal: Goal, work: Work, halt: Halt) -> Goal:
    """The lane lives on, at rest, so that the owner can look at it and it keeps what it has learnt."""
    if lane := loop.lanes.get(work.lane):
        in_a_call = lane.mid_turn or (work.phase is Phase.WORKING and lane.mode is LaneMode.BUSY)
        lanes.assign(loop, replace(lane, mid_turn=in_a_call), LaneMode.RESTING)
    loop.questions.pop(work.id, None)
    loop.save(phases.enter(loop, work, WITH_OWNER))
    return replace(goal, halt=halt, held=False)


def explain_parking(loop: MutableLoop, goal: Goal, work: Work) -> Goal:
    """Where the lanes' rules would park a task, a goal asks the owner."""
    assert work.park is not None
    obstacle = Obstacle.UNDEFINED if work.id == goal.study else Obstacle.STUCK
    halt = Halt(obstacle, f"It stopped, because {work.tripped_by or work.park.blocker}.")
    return escalate(loop, goal, replace(work, park=None, tripped_by=""), halt)


def go_on(loop: MutableLoop, goal: Goal, work: Work, prompt: str) -> Goal:
    """With a clean record, and after a cap with as much again."""
    fresh = replace(work, nudges=0, trips=0, fault=None, unreachable_lanes=0, worked_s=0.0)
    loop.save(phases.send_back(loop, fresh, prompt))
    return replace(renewed(goal), halt=None, held=False, fruitless_checks=0, regressed=False)


def renewed(goal: Goal) -> Goal:
    return replace(goal, granted_at=goal.counts) if goal.halt and goal.halt.obstacle is Obstacle.CAPPED else goal


def is_at_work(loop: MutableLoop, goal: Goal) -> bool:
    if (work := current(loop, goal)) is None:
        return False
    lane = loop.lanes.get(work.lane)
    busy = lane is not None and lane.mode is LaneMode.BUSY and not dialogs.is_open(lane)
    checking = work.phase is Phase.PROVING and goal.name not in loop.queue.waiting_to_gate
    return (checking and not admission.waits_for_owner(loop, work)) or (work.phase is Phase.WORKING and busy)


def used(goal: Goal) -> GoalCounts:
    now, then = goal.counts, goal.granted_at
    return GoalCounts(
        now.turns - then.turns, goal.fruitless_checks, now.worked_s - then.worked_s, now.tokens - then.tokens
    )


def watch_caps(loop: MutableLoop, goal: Goal, work: Work) -> Goal:
    """A check that has begun is let finish: it costs no tokens, and the work may be done."""
    if work.phase not in (Phase.QUEUED, Phase.WORKING):
        return goal
    spent, caps = used(goal), goal.caps
    if spent.turns >= caps.turns:
        cap = f"{caps.turns} turns (`goal.max_turns`)"
    elif spent.tokens >= caps.tokens:
        cap = f"{caps.tokens:,} tokens (`goal.max_tokens`)"
    elif spent.worked_s >= caps.worked_s:
        cap = f"{caps.worked_s / MINUTE:g} minutes (`goal.max_minutes`)"
    else:
        if is_at_work(loop, goal):
            loop.due(loop.now + max(caps.worked_s - spent.worked_s, 0.01))
        return goal
    return escalate(loop, goal, lanes.stop_worker(loop, work), Halt(Obstacle.CAPPED, f"It reached its cap of {cap}."))


def end(loop: MutableLoop, goal: Goal, how: GoalStage) -> Goal:
    return replace(goal, end=how, ended_at=loop.now, halt=None, held=False)


def retire(loop: MutableLoop, work: Work) -> None:
    lanes.stop_worker(loop, loop.works.pop(work.id))
    loop.questions.pop(work.id, None)
