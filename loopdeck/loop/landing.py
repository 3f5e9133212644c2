"""A loop's side of the landing queue: which tasks it submits, and what the queue's news means for each."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import assert_never

from loopdeck.landing import answers, batches, gates
from loopdeck.landing import submission as submitted
from loopdeck.landing.effects import LandingEffect
from loopdeck.landing.proposals import DoneMark
from loopdeck.landing.state import Batch
from loopdeck.landing.values import Composition
from loopdeck.loop import admission, checks, conflicts, lanes, phases, red_base, shared_gate, tripwire, wording
from loopdeck.loop.effects import Rebase, RemoveWorkspace
from loopdeck.loop.events import Result
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE
from loopdeck.loop.pulls import authors
from loopdeck.loop.state import Loop, Work
from loopdeck.loop.values import Ticket
from loopdeck.model.charter import Land
from loopdeck.model.loop import Park, ParkReason, Phase
from loopdeck.model.task_versions import landed_note

_OFF_THE_BOARD = "it is no longer on the board, or its file cannot be read"


def cannot_be_withdrawn(loop: MutableLoop, work: Work) -> bool:
    return batches.cannot_be_withdrawn(loop, work.id)


def is_built_on(loop: MutableLoop, task: str) -> bool:
    """New lanes have this task's work in their base."""
    work, ticket = loop.works.get(task), (loop.tickets or {}).get(task)
    if authors.can_be_built_on(loop, task):
        return True
    if work is None or (ticket and ticket.gone) or is_superseded(loop, work):
        return False
    return work.phase in (Phase.LANDED, Phase.STAGED)


def is_superseded(loop: MutableLoop, work: Work) -> bool:
    """The board has an open task with this id that this work does not settle: a new one, or the same one reopened."""
    ticket = (loop.tickets or {}).get(work.id)
    # A ticket without a revision was stored by 0.1.0, which did not compare the board with git.
    if ticket is None or not ticket.revision:
        return False
    is_reopened = work.phase is Phase.LANDED and not ticket.gone and not phases.is_being_marked(loop, work.id)
    return is_reopened or ticket.is_other_than(work.ticket)


def missing(loop: MutableLoop, ticket: Ticket) -> list[str]:
    """Return the dependencies and subtasks that new lanes do not have in their base."""
    return [task for task in ticket.waits_for if not is_built_on(loop, task)] or authors.side_by_side(loop, ticket)


def base_for(loop: MutableLoop, ticket: Ticket) -> str:
    """The commit that a task is built on; empty for the target."""
    return loop.landing.staged.commit if loop.landing.staged else authors.stack(loop, ticket)


def waits_for(loop: MutableLoop, work: Work) -> list[Work]:
    """What it was built on, and what has been taken off the staging ref since."""
    return [loop.works[task] for task in work.ticket.waits_for if task in loop.works and not is_built_on(loop, task)]


def advance_task(loop: MutableLoop, work: Work) -> Work:
    # The merge of its pull request may close the task before the loop hears of that merge.
    if work.id in (loop.tickets or {}) or authors.is_proposed(loop, work):
        work = replace(work, blocked="") if work.blocked == _OFF_THE_BOARD else work
    elif not cannot_be_withdrawn(loop, work) and (work.blocked != _OFF_THE_BOARD or loop.due(work.retry_at)):
        # The owner may have archived it. Landed now, it could not be marked Done, and a later loop would redo it.
        return block(loop, work, _OFF_THE_BOARD)
    if not batches.is_in_batch(loop, work.id):
        for other in waits_for(loop, work):
            if other.phase is Phase.PARKED:
                why = Park(ParkReason.DEPENDENCY, f"it needs {other.id}, which is parked", f"{other.id} has landed")
                return phases.park(loop, work, why)
    return shared_gate.leave_red_batch(loop, work) or work


def advance(loop: MutableLoop) -> None:
    if loop.policy.land is Land.PR:
        return
    submission = _submission(loop)
    if news := batches.advance(loop, submission):
        _hear(loop, news)
        submission = _submission(loop)
    for task in batches.start(loop, submission):
        loop.save(replace(loop.works[task], red_base=None))


def on_answer(loop: MutableLoop, effect: LandingEffect, event: Result, took_s: float) -> None:
    _hear(loop, answers.on_answer(loop, _submission(loop), effect, event, took_s))


def merge(loop: MutableLoop, staged: Composition) -> None:
    """The owner's word. It holds even if the target has moved and the same candidates must be gated again."""
    for task in staged.commits:
        loop.save(replace(loop.works[task], merge_approved=True))
    batches.merge_staged(loop, staged)


def thrown_away(before: Loop, after: Loop) -> list[tuple[Batch, Batch]]:
    """Each stacked batch that a step has given up ahead of its turn, with the one below it."""
    left = {batch.number for batch in after.landing.in_flight}

    def has_landed(batch: Batch) -> bool:
        works = (work for task in batch.tasks if (work := after.works.get(task)))
        return batch.gated and all(work.phase in (Phase.LANDED, Phase.STAGED) for work in works)

    pairs = pairwise(before.landing.in_flight)
    return [(batch, below) for below, batch in pairs if batch.number not in left and not has_landed(below)]


