"""A goal as the owner sees it, and as its agents do."""

from __future__ import annotations

from loopdeck.loop import admission, lanes
from loopdeck.loop.effects import RunCheck
from loopdeck.loop.goal import defining, halts
from loopdeck.loop.goal.state import Goal, GoalCriterion
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE
from loopdeck.loop.wording import line
from loopdeck.model.goal import CriterionState, CriterionView, GoalStage, GoalView
from loopdeck.model.loop import LaneRole, Phase
from loopdeck.model.tools import NextAction, WorkStatus

_STAGES = {Phase.PROVING: GoalStage.CHECKING, Phase.LANDING: GoalStage.MERGING}
_STATUS_OF_STAGE = {
    GoalStage.PROPOSING: (NextAction.CONTINUE, "You have not proposed criteria yet."),
    GoalStage.WORKING: (NextAction.CONTINUE, "The goal has not been shown to be reached."),
    GoalStage.CHECKING: (NextAction.WAIT, "loopdeck is running the criteria's commands."),
    GoalStage.SIGNING: (NextAction.WAIT, "Every command passes. The owner has yet to sign off the manual criteria."),
    GoalStage.STOPPED: (NextAction.STOP, "The owner has stopped the goal."),
}


def stage(goal: Goal) -> GoalStage:
    work = goal.loop.works.get(goal.name)
    if goal.end:
        return goal.end
    if goal.held or goal.halt:
        return GoalStage.HELD if goal.held else GoalStage.ESCALATED
    if work is None:
        if not goal.criteria:
            return GoalStage.PROPOSING
        return (
            GoalStage.CONFIRMING
            if defining.awaits_owner(MutableLoop(goal.loop, goal.loop.now), goal)
            else GoalStage.STARTING
        )
    if _needs_owners_word(goal):
        return GoalStage.ESCALATED
    if work.phase is halts.WITH_OWNER:
        return GoalStage.SIGNING if goal.unsigned else GoalStage.READY
    return _STAGES.get(work.phase, GoalStage.WORKING)


def _needs_owners_word(goal: Goal) -> bool:
    work = goal.loop.works.get(goal.name)
    return work is not None and admission.waits_for_owner(MutableLoop(goal.loop, goal.loop.now), work)


def view(goal: Goal) -> GoalView:
    """Its `agent` is the name of the lane."""
    loop, place = goal.loop, goal.place
    running = {job.effect.commands[0] for job in loop.jobs.values() if isinstance(job.effect, RunCheck)}
    criteria = tuple(
        CriterionView(
            each.text,
            each.command,
            CriterionState.RUNNING if each.command in running else _state_of(goal, each),
            bool(goal.before.get(each.command)),
        )
        for each in goal.criteria
    )
    return GoalView(
        name=goal.name,
        text=goal.text,
        stage=stage(goal),
        provider=loop.policy.routes_for(LaneRole.WORKER)[0].provider,
        agent=next(iter(loop.lanes), ""),
        branch=place.branch if goal.in_worktree else "",
        worktree=place.worktree if goal.in_worktree else "",
        target=place.target,
        criteria=criteria,
        counts=goal.counts,
        started_at=goal.started_at,
        ended_at=goal.ended_at,
        note=_note(goal),
        paused=loop.controls.paused and not goal.end,
        overnight=loop.controls.overnight and not goal.end,
    )


def _state_of(goal: Goal, criterion: GoalCriterion) -> CriterionState:
    if not criterion.command:
        return CriterionState.PASSING if criterion.text in goal.signed else CriterionState.UNCHECKED
    passed = goal.results.get(criterion.command, goal.before.get(criterion.command))
    return CriterionState.UNCHECKED if passed is None else CriterionState.PASSING if passed else CriterionState.FAILING


def _note(goal: Goal) -> str:
    if goal.halt:
        return f"{goal.halt.obstacle}: {line(goal.halt.reason)}"
    if goal.end:
        troubles = [each.text for each in goal.loop.decisions if each.kind == "trouble"]
        return troubles[-1] if troubles else ""
    if goal.loop.controls.paused:
        return "paused: `loopdeck resume` lets it go on"
    if _needs_owners_word(goal):
        return admission.WAITING
    if (tie := goal.loop.pulls.get(goal.name)) and tie.report and stage(goal) in (GoalStage.MERGING, GoalStage.HELD):
        return f"{tie.report.shown.name}: {tie.report.shown.note}"
    if goal.loop.questions:
        return "waits for your answer"
    out = [outage.reason for outage in goal.loop.outages.values() if not outage.until or outage.until > goal.loop.now]
    return f"waits for its provider: {out[0]}" if out else ("overnight" if goal.loop.controls.overnight else "")


def work_status(goal: Goal, name: str) -> WorkStatus:
    """The answer to `get_next_action`, for the lane of this name."""
    loop, spent, caps = MutableLoop(goal.loop, goal.loop.now), halts.used(goal), goal.caps
    lane = loop.lanes.get(name)
    if lane is None:
        capped = goal.halt.reason if goal.halt and goal.halt.obstacle not in halts.OF_THE_AGENT else ""
        next_, why = NextAction.STOP, capped or "Your part in this goal is over."
    elif goal.halt and goal.halt.obstacle in halts.OF_THE_AGENT:
        next_, why = NextAction.ESCALATE, f"The goal is with the owner ({goal.halt.obstacle}): {line(goal.halt.reason)}"
    elif _needs_owners_word(goal):
        next_, why = NextAction.WAIT, admission.FOR_THE_AGENT
    elif loop.works[lane.task].phase is Phase.ASKING:
        next_, why = NextAction.WAIT, "Your question is with the owner."
    elif loop.works[lane.task].phase is Phase.QUEUED or lanes.is_being_told(loop, lane):
        next_, why = NextAction.WAIT, "A message is on its way to you."
    else:
        next_, why = _STATUS_OF_STAGE.get(stage(goal), (NextAction.DONE, "Every criterion is met."))
    failing = tuple(each.label for each in goal.criteria if _state_of(goal, each) is not CriterionState.PASSING)
    budget = (
        f"{spent.turns} of {caps.turns} turns, {spent.worked_s / MINUTE:.0f} of {caps.worked_s / MINUTE:g} minutes, "
        f"{spent.tokens:,} of {caps.tokens:,} tokens, {spent.checks} of {caps.checks} checks without progress"
    )
    return WorkStatus(next_, why, goal.text, failing, budget)
