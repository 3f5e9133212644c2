"""One batch at a time: compose it, gate that commit, and move the target to exactly that commit."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import checks, conflicts, lanes, phases, push, red_base, tripwire, wording
from loopdeck.loop.draft import Draft
from loopdeck.loop.effects import Compose, MarkTask, MoveTarget, Rebase, RemoveWorkspace, Stage
from loopdeck.loop.events import Composed
from loopdeck.loop.policy import MINUTE
from loopdeck.loop.state import Batch, RedBase, Work
from loopdeck.loop.values import Composition, Purpose, Red
from loopdeck.model.charter import Land
from loopdeck.model.loop import Park, ParkReason, Phase

TRACK = "landing"
_OFF_THE_BOARD = "it is no longer on the board, or its file cannot be read"
_GATHER_GATES = 2
_MAX_GATHER_S = 20 * MINUTE


def is_built_on(loop: Draft, task: str) -> bool:
    """New lanes have this task's work in their base."""
    return task in loop.works and loop.works[task].phase in (Phase.LANDED, Phase.STAGED)


def is_in_batch(loop: Draft, work: Work) -> bool:
    return loop.landing.batch is not None and work.id in loop.landing.batch.tasks


def is_past_recall(loop: Draft, work: Work) -> bool:
    """A ref is being moved to a commit that holds this task."""
    batch = loop.landing.batch
    moving = loop.landing.merging or (batch is not None and batch.gated)
    return moving and (work.phase is Phase.STAGED or (is_in_batch(loop, work) and not loop.landing.merging))


def waits_for(loop: Draft, work: Work) -> list[Work]:
    """What it was built on, and what has been taken off the staging ref since."""
    return [loop.works[task] for task in work.ticket.waits_for if task in loop.works and not is_built_on(loop, task)]


def advance_task(loop: Draft, work: Work) -> Work:
    if work.id in (loop.tickets or {}):
        work = replace(work, blocked="") if work.blocked == _OFF_THE_BOARD else work
    elif not is_past_recall(loop, work) and (work.blocked != _OFF_THE_BOARD or loop.due(work.retry_at)):
        # The owner may have archived it. Landed now, it could not be marked Done, and a later loop would redo it.
        return _block(loop, work, _OFF_THE_BOARD)
    if not is_in_batch(loop, work):
        for other in waits_for(loop, work):
            if other.phase is Phase.PARKED:
                why = Park(ParkReason.DEPENDENCY, f"it needs {other.id}, which is parked", f"{other.id} has landed")
                return phases.park(loop, work, why)
    return work


def advance(loop: Draft) -> None:
    _drop_what_is_void(loop)
    batch = loop.landing.batch
    if batch and batch.composition and not batch.gated:
        _gate(loop, batch, batch.composition)
    if not (loop.landing.batch or loop.landing.merging or loop.controls.paused or loop.halted):
        _start_batch(loop)


def _drop_what_is_void(loop: Draft) -> None:
    staged = loop.landing.staged
    if staged and any(loop.works[task].phase is not Phase.STAGED for task in staged.commits):
        _unstage(loop)
    batch = loop.landing.batch
    if batch and not batch.gated:
        works = [loop.works[task] for task in batch.tasks]
        withdrawn = any(work.phase is not Phase.LANDING or work.blocked == _OFF_THE_BOARD for work in works)
        if withdrawn or loop.halted:
            _end_batch(loop)


def _start_batch(loop: Draft) -> None:
    works = [] if push.needs_merge(loop) else _next_batch(loop)
    if works or push.needs_merge(loop):
        batch = Batch(loop.number("batch"), tuple(work.id for work in works))
        loop.landing = replace(loop.landing, batch=batch)
        for work in works:
            loop.save(replace(work, red_base=None))
        candidates = {work.id: work.candidate for work in works if work.candidate}
        onto = loop.landing.staged.commit if loop.landing.staged else ""
        loop.do(Compose(loop.new_id(), batch.number, candidates, onto, merge_remote=not works), track=TRACK)


def _next_batch(loop: Draft) -> list[Work]:
    line = [work for work in loop.works.values() if work.phase is Phase.LANDING and not waits_for(loop, work)]
    line = [work for work in line if not red_base.holds(loop, work) and not conflicts.ahead_of(loop, work)]
    line = [work for work in line if not work.blocked or loop.due(work.retry_at)]
    # A task that has resolved a conflict is composed first, so that nothing in its batch gives it another.
    line.sort(key=lambda work: (not (work.conflict and work.conflict.sent_back), work.since))
    while loop.landing.suspects:
        part, *rest = loop.landing.suspects
        loop.landing = replace(loop.landing, suspects=tuple(rest))
        if works := [work for work in line if work.id in part]:
            return works
    if line and _gathers(loop, line):
        return []
    # What the owner has approved is not stacked with what they have not, and what was blocked delays nothing else.
    return [w for w in line if w.merge_approved] or [w for w in line if not w.blocked] or line


