"""Where a lane stands, as its own tools tell it."""

from __future__ import annotations

from loopdeck.loop import admission, lanes, phases, wording
from loopdeck.loop.effects import TakeCandidate, Tell
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Loop, Work
from loopdeck.model.loop import Phase
from loopdeck.model.tools import NextAction, WorkStatus

_PASSED = "Your work, as it was when you claimed it, has passed its checks and its review. loopdeck lands it."
_OF_PHASE = {
    Phase.QUEUED: (NextAction.WAIT, "There is more to do, once the loop has a slot for you."),
    Phase.WORKING: (NextAction.CONTINUE, "The task is not done."),
    Phase.ASKING: (NextAction.ESCALATE, wording.PASSED_ON),
    Phase.PROVING: (NextAction.WAIT, "loopdeck is running the checks."),
    Phase.TRIPPED: (NextAction.STOP, "The task is stuck, and a scout decides what happens to it."),
    Phase.REVIEW: (NextAction.WAIT, "The checks pass, and your work is being reviewed."),
    Phase.APPROVAL: (NextAction.WAIT, "The checks pass, and the owner reviews your work."),
    Phase.LANDING: (NextAction.DONE, _PASSED),
    Phase.STAGED: (NextAction.DONE, _PASSED),
    Phase.IN_PULL: (NextAction.DONE, _PASSED),
    Phase.LANDED: (NextAction.DONE, _PASSED),
    Phase.PARKED: (NextAction.STOP, "The task is parked."),
}


def work_status(state: Loop, name: str) -> WorkStatus:
    lane = state.lanes.get(name)
    if lane is None:
        return WorkStatus(NextAction.STOP, "The loop has ended your lane. Your work is kept.")
    work = state.works[lane.task]
    goal = wording.named(work.ticket)
    if lanes.is_helper(lane):
        return WorkStatus(NextAction.CONTINUE, "Your last message is your result, as your brief says.", f"judge {goal}")
    action, why = _OF_PHASE[work.phase]
    effects = [job.effect for job in state.jobs.values() if job.track == work.id]
    if state.controls.stop_at is not None and state.controls.stop_at <= state.now and action is not NextAction.DONE:
        action, why = NextAction.STOP, "The loop is stopping. Your work is kept."
    elif any(isinstance(effect, Tell) for effect in effects):
        action, why = NextAction.WAIT, "A message for you is on its way."
    elif admission.waits_for_owner(MutableLoop(state, state.now), work):
        why = admission.FOR_THE_AGENT
    elif work.red_base and work.phase is Phase.PROVING:
        why = "The gate fails without your work too. That is not yours to fix: loopdeck waits until it is mended."
    elif work.phase in phases.PROVED and any(isinstance(effect, TakeCandidate) for effect in effects):
        action, why = _OF_PHASE[Phase.PROVING]
    budget = f"{work.repairs} rounds of repair" if work.repairs else ""
    return WorkStatus(action, why, goal, () if action is NextAction.DONE else _failing(state, work), budget)


def _failing(state: Loop, work: Work) -> tuple[str, ...]:
    """What has not been seen to hold. A reviewer judges the criteria only where no check speaks for them."""
    ticket, verdict = work.ticket, work.review.verdict if work.review else None
    judged = verdict if work.review and work.review.criteria else None
    criteria = [text for number, text in enumerate(ticket.criteria, 1) if not judged or number in judged.unmet]
    if work.phase in phases.PROVED:
        return () if work.shown_by_check else tuple(criteria)
    commands = [f"`{command}` passes" for command in (ticket.check, *state.policy.gate) if command]
    return (*(f"last seen: {failure}" for failure in work.failures[-1:]), *commands, *criteria)
