"""The state as people read it."""

from __future__ import annotations

from functools import lru_cache

from loopdeck.loop import (
    admission,
    closing,
    dialogs,
    dispatch,
    edits,
    landing,
    lane_failures,
    lanes,
    phases,
    queue,
    red_base,
    routes,
)
from loopdeck.loop.effects import RunCheck, WatchCi
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls import authors
from loopdeck.loop.state import Lane, LaneMode, Loop, Work
from loopdeck.model.loop import GateView, LaneRole, LaneView, LoopView, Phase, TaskView
from loopdeck.model.runfiles import OPEN_PULL, Closeout, LandedRow, ParkedRow, QuestionRow
from loopdeck.model.text import line

_NOTED = ("excused", "flake", "tripwire", "ci", "route", "finding", "amendment", "trouble", "replaced", "reopened")
_BEFORE_LANDING = (*phases.UNPROVED, Phase.TRIPPED, Phase.REVIEW, Phase.APPROVAL)
_A_LIMIT = "a usage limit to reset"
_RED_BASE = "waits for a base on which the gate passes"
_NOTES = {
    Phase.QUEUED: "waits for a slot or a provider",
    Phase.ASKING: "waits for your answer",
    Phase.PROVING: "is being proved",
    Phase.TRIPPED: "waits for a scout",
    Phase.REVIEW: "waits for its review",
    Phase.APPROVAL: "waits for your review",
    Phase.STAGED: "gated; waits for you to merge",
}


_unstarted = lru_cache(maxsize=10_000)(TaskView)
"""A long queue is viewed after every step, and hardly changes."""


def view(state: Loop) -> LoopView:
    loop = MutableLoop(state, state.now)
    works = sorted(loop.works.values(), key=lambda work: work.since)
    waiting = [_unstarted(ticket.id, ticket.title, queue.why_held(loop, ticket)) for ticket in queue.waiting(loop)]
    batch = loop.landing.batch
    waiting_for, waiting_until = _waiting(loop)

    def tasks(*among: Phase) -> tuple[TaskView, ...]:
        return tuple(_task(loop, work) for work in works if work.phase in among)

    # A task whose lane has been ended still has to be seen somewhere.
    unattended = [task for task in tasks(*_BEFORE_LANDING) if not loop.lane_of(loop.works[task.id])]
    return LoopView(
        name=loop.policy.name,
        state=_state(loop),
        cap=loop.policy.lanes,
        busy=loop.policy.lanes - dispatch.free_slots(loop),
        lanes=tuple(_lane(loop, lane) for lane in loop.lanes.values()),
        ready=tuple([task for task in waiting if not task.note]),
        hold=(*unattended, *[task for task in waiting if task.note]),
        landing=tasks(Phase.LANDING, Phase.STAGED, Phase.IN_PULL),
        landed=tasks(Phase.LANDED),
        parked=tasks(Phase.PARKED),
        gates=tuple(
            GateView(check.purpose.value, check.tasks, check.commands, job.started_at, check.batch)
            for job in loop.jobs.values()
            if isinstance(check := job.effect, RunCheck) and job.started_at is not None
        ),
        batch=batch.number if batch else 0,
        questions=tuple(loop.questions.values()),
        decisions=loop.decisions,
        overnight=loop.controls.overnight,
        overnight_until=loop.controls.overnight_until,
        waiting_for=waiting_for,
        waiting_until=waiting_until,
        push_held=loop.remote.held,
        closing=loop.controls.closing,
    )


def closeout(state: Loop, repo: str, number: int, charter_sha256: str) -> Closeout:
    shown = view(state)
    titles = {work.id: work.ticket.title for work in state.works.values()}
    rulings = [QuestionRow(d.id, d.text, d.task, titles.get(d.task, ""), "keep") for d in state.decisions if d.ratify]
    questions = [QuestionRow(q.id, q.text, q.task, titles[q.task], q.recommendation) for q in shown.questions]
    notes = [f"The loop closed: {shown.closing}."]
    if state.remote.unpushed:
        notes.append(_not_pushed(state))
    notes += [
        f"{OPEN_PULL}{task.id} ({task.title}), {task.note}. {report.shown.url}".strip()
        for task in shown.landing
        if task.id in state.pulls and (report := state.pulls[task.id].report)
    ]
    if left := [task.id + (f" ({task.note})" if task.note else "") for task in (*shown.ready, *shown.hold)]:
        notes.append(f"Not started: {', '.join(left)}.")
    notes += [
        f"{d.kind.capitalize()}{f' in {d.task}' if d.task else ''}: {d.text}"
        for d in state.decisions
        if d.kind in (*_NOTED, admission.LEFT_OUT, admission.ALLOWED)
    ]
    return Closeout(
        repo,
        number,
        charter_sha256,
        landed=tuple(LandedRow(task.id, task.title, task.commit) for task in shown.landed),
        parked=tuple(
            ParkedRow(task.id, task.title, task.park.reason.value, task.park.blocker, task.park.resume)
            for task in (*shown.parked, *shown.landed)
            if task.park
        ),
        ratify=(*rulings, *questions),
        notes=tuple(dict.fromkeys(notes)),
        denied=tuple(dict.fromkeys(d.text for d in state.decisions if d.kind == "denial")),
        undone=tuple(undone(state).values()),
    )