def _gathers(loop: Draft, line: list[Work]) -> bool:
    """Wait a little for work that is nearly there. Sent one by one, tasks keep a slow gate busy all night."""
    coming = any(work.phase in (Phase.PROVING, Phase.REVIEW) and not work.red_base for work in loop.works.values())
    # Each task that waits keeps a worktree and an agent.
    if not coming or len(line) >= loop.policy.lanes:
        return False
    has_free_slot = sum(work.seated for work in loop.works.values()) < loop.policy.lanes
    if any(work.merge_approved or (has_free_slot and loop.is_needed(work.id)) for work in line):
        return False
    return not loop.due(min(work.since for work in line) + min(_GATHER_GATES * loop.landing.gate_s, _MAX_GATHER_S))


def on_composed(loop: Draft, effect: Compose, event: Composed) -> None:
    batch, composition = loop.landing.batch, event.composition
    if batch is None or batch.number != effect.batch:
        return
    accepted = tuple(task for task in batch.tasks if task in composition.commits)
    for rejection in event.rejected:
        work = loop.works[rejection.task]
        if rejection.kind == "collision":
            work = _block(loop, work, f"your uncommitted edits are in its way: {rejection.detail}")
        elif rejection.kind == "commit":
            work = _block(loop, work, f"git refuses its commit, whatever is in it. {rejection.detail}")
        elif rejection.kind == "hook":
            work = tripwire.repair(loop, work, "its commit is refused", wording.refused_commit(work, rejection.detail))
        elif not any(task in accepted for task in batch.tasks[: batch.tasks.index(work.id)]):
            work = conflicts.note(loop, work, rejection.paths)
            if not conflicts.ahead_of(loop, work):
                work = _rebase(loop, work, composition)
                work = tripwire.resolve_conflict(loop, work, wording.conflict(work, rejection.detail))
        # Otherwise it may conflict with a task of this batch. It stays in the line until that one has landed or failed.
        loop.save(work)
    composed = replace(batch, tasks=accepted, composition=composition)
    loop.landing = replace(loop.landing, batch=composed if accepted or effect.merge_remote else None)


def _gate(loop: Draft, batch: Batch, composition: Composition) -> None:
    works = [loop.works[task] for task in batch.tasks]
    # The checks run again because the gate may excuse the very failure that a task is there to end.
    own = [(Purpose.CHECK, (work.ticket.check,)) for work in works if work.ticket.check]
    for purpose, commands in (*own, (Purpose.GATE, loop.policy.gate)):
        if (measure := checks.of_batch(loop, batch, purpose, commands)) is None:
            return
        if measure.error:
            return on_broken(loop, batch.number, measure.error)
        if measure.reds:
            return _on_red(loop, batch, composition, purpose, measure.reds)
    if loop.landing.merging:
        return
    loop.landing = replace(loop.landing, batch=replace(batch, gated=True))
    if suspects := tuple(task for part in loop.landing.suspects for task in part):
        checks.vouch_for(loop, composition.commit, suspects)
    if loop.landing.staged or (loop.policy.land is Land.ASK and not all(work.merge_approved for work in works)):
        loop.do(Stage(loop.new_id(), composition.commit), track=TRACK)
    else:
        loop.do(MoveTarget(loop.new_id(), composition.base, composition.commit), track=TRACK)


def _on_red(loop: Draft, batch: Batch, composition: Composition, purpose: Purpose, reds: tuple[Red, ...]) -> None:
    base = checks.of_base(loop, loop.policy.gate, composition.base, batch) if batch.tasks else checks.GREEN
    if base is None:
        return
    if base.error:
        return on_broken(loop, batch.number, base.error)
    # A task's check has passed on its own base, so whatever fails on this one may be what breaks it.
    if not (base.reds and (purpose is Purpose.CHECK or red_base.explains(base, reds))):
        return _bisect(loop, batch, composition, reds)
    _end_batch(loop)
    for work in (loop.works[task] for task in batch.tasks):
        if len(batch.tasks) > 1 and work.candidate and work.candidate.base == composition.base:
            # It was proved on this very base, so it may be what mends it.
            loop.landing = replace(loop.landing, suspects=((work.id,), *loop.landing.suspects))
        else:
            loop.save(red_base.hold(loop, work, RedBase(composition.base, base.reds)))


def _bisect(loop: Draft, batch: Batch, composition: Composition, reds: tuple[Red, ...]) -> None:
    _end_batch(loop)
    if not batch.tasks:
        push.hold(loop, f"merged with the remote's commits, the gate fails: {wording.line(checks.names(reds))}")
    elif len(batch.tasks) == 1:
        work = _rebase(loop, loop.works[batch.tasks[0]], composition)
        failure = f"the gate fails: {checks.names(reds)}"
        loop.save(tripwire.repair(loop, work, failure, wording.failed_in_batch(work, reds)))
    else:
        half = len(batch.tasks) // 2
        loop.landing = replace(loop.landing, suspects=(batch.tasks[:half], batch.tasks[half:], *loop.landing.suspects))


