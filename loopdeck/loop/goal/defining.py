"""From the owner's words to confirmed criteria."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import lanes, tripwire
from loopdeck.loop.events import TurnEnded
from loopdeck.loop.goal import criteria, criterion_checks, halts, wording
from loopdeck.loop.goal.state import Goal, GoalCriterion, Halt, Obstacle
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.loop.values import Ticket
from loopdeck.loop.wording import clip, line
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Phase
from loopdeck.model.tools import CriteriaProposal

PATIENCE_S = 15.0
"""How long a slow command's first run holds up the owner's question, or an agent that needs no answer."""
_OBSTACLES = {"too_risky": Obstacle.TOO_RISKY, "cannot_define_done": Obstacle.UNDEFINED}


def begin_study(loop: MutableLoop, goal: Goal, note: str = "") -> None:
    _end_study(loop, goal)
    loop.save(Work(Ticket(goal.study, line(goal.text, 60)), Phase.QUEUED, loop.now, prompt=note))


def _end_study(loop: MutableLoop, goal: Goal) -> None:
    if study := loop.works.get(goal.study):
        halts.retire(loop, study)


def on_proposal(loop: MutableLoop, goal: Goal, work: Work, proposal: CriteriaProposal) -> Goal:
    """Raises `Refusal`, having changed nothing, for one that the agent has to mend."""
    if proposal.obstacle:
        if proposal.obstacle not in _OBSTACLES or not proposal.reason.strip():
            raise Refusal(f"An obstacle is {' or '.join(_OBSTACLES)}, and needs a reason.")
        if work.phase is not Phase.WORKING:
            raise Refusal("Your work is being checked, or waits for the owner. End your turn.")
        goal = halts.escalate(loop, goal, work, Halt(_OBSTACLES[proposal.obstacle], clip(proposal.reason)))
        _end_study(loop, goal)
        return goal
    if work.id != goal.study:
        raise Refusal("The owner has confirmed the criteria, and they stand. If one is wrong, ask the owner.")
    goal = define(loop, goal, criteria.proposed(proposal))
    return replace(goal, in_worktree=goal.in_worktree and proposal.worktree)


def on_reply(loop: MutableLoop, goal: Goal, work: Work, event: TurnEnded) -> Goal | None:
    """The end of a turn of the study. None for one that the lanes' own rules deal with."""
    lane, fault = loop.lanes[work.lane], ""
    try:
        if proposal := criteria.in_reply(event.reply):
            return on_proposal(loop, goal, replace(work, phase=Phase.WORKING), proposal)
    except Refusal as refusal:
        fault = str(refusal)
    if event.question or (lane.mid_turn and work.phase is Phase.ASKING) or lanes.is_being_told(loop, lane):
        return None
    loop.lanes[lane.name] = replace(lane, turn=event.turn)
    loop.questions.pop(work.id, None)
    work = replace(work, reply=clip(event.reply))
    loop.save(tripwire.nudge(loop, work, wording.no_proposal(fault), "it proposed nothing"))
    return goal


def define(loop: MutableLoop, goal: Goal, new: tuple[GoalCriterion, ...]) -> Goal:
    _end_study(loop, goal)
    return replace(goal, criteria=new, confirmed=False, halt=None, defined_at=loop.now)


def confirm(goal: Goal) -> Goal:
    return replace(goal, confirmed=True, accepted=goal.commands, warned=goal.passing_before)


def relocate(loop: MutableLoop, goal: Goal) -> Goal:
    # The owner's folder may hold what the branch does not, so what passed in one says nothing of the other.
    return replace(goal, in_worktree=not goal.in_worktree, before={}, defined_at=loop.now)


def awaits_owner(loop: MutableLoop, goal: Goal) -> bool:
    if goal.confirmed or not goal.criteria:
        return False
    tried = all(command in goal.before for command in goal.commands if command in goal.accepted)
    return tried or loop.due(goal.defined_at + PATIENCE_S)


def advance(loop: MutableLoop, goal: Goal) -> Goal:
    """Until the work has begun."""
    if not goal.criteria:
        return goal
    tried = criterion_checks.before_work(loop, goal)
    if not goal.confirmed:
        awaits_owner(loop, goal)
        return goal
    if not tried and not (goal.unasked and goal.in_worktree and loop.due(goal.defined_at + PATIENCE_S)):
        return goal
    if not goal.unasked and set(goal.passing_before) - set(goal.warned):
        return replace(goal, confirmed=False)
    loop.save(Work(Ticket(goal.name, line(goal.text, 60)), Phase.QUEUED, loop.now))
    return goal
