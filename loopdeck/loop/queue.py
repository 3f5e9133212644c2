"""Which tasks are ready, as the board and the owner have it."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import checks, edits, findings, landing, phases, wording
from loopdeck.loop.events import BoardRead, BoardUnreadable, Hold, ParkTask, Reorder, Retry
from loopdeck.loop.mutable import SETTLED, MutableLoop
from loopdeck.loop.pulls import authors
from loopdeck.loop.state import Work
from loopdeck.loop.values import Ticket
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Park, ParkReason, Phase
from loopdeck.model.task import id_key


def waiting(loop: MutableLoop) -> list[Ticket]:
    """The tasks that have not been started, best first."""
    tickets = [ticket for id, ticket in (loop.tickets or {}).items() if id not in loop.works]
    if loop.order:
        tickets.sort(key=lambda ticket: loop.order.index(ticket.id) if ticket.id in loop.order else len(loop.order))
    return tickets


def ready(loop: MutableLoop) -> list[Ticket]:
    return [ticket for ticket in waiting(loop) if not why_held(loop, ticket)]


def why_held(loop: MutableLoop, ticket: Ticket) -> str:
    if ticket.id in loop.held:
        return "held by you"
    if ticket.waits_for and not ticket.started and not ticket.parked:
        if ticket.waits_for[0] not in loop.works and not loop.pulls:
            # The usual case on a large board, and quick to tell.
            return ticket.hold
        # The board hears of a landing a moment after the loop, and of staged work not at all.
        return ticket.hold if ticket.gone or landing.missing(loop, ticket) else ""
    return ticket.hold


def on_unreadable(loop: MutableLoop, event: BoardUnreadable) -> None:
    """A loop that has read its board goes on with what it last knew. One that has not can only wait, and close."""
    if loop.tickets is None:
        loop.tickets, loop.no_board = {}, wording.line(event.reason, 400)
        loop.decide("trouble", f"the board cannot be read: {loop.no_board}")


def on_board(loop: MutableLoop, event: BoardRead) -> None:
    loop.no_board = ""
    tickets = [findings.admit(loop, ticket) for ticket in event.tickets] if loop.filed else event.tickets
    loop.tickets = {ticket.id: ticket for ticket in tickets if ticket.admitted or ticket.id in loop.works}
    for work in list(loop.works.values()):
        if work.phase is Phase.LANDED:
            continue
        if ticket := loop.tickets.get(work.id):
            if work.id in event.edited and not ticket.is_other_than(work.ticket):
                loop.save(edits.on_text(loop, work, event.edited[work.id]))
        elif authors.is_proposed(loop, work) or work.phase is Phase.IN_PULL:
            continue
        elif work.id in event.done and work.phase is not Phase.PARKED and not landing.cannot_be_withdrawn(loop, work):
            loop.questions.pop(work.id, None)
            why = Park(ParkReason.OWNER, "it was marked Done on the board meanwhile", "it is reopened")
            loop.save(phases.park(loop, work, why, mark=False))


def follow_board(loop: MutableLoop) -> None:
    """Bring started tasks in line with the board. One that is landing at this moment follows if that fails."""
    for work in list(loop.works.values()):
        if work.phase in (Phase.LANDED, Phase.IN_PULL) or landing.cannot_be_withdrawn(loop, work):
            continue
        ticket = (loop.tickets or {}).get(work.id, work.ticket)
        if ticket.is_other_than(work.ticket):
            loop.save(edits.set_aside_replaced(loop, work))
        else:
            loop.save(edits.recall(loop, _follow(loop, work, ticket)))


def _follow(loop: MutableLoop, work: Work, ticket: Ticket) -> Work:
    before = work.ticket
    if ticket == before:
        return work
    work = edits.on_ticket(loop, replace(work, ticket=ticket), before)
    # Until its own mark is written, the board may still show a park of the loop's that the owner has undone.
    newly_parked = ticket.parked and not before.parked and not phases.is_being_marked(loop, work.id)
    if newly_parked and work.phase is not Phase.PARKED:
        loop.questions.pop(work.id, None)
        return phases.park(loop, work, Park(ParkReason.OWNER, "it was parked on the board", "the owner retries it"))
    if ticket.excluded_by and not before.excluded_by:
        return set_aside(loop, work, f"it was labelled {ticket.excluded_by}")
    reopened = _is_to_do(ticket) and not _is_to_do(before)
    if work.phase is Phase.PARKED and reopened and not loop.controls.closing:
        return _retry(loop, work)
    return work


def _is_to_do(ticket: Ticket) -> bool:
    return ticket.admitted and not ticket.parked and not ticket.started


def on_reorder(loop: MutableLoop, event: Reorder) -> None:
    task = _unstarted(loop, event.task).id
    order = [ticket.id for ticket in ready(loop) if ticket.id != task]
    order.insert(max(event.position, 0), task)
    loop.order = tuple(order)


def on_hold(loop: MutableLoop, event: Hold) -> None:
    task = _unstarted(loop, event.task).id
    if task not in loop.held:
        loop.held += (task,)


def on_park(loop: MutableLoop, event: ParkTask) -> None:
    ticket = _find(loop, event.task)
    work = loop.works.get(ticket.id) or Work(ticket, Phase.QUEUED, loop.now)
    if work.phase in SETTLED:
        raise Refusal(f"{work.id} has {work.phase} already.")
    if landing.cannot_be_withdrawn(loop, work):
        raise Refusal(f"{work.id} has passed the gate and is landing at this moment, so it cannot be parked.")
    loop.save(set_aside(loop, work, event.why))


def set_aside(loop: MutableLoop, work: Work, why: str = "") -> Work:
    loop.questions.pop(work.id, None)
    if work.phase is Phase.PARKED:
        return work
    return phases.park(loop, work, Park(ParkReason.OWNER, why or "the owner parked it", "the owner retries it"))


def on_retry(loop: MutableLoop, event: Retry) -> None:
    ticket = _find(loop, event.task)
    work = loop.works.get(ticket.id)
    if loop.controls.closing:
        raise Refusal(f"{loop.policy.name} is closing and starts nothing more. Leave {ticket.id} to the next loop.")
    if work and work.phase is not Phase.PARKED:
        raise Refusal(f"{work.id} is neither held nor parked: its phase is {work.phase}.")
    if ticket.id not in (loop.tickets or {}) or ticket.gone:
        raise Refusal(f"{ticket.id} is no longer open on the board. Reopen it there first.")
    if ticket.id in loop.held and not work:
        loop.held = tuple(task for task in loop.held if task != ticket.id)
    elif needs := landing.missing(loop, ticket):
        raise Refusal(f"{ticket.id} needs {', '.join(needs)} first.")
    else:
        loop.save(_retry(loop, work) if work else phases.begin(loop, ticket))


def _retry(loop: MutableLoop, work: Work) -> Work:
    checks.forget_reds(loop)
    loop.decide("control", "the owner retries it", work.id)
    return phases.unpark(loop, work, work.prompt)


def _find(loop: MutableLoop, task: str) -> Ticket:
    for ticket in (*(work.ticket for work in loop.works.values()), *(loop.tickets or {}).values()):
        if id_key(ticket.id) == id_key(task):
            return ticket
    raise Refusal(f"{loop.policy.name} has no task {task}. `loopdeck status` lists its tasks.")


def _unstarted(loop: MutableLoop, task: str) -> Ticket:
    ticket = _find(loop, task)
    if ticket.id in loop.works:
        raise Refusal(f"{ticket.id} has left the queue: its phase is {loop.works[ticket.id].phase}.")
    return ticket