def _rebase(loop: Draft, work: Work, composition: Composition) -> Work:
    if work.candidate and work.candidate.base != composition.base:
        loop.do(Rebase(loop.new_id(), work.id, work.workspace, composition.base), track=work.id)
    return work


def on_staged(loop: Draft) -> None:
    composition, below = _gated(loop), loop.landing.staged
    for task, commit in composition.commits.items():
        loop.save(replace(phases.enter(loop, loop.works[task], Phase.STAGED), commit=commit))
    if below:
        composition = replace(composition, base=below.base, commits=below.commits | composition.commits)
    loop.landing = replace(loop.landing, batch=None, staged=composition)


def merge(loop: Draft, staged: Composition) -> None:
    """The owner's word. It holds even if the target has moved and the same candidates must be gated again."""
    for task in staged.commits:
        loop.save(replace(loop.works[task], merge_approved=True))
    loop.landing = replace(loop.landing, merging=True)
    loop.do(MoveTarget(loop.new_id(), staged.base, staged.commit), track=TRACK)


def on_landed(loop: Draft) -> None:
    composition = _gated(loop)
    if loop.landing.merging:
        # The tip that is known lies behind what was staged, and work must not be moved back to it.
        loop.landing = replace(loop.landing, staged=None, merging=False, tip="")
    else:
        _end_batch(loop)
    for task, commit in composition.commits.items():
        loop.save(_finish(loop, loop.works[task], commit))
    checks.forget_landed(loop)
    push.landed(loop, composition)


def on_not_moved(loop: Draft, obstacle: str = "", paths: tuple[str, ...] = ()) -> None:
    """The ref is where it was. With no obstacle the target had moved, and the tasks are composed and gated again."""
    tasks = tuple(_gated(loop).commits)
    if loop.landing.merging:
        _unstage(loop)
    _end_batch(loop)
    if obstacle:
        _hold(loop, tasks, obstacle, paths)


def on_broken(loop: Draft, number: int, reason: str) -> None:
    """The batch could not be composed or gated, through no fault of its tasks."""
    if (batch := loop.landing.batch) and batch.number == number:
        _end_batch(loop)
        _hold(loop, batch.tasks, reason)


def _hold(loop: Draft, tasks: tuple[str, ...], reason: str, paths: tuple[str, ...] = ()) -> None:
    """Hold the tasks that touch the paths, or all if none does. The rest go into the next batch."""
    works = [loop.works[task] for task in tasks]
    for work in [w for w in works if w.candidate and set(paths) & set(w.candidate.paths)] or works:
        loop.save(_block(loop, work, reason))
    if not works:
        push.hold(loop, f"the remote's commits could not be merged: {reason}")


def _block(loop: Draft, work: Work, reason: str) -> Work:
    pause_s = min(max(loop.now - work.since, 10.0), 15 * MINUTE)
    return replace(work, blocked=wording.line(reason, 400), retry_at=loop.now + pause_s)


def _finish(loop: Draft, work: Work, commit: str) -> Work:
    work = phases.enter(loop, lanes.stop_worker(loop, work), Phase.LANDED)
    loop.do(RemoveWorkspace(loop.new_id(), work.workspace, work.candidate), track=work.id)
    note = f"Landed by {loop.policy.name} as {commit[:12]}."
    loop.do(MarkTask(loop.new_id(), work.id, "done", note, _shown(work)), track=phases.BOARD)
    if date := work.ticket.verify_on:
        later = f"it has landed, and can be verified from {date}"
        work = replace(work, park=Park(ParkReason.EVIDENCE_LATER, later, "`loopdeck verify` passes"))
    # Its story and its folder have the rest.
    work = replace(work, conflict=None)
    return replace(work, commit=commit, prompt="", reply="", review=None, failures=(), denied=(), tripped_by="")


def _shown(work: Work) -> tuple[int, ...]:
    """The criteria that a reviewer found met on this very tree, and those that are the task's check."""
    review, check = work.review, work.ticket.check
    current = review and work.candidate and review.candidate.tree == work.candidate.tree
    met = review.verdict.met if review and review.verdict and current else ()
    return tuple(n for n, text in enumerate(work.ticket.criteria, 1) if n in met or (check and f"`{check}`" in text))


def _gated(loop: Draft) -> Composition:
    """What a ref is being moved to."""
    batch = loop.landing.batch
    composition = batch.composition if batch and batch.gated else loop.landing.staged
    assert composition is not None
    return composition


def _unstage(loop: Draft) -> None:
    for work in loop.live():
        if work.phase is Phase.STAGED:
            loop.save(replace(phases.enter(loop, work, Phase.LANDING), commit=""))
    loop.landing = replace(loop.landing, batch=None, staged=None, merging=False)


def _end_batch(loop: Draft) -> None:
    loop.landing = replace(loop.landing, batch=None)
