"""One step of a goal. Its lanes live by the loop's rules; these decide what is checked, asked and merged."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import batches
from loopdeck.landing.effects import LandingEffect
from loopdeck.landing.proposals import PullSeen
from loopdeck.landing.state import LandingQueue
from loopdeck.landing.values import RedCommand
from loopdeck.loop import blame, checks, controls, dialogs, dispatch, jobs, lanes, questions, turns
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal import cards, criterion_checks, defining, halts, merging, proof, pull
from loopdeck.loop.goal.state import (
    GateRead,
    Goal,
    GoalCriterion,
    GoalLocation,
    Proposed,
    PullAsked,
    ReopenGoal,
    Reported,
    StopGoal,
    TokensRead,
)
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE, Policy
from loopdeck.loop.state import Loop
from loopdeck.loop.wording import clip
from loopdeck.model.errors import Refusal
from loopdeck.model.goal import GoalCounts, GoalStage
from loopdeck.model.loop import Phase

_Command = ev.Answered | ev.Pause | ev.Resume | ev.EmergencyStop | ev.Overnight | StopGoal | ReopenGoal | PullAsked
_LAST_WORDS_S = MINUTE
"""How long an agent that hears DONE inside a tool call has to end its turn."""


def new_goal(
    at: float,
    text: str,
    place: GoalLocation,
    caps: GoalCounts,
    policy: Policy,
    given: tuple[GoalCriterion, ...],
    *,
    confirmed: bool,
) -> Goal:
    """It begins with its first event. Without `given` criteria, an agent proposes some."""
    loop = MutableLoop(Loop(replace(policy, attended=True)), at)
    goal = Goal(policy.name, text, place, caps, loop.freeze(), at, bool(place.branch), given, defined_at=at)
    if not given:
        defining.begin_study(loop, goal)
    sure = confirmed and bool(given)
    return replace(goal, loop=loop.freeze(), accepted=goal.commands, confirmed=sure, unasked=sure)


def step(goal: Goal, queue: LandingQueue, event: ev.Event) -> tuple[Goal, LandingQueue, list[fx.Effect]]:
    """The next states, and the effects to start. Raises `Refusal` for a command or a call that cannot be followed."""
    state = goal.loop
    loop = MutableLoop(state, max(event.at, state.now), queue)
    restarted, gap_s = isinstance(event, ev.Restarted), loop.now - state.now
    if lanes.was_away(state, event):
        lanes.discount_downtime(loop, gap_s)
    elif halts.is_at_work(loop, goal):
        goal = replace(goal, counts=replace(goal.counts, worked_s=goal.counts.worked_s + gap_s))

    if isinstance(event, ev.Result):
        goal = _on_result(loop, goal, event)
    elif isinstance(event, ev.LaneEvent):
        goal = _on_lane_event(loop, goal, event) if event.lane in loop.lanes else goal
    elif isinstance(event, TokensRead):
        goal = replace(goal, counts=replace(goal.counts, tokens=event.total))
    elif isinstance(event, GateRead):
        goal = merging.on_gate(loop, goal, event.gate)
    elif isinstance(event, PullSeen):
        goal = pull.on_seen(loop, goal, event)
    elif isinstance(event, _Command):
        goal = _on_command(loop, goal, event)

    goal = _advance(loop, goal)
    for job in list(loop.jobs.values()):
        if isinstance(job.effect, fx.MarkTask | fx.AddTask):
            # A goal has no board.
            del loop.jobs[job.effect.id]
    effects = (jobs.replay(loop) if restarted else []) + jobs.release(loop)
    return replace(goal, loop=loop.freeze()), loop.queue, effects


def _on_command(loop: MutableLoop, goal: Goal, event: _Command) -> Goal:
    if goal.end:
        raise Refusal(f"{goal.name} has ended: it is {goal.end}.")
    if isinstance(event, ev.Answered):
        return cards.on_answer(loop, goal, event)
    if control := controls.OF_ALL_WORK.get(type(event)):
        control(loop, event)
        return goal
    if isinstance(event, PullAsked):
        return pull.on_asked(loop, goal)
    if isinstance(event, ReopenGoal):
        if not goal.held:
            raise Refusal(f"{goal.name} is not held. `loopdeck goals` shows where it stands.")
        return replace(goal, held=False)
    if batches.cannot_be_withdrawn(loop, goal.name):
        raise Refusal(f"{goal.name} has passed and is being merged at this moment, so it cannot be stopped.")
    return halts.end(loop, goal, GoalStage.STOPPED)


def _on_lane_event(loop: MutableLoop, goal: Goal, event: ev.LaneEvent) -> Goal:
    lane = loop.lanes[event.lane]
    work = loop.works[lane.task]
    studies = work.id == goal.study
    match event:
        case Reported():
            return replace(goal, proof=clip(event.proof, 6000))
        case Proposed():
            return defining.on_proposal(loop, goal, work, event.proposal)
        case ev.DoneClaimed() if studies:
            raise Refusal("There are no criteria to check yet. ProposeWork them.")
        case ev.TurnEnded() if event.turn > lane.turn:
            goal = replace(goal, counts=replace(goal.counts, turns=goal.counts.turns + 1))
            if studies and (studied := defining.on_reply(loop, goal, work, event)):
                return studied
            if not (lane.mid_turn or studies) and work.phase is halts.WITH_OWNER and _is_stalled(goal):
                # The owner has helped it in its pane, which answers the escalation.
                goal = replace(goal, halt=None, fruitless_checks=0, regressed=False)
                loop.save(replace(work, phase=Phase.WORKING))
    turns.on_lane_event(loop, event)
    return goal


def _is_stalled(goal: Goal) -> bool:
    return goal.halt is not None and goal.halt.obstacle in halts.OF_THE_AGENT


def _on_result(loop: MutableLoop, goal: Goal, event: ev.Result) -> Goal:
    if (job := loop.jobs.get(event.id)) is None or job.started_at is None:
        return goal
    effect, work = job.effect, loop.works.get(job.track)
    if isinstance(effect, fx.RunCheck):
        del loop.jobs[event.id]
        if isinstance(event, ev.Checked):
            return criterion_checks.record(loop, goal, effect, event.reds)
        if not effect.batch:
            return _on_broken_check(loop, goal, effect, event)
    if isinstance(effect, LandingEffect):
        loop.jobs.pop(event.id, None)
        return merging.on_answer(loop, goal, effect, event)
    if isinstance(event, ev.CandidateTaken):
        del loop.jobs[event.id]
        return proof.on_candidate(loop, goal, work, event.candidate) if work and not goal.end else goal
    jobs.on_result(loop, event)
    no_candidate = isinstance(effect, fx.TakeCandidate) and event.id not in loop.jobs
    is_waiting = work and work.phase is Phase.LANDING and not batches.cannot_be_withdrawn(loop, goal.name)
    if isinstance(event, ev.Failed) and no_candidate and work and is_waiting:
        return merging.hold(loop, goal, work, event.reason)
    return goal


def _on_broken_check(loop: MutableLoop, goal: Goal, check: fx.RunCheck, event: ev.Result) -> Goal:
    """A command that cannot be run says nothing of the work, and is no matter for the agent."""
    assert isinstance(event, ev.Failed)
    work, reason = loop.works.get(goal.name), f"`{check.commands[0]}` could not be run: {clip(event.reason)}"
    if work and work.phase is Phase.PROVING:
        return halts.escalate(loop, goal, work, halts.stuck(reason))
    return criterion_checks.record(loop, goal, check, (RedCommand(check.commands[0], reason),))


def _advance(loop: MutableLoop, goal: Goal) -> Goal:
    if not goal.end:
        controls.watch_clock(loop)
    if loop.halted and not goal.end and not batches.cannot_be_withdrawn(loop, goal.name):
        goal = halts.end(loop, goal, GoalStage.STOPPED)
    if not goal.end and goal.name not in loop.works:
        goal = defining.advance(loop, goal)
    # One rule may lead to the next, until the work rests in a phase.
    phase = None
    while not goal.end and (work := halts.current(loop, goal)) and work.phase is not phase:
        phase = work.phase
        goal = _advance_work(loop, goal)
    goal = merging.advance(loop, pull.advance(loop, goal))
    if goal.end:
        _wind_up(loop, goal)
    else:
        dispatch.fill(loop)
        if blame.settle(loop):
            dispatch.fill(loop)
        if work := halts.current(loop, goal):
            goal = halts.watch_caps(loop, goal, work)
    checks.launch(loop)
    return goal


def _advance_work(loop: MutableLoop, goal: Goal) -> Goal:
    work = halts.current(loop, goal)
    assert work is not None
    loop.save(work := dialogs.deny_late(loop, work))
    if work.id == goal.name and work.candidate is None and goal.in_worktree:
        criterion_checks.before_work(loop, goal)
    match work.phase:
        case Phase.QUEUED:
            return halts.watch_caps(loop, goal, work)
        case Phase.WORKING:
            loop.save(turns.watch(loop, work, loop.lanes[work.lane]))
        case Phase.ASKING:
            if not (loop.controls.overnight and questions.why_owner_must_answer(loop, work)):
                loop.save(questions.advance(loop, work))
        case Phase.PARKED:
            return halts.explain_parking(loop, goal, work)
        case Phase.PROVING:
            return proof.advance(loop, goal, work)
        case Phase.LANDING:
            pass
        case _:
            return proof.end_if_done(loop, goal, work)
    return goal


def _wind_up(loop: MutableLoop, goal: Goal) -> None:
    assert goal.ended_at is not None
    loop.wanted.clear()
    for job in list(loop.jobs.values()):
        if isinstance(job.effect, fx.RunCheck):
            del loop.jobs[job.effect.id]
    for work in list(loop.works.values()):
        lane = loop.lanes.get(work.lane)
        if goal.end is GoalStage.DONE and lane and lane.mid_turn and not loop.due(goal.ended_at + _LAST_WORDS_S):
            continue
        halts.retire(loop, work)
        if goal.in_worktree and goal.end is not GoalStage.STOPPED:
            loop.do(fx.RemoveWorkspace(loop.new_id(), work.workspace, work.candidate), track=work.id)