def _submission(loop: MutableLoop) -> submitted.Submission:
    works = [work for work in loop.works.values() if work.phase in (Phase.LANDING, Phase.STAGED)]
    entries = {work.id: _entry(loop, work) for work in works if work.blocked != _OFF_THE_BOARD}
    ready = [entry for entry in entries.values() if entry.ready and not batches.is_in_batch(loop, entry.id)]
    if later := shared_gate.left_for_later(loop, [entry.id for entry in ready]):
        return submitted.Submission(entries | {task: replace(entries[task], ready=False) for task in later})
    return submitted.Submission(entries, more_is_coming=bool(ready) and _is_worth_waiting(loop, ready))


def _entry(loop: MutableLoop, work: Work) -> submitted.LandingEntry:
    assert work.candidate is not None
    staged = work.phase is Phase.STAGED
    waits = staged or waits_for(loop, work) or red_base.holds(loop, work) or conflicts.ahead_of(loop, work)
    return submitted.LandingEntry(
        work.id,
        work.candidate,
        checks=(work.ticket.check,) if work.ticket.check else (),
        ready=not waits and (not work.blocked or loop.due(work.retry_at)),
        since=work.since,
        staged=staged,
        approved=work.merge_approved,
        was_held=bool(work.blocked),
        has_resolved=bool(work.conflict and work.conflict.sent_back),
    )


def _is_worth_waiting(loop: MutableLoop, ready: list[submitted.LandingEntry]) -> bool:
    on_the_way = (work for work in loop.works.values() if work.phase in (Phase.PROVING, Phase.REVIEW))
    coming = any(not (work.red_base or admission.waits_for_owner(loop, work)) for work in on_the_way)
    # Each task that waits keeps a worktree and an agent.
    if not coming or len(ready) >= loop.policy.lanes:
        return False
    has_free_slot = sum(work.has_slot for work in loop.works.values()) < loop.policy.lanes
    return not any(entry.approved or (has_free_slot and loop.is_needed(entry.id)) for entry in ready)


def _hear(loop: MutableLoop, news: list[submitted.LandingNews]) -> None:
    for each in news:
        loop.save(_follow(loop, loop.works[each.entry], each))
        if isinstance(each, submitted.EntryFails | submitted.EntryOnRedBase):
            loop.green_in_a_row = 0
    if any(isinstance(each, submitted.EntryLanded) for each in news):
        checks.forget_landed(loop)


def _follow(loop: MutableLoop, work: Work, news: submitted.LandingNews) -> Work:
    match news:
        case submitted.EntryLanded():
            done = DoneMark(shown_criteria(work), work.ticket.origin, work.ticket.revision)
            return finish(loop, work, news.commit, landed_note(loop.policy.name, news.commit), done)
        case submitted.EntryStaged():
            return replace(phases.enter(loop, work, Phase.STAGED), commit=news.commit)
        case submitted.EntryUnstaged():
            return replace(phases.enter(loop, work, Phase.LANDING), commit="") if work.phase is Phase.STAGED else work
        case submitted.EntryConflicts():
            work = conflicts.note(loop, work, news.paths)
            if conflicts.ahead_of(loop, work):
                return work
            _rebase(loop, work, news.base)
            return tripwire.resolve_conflict(loop, work, wording.conflict(work, news.detail))
        case submitted.EntryRefused():
            return tripwire.repair(loop, work, "its commit is refused", wording.refused_commit(work, news.detail))
        case submitted.EntryFails():
            _rebase(loop, work, news.base)
            failure = f"the gate fails: {gates.names(news.reds)}"
            return tripwire.repair(loop, work, failure, wording.failed_in_batch(work, news.reds))
        case submitted.EntryOnRedBase():
            return red_base.hold(loop, work, news.base)
        case submitted.EntryHeld():
            return block(loop, work, news.reason)
        case _:
            assert_never(news)


def _rebase(loop: MutableLoop, work: Work, base: str) -> None:
    if work.candidate and work.candidate.base != base:
        loop.do(Rebase(loop.new_id(), work.id, work.workspace, base), track=work.id)


def block(loop: MutableLoop, work: Work, reason: str) -> Work:
    pause_s = min(max(loop.now - work.since, 10.0), 15 * MINUTE)
    return replace(work, blocked=wording.line(reason, 400), retry_at=loop.now + pause_s)


def finish(loop: MutableLoop, work: Work, commit: str, note: str, done: DoneMark) -> Work:
    work = phases.enter(loop, lanes.stop_worker(loop, work), Phase.LANDED)
    if work.workspace:
        loop.do(RemoveWorkspace(loop.new_id(), work.workspace, work.candidate), track=work.id)
    phases.mark_task(loop, replace(work.ticket, origin=done.origin, revision=done.revision), "done", note, done.ticks)
    # Only a reading from after the landing can say that the task is open again.
    loop.tickets = {task: ticket for task, ticket in (loop.tickets or {}).items() if task != work.id}
    if date := work.ticket.verify_on:
        later = f"it has landed, and can be verified from {date}"
        work = replace(work, park=Park(ParkReason.EVIDENCE_LATER, later, "`loopdeck verify` passes"))
    # Its story and its folder have the rest.
    work = replace(work, conflict=None, edit="")
    return replace(work, commit=commit, prompt="", reply="", review=None, failures=(), denied=(), tripped_by="")


def shown_criteria(work: Work) -> tuple[int, ...]:
    """The criteria that a reviewer found met on this very tree, and those that are the task's check."""
    review, check = work.review, work.ticket.check
    current = review and work.candidate and review.candidate.tree == work.candidate.tree
    met = review.verdict.met if review and review.verdict and current else ()
    return tuple(n for n, text in enumerate(work.ticket.criteria, 1) if n in met or (check and f"`{check}`" in text))
