"""Where a lane stands, as its own tools tell it."""

from __future__ import annotations

from loopdeck.loop import lanes, phases, wording
from loopdeck.loop.effects import TakeCandidate, Tell
from loopdeck.loop.state import Loop, Work
from loopdeck.model.loop import Phase
from loopdeck.model.tools import Next, Position

_PASSED = "Your work, as it was when you claimed it, has passed its checks and its review. loopdeck lands it."
_OF_PHASE = {
    Phase.QUEUED: (Next.WAIT, "There is more to do, once the loop has a slot for you."),
    Phase.WORKING: (Next.CONTINUE, "The task is not done."),
    Phase.ASKING: (Next.ESCALATE, wording.PASSED_ON),
    Phase.PROVING: (Next.WAIT, "loopdeck is running the checks."),
    Phase.TRIPPED: (Next.STOP, "The task is stuck, and a scout decides what happens to it."),
    Phase.REVIEW: (Next.WAIT, "The checks pass, and your work is being reviewed."),
    Phase.APPROVAL: (Next.WAIT, "The checks pass, and the owner reviews your work."),
    Phase.LANDING: (Next.DONE, _PASSED),
    Phase.STAGED: (Next.DONE, _PASSED),
    Phase.LANDED: (Next.DONE, _PASSED),
    Phase.PARKED: (Next.STOP, "The task is parked."),
}


def position(state: Loop, name: str) -> Position:
    lane = state.lanes.get(name)
    if lane is None:
        return Position(Next.STOP, "The loop has ended your lane. Your work is kept.")
    work = state.works[lane.task]
    goal = wording.named(work.ticket)
    if lanes.is_helper(lane):
        return Position(Next.CONTINUE, "Your last message is your result, as your brief says.", f"judge {goal}")
    action, why = _OF_PHASE[work.phase]
    effects = [job.effect for job in state.jobs.values() if job.track == work.id]
    if state.controls.stop_at is not None and state.controls.stop_at <= state.now and action is not Next.DONE:
        action, why = Next.STOP, "The loop is stopping. Your work is kept."
    elif any(isinstance(effect, Tell) for effect in effects):
        action, why = Next.WAIT, "A message for you is on its way."
    elif work.red_base and work.phase is Phase.PROVING:
        why = "The gate fails without your work too. That is not yours to fix: loopdeck waits until it is mended."
    elif work.phase in phases.PROVED and any(isinstance(effect, TakeCandidate) for effect in effects):
        action, why = _OF_PHASE[Phase.PROVING]
    budget = f"{work.repairs} rounds of repair" if work.repairs else ""
    return Position(action, why, goal, () if action is Next.DONE else _failing(state, work), budget)


def _failing(state: Loop, work: Work) -> tuple[str, ...]:
    """What has not been seen to hold. A reviewer judges the criteria only where no check speaks for them."""
    ticket, verdict = work.ticket, work.review.verdict if work.review else None
    judged = verdict if work.review and work.review.criteria else None
    criteria = [text for number, text in enumerate(ticket.criteria, 1) if not judged or number in judged.unmet]
    if work.phase in phases.PROVED:
        return () if work.shown_by_check else tuple(criteria)
    commands = [f"`{command}` passes" for command in (ticket.check, *state.policy.gate) if command]
    return (*(f"last seen: {failure}" for failure in work.failures[-1:]), *commands, *criteria)