def undone(state: Loop) -> dict[str, str]:
    """What the owner counted on and did not happen: a title for each, and the whole of it."""
    found = {"Not pushed": _not_pushed(state)} if state.remote.unpushed else {}
    for name, outage in routes.needing_owner(MutableLoop(state, state.now)).items():
        title = "Lanes could not start" if name == routes.MACHINE else f"{name} could not be used"
        found[title] = routes.described(name, outage)
    for provider, held in state.start_ups.items():
        if held.left_out:
            advice = "`loopdeck rehearse` asks it before the next loop."
            found[f"{provider} was left out"] = f"{provider} was left out: {held.left_out}. {advice}"
    for provider, why in state.policy.not_ready.items():
        found[f"{provider} was left out"] = f"{provider} was left out, as it was not ready: {why}"
    for work in state.works.values():
        report = state.pulls[work.id].report if work.phase is Phase.IN_PULL else None
        if report and not report.is_pushed:
            found[f"{work.id} is not pushed"] = f"The work on {work.id} is not on the forge yet: {report.shown.note}"
    if state.no_board:
        found["The board could not be read"] = f"The board could not be read: {state.no_board}"
    return found


def _not_pushed(state: Loop) -> str:
    return f"Not pushed, up to {state.remote.unpushed[:12]}: {state.remote.held or state.controls.closing}."


def _state(loop: MutableLoop) -> str:
    if loop.controls.closed:
        return "closed"
    if loop.halted:
        return "stopping"
    return "paused" if loop.controls.paused else "closing" if loop.controls.closing else "running"


def _task(loop: MutableLoop, work: Work) -> TaskView:
    note = work.blocked or (_RED_BASE if work.red_base else "") or _NOTES.get(work.phase, "")
    if work.park:
        note = f"{work.park.reason}: {work.park.blocker}"
    elif admission.waits_for_owner(loop, work):
        note = admission.WAITING
    elif work.fault and not work.fault.looks_own:
        note = f"waits to see whether other tasks fail too: {line(work.fault.reason)}"
    elif work.phase in (Phase.LANDING, Phase.IN_PULL) and (report := authors.open_report(loop, work.id)):
        note = work.blocked or f"{report.shown.name}: {report.shown.note}"
    elif work.phase is Phase.LANDING and (needs := landing.waits_for(loop, work)):
        note = f"needs {needs[0].id}"
    elif added := edits.waits_for(loop, work):
        note = f"needs {added[0]}"
    elif (batch := loop.landing.batch_of(work.id)) and (below := loop.landing.below(batch.number)):
        note = f"in batch {batch.number}, on top of batch {below.number}"
    return TaskView(work.id, work.ticket.title, note, work.lane or work.workspace, work.commit, work.park)


def _needs_owner(loop: MutableLoop, work: Work, lane: Lane) -> bool:
    is_held = red_base.is_stuck(loop, work) or admission.waits_for_owner(loop, work)
    return dialogs.is_open(lane) or is_held or work.phase in (Phase.ASKING, Phase.APPROVAL)


def _lane(loop: MutableLoop, lane: Lane) -> LaneView:
    work = loop.works[lane.task]
    activity, until = work.phase.value, None
    if lane.mode is LaneMode.ASLEEP:
        activity, until = "limited", routes.out_until(loop, lane.route)
    elif lane.mode is LaneMode.BACKOFF:
        activity, until = "retrying", lane_failures.retry_at(lane)
    elif _needs_owner(loop, work, lane):
        activity = "needs you"
    elif lanes.is_helper(lane):
        activity = "reviewing" if lane.role is LaneRole.REVIEWER else "scouting"
    elif work.phase is Phase.QUEUED and (added := edits.waits_for(loop, work)):
        activity = f"needs {added[0]}"
    elif work.phase is Phase.WORKING and work.repairs:
        activity = "repairing"
    workspace = lane.name if lanes.is_helper(lane) else work.workspace
    title, provider = work.ticket.title, lane.route.provider
    return LaneView(
        lane.name, work.id, title, lane.role, provider, workspace, work.phase, activity, work.since, work.repairs, until
    )


def limited_until(state: Loop) -> float | None:
    """When a limit resets, if the loop can do nothing before that."""
    what, until = _waiting(MutableLoop(state, state.now))
    return until if what == _A_LIMIT else None


def _waiting(loop: MutableLoop) -> tuple[str, float | None]:
    if loop.controls.closed or loop.controls.paused:
        return "", None
    if closing.is_busy(loop):
        return ("CI", None) if all(isinstance(job.effect, WatchCi) for job in loop.jobs.values()) else ("", None)
    if loop.controls.owner_since is not None:
        return "you", closing.deadline(loop)
    if any(lane.mode in (LaneMode.BUSY, LaneMode.BACKOFF) for lane in loop.lanes.values()):
        return "", None
    roles = {LaneRole.REVIEWER if work.phase is Phase.REVIEW else work.role for work in loop.live()}
    times = [routes.next_room(loop, role) for role in roles | {ticket.role for ticket in queue.ready(loop)}]
    until = min((time for time in times if time and time > loop.now), default=None)
    return (_A_LIMIT, until) if until else ("", None)
