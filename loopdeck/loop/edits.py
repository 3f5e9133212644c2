"""What follows when the owner edits a started task, reopens a landed one, or gives its id to another task."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import landing, phases, wording
from loopdeck.loop.effects import Compose, MarkTask, Rebase, RunReview, TakeCandidate
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.loop.values import Ticket
from loopdeck.model.loop import Park, ParkReason, Phase

_SHOWN = (*phases.PROVED, Phase.STAGED)


def on_text(loop: MutableLoop, work: Work, text: str) -> Work:
    """Keep the task's new text until a prompt carries it to the lane."""
    loop.decide("edit", "the owner has edited it", work.id)
    return _outdate_review(replace(work, edit=text))


def on_ticket(loop: MutableLoop, work: Work, before: Ticket) -> Work:
    if set(work.ticket.waits_for) - set(before.waits_for):
        work = replace(work, lacks_dependency=True)
    if (work.ticket.check, work.ticket.criteria) != (before.check, before.criteria):
        # What was shown belongs to the task as it was.
        work = _outdate_review(work)
        return phases.enter(loop, work, Phase.PROVING) if work.phase in _SHOWN else work
    return work


def _outdate_review(work: Work) -> Work:
    """The task's text has changed, so no verdict or approval that was given for the old text counts."""
    return replace(work, review=work.review and replace(work.review, outdated=True), merge_approved=False)


def recall(loop: MutableLoop, work: Work) -> Work:
    """Send finished work back to its lane, if the task has changed under it."""
    if (work.edit or work.lacks_dependency) and work.phase in (Phase.PROVING, *_SHOWN):
        return phases.send_back(loop, replace(work, commit=""), "")
    return work


def waits_for(loop: MutableLoop, work: Work) -> list[str]:
    """Return what must land before the task's lane goes on, because the owner added it after the start."""
    return landing.missing(loop, work.ticket) if work.lacks_dependency else []


def pass_on(loop: MutableLoop, work: Work, *, same_lane: bool) -> Work:
    """Add the changes to the task's next prompt. A new lane finds the new text in its brief."""
    parts = [work.prompt]
    if work.lacks_dependency and (work.candidate or loop.doing(TakeCandidate, work.id)):
        onto = landing.base_for(loop, work.ticket)
        loop.do(Rebase(loop.new_id(), work.id, work.workspace, onto), track=work.id)
        parts.append(wording.NEW_BASE)
    if work.edit and same_lane:
        parts.append(wording.edited(work))
    prompt = "\n\n".join(filter(None, parts)) or (wording.INTERRUPTED if same_lane else "")
    return replace(work, prompt=prompt, edit="", lacks_dependency=False)


def set_aside_replaced(loop: MutableLoop, work: Work) -> Work:
    loop.questions.pop(work.id, None)
    if work.phase is Phase.PARKED:
        return work
    why = Park(ParkReason.OWNER, "its id now belongs to another task", "it is added to the board again")
    return phases.park(loop, work, why, mark=False)


def make_way(loop: MutableLoop) -> None:
    """Forget a task's earlier run, so that the board's open task with that id can start."""
    for work in list(loop.works.values()):
        if not landing.is_superseded(loop, work) or _is_in_use(loop, work):
            continue
        assert loop.tickets is not None
        ticket = loop.tickets[work.id]
        if work.phase is Phase.LANDED:
            before = f"landed as {work.commit[:12]}"
        else:
            before = f"is kept in the worktree of lane {work.workspace}" if work.workspace else "had not begun"
        if ticket.is_other_than(work.ticket):
            loop.decide("replaced", f"the id is now another task's. The work on {work.ticket.title} {before}", work.id)
        else:
            loop.decide("reopened", f"it {before}, and is open on the board again", work.id)
        del loop.works[work.id]
        if not ticket.admitted:
            loop.tickets = {task: each for task, each in loop.tickets.items() if task != work.id}


def _is_in_use(loop: MutableLoop, work: Work) -> bool:
    staged = loop.landing.staged
    if work.phase not in (Phase.LANDED, Phase.PARKED) or loop.landing.batch_of(work.id):
        return True
    return bool(staged and work.id in staged.commits) or any(
        job.track == work.id
        or (isinstance(job.effect, MarkTask | RunReview) and job.effect.task == work.id)
        or (isinstance(job.effect, Compose) and work.id in job.effect.candidates)
        for job in loop.jobs.values()
    )
