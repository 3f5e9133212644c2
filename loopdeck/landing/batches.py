"""A turn at the target: compose a batch, gate that commit, and move the target to exactly that commit.

While gate slots are free, further batches are composed and gated on top of it. Their results only wait in the
submitter's `check_results`: nothing lands and nobody is blamed until a batch is the next, and its base is real.

In each step a submitter calls `advance`, acts on the news, and calls `start`. Answers to effects go to `answers`.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from loopdeck.landing import events as ev
from loopdeck.landing import gates, push, queue
from loopdeck.landing.effects import Compose, MoveTarget, StageCommit
from loopdeck.landing.state import Batch, CheckResult
from loopdeck.landing.submission import (
    IN_THE_WAY,
    EntryConflicts,
    EntryFails,
    EntryHeld,
    EntryLanded,
    EntryOnRedBase,
    EntryRefused,
    EntryStaged,
    EntryUnstaged,
    LandingEntry,
    LandingNews,
    Submission,
    Submitter,
)
from loopdeck.landing.values import CheckPurpose, Composition, RedBase, RedCommand
from loopdeck.model.charter import Land
from loopdeck.model.text import line

TRACK = "landing"
_GATHER_GATES = 2
_MAX_GATHER_S = 20 * 60.0
MAX_IN_FLIGHT = 8
_PASSED_KEPT = 32


def is_in_batch(by: Submitter, entry: str) -> bool:
    return by.landing.batch_of(entry) is not None


def is_in_red_batch(by: Submitter, entry: str) -> bool:
    """The next batch holds it and has failed the gate, be it only once."""
    composition = by.landing.batch.composition if by.landing.batch else None
    if composition is None or entry not in composition.commits:
        return False
    known = by.check_results.get(gates.key(CheckPurpose.GATE, by.terms.gate, composition.tree))
    return bool(known and known.reds)


def cannot_be_withdrawn(by: Submitter, entry: str) -> bool:
    """A ref is being moved to a commit that holds this entry, so it can no longer be withdrawn."""
    batch, staged = by.landing.batch, by.landing.staged
    is_staged = staged is not None and entry in staged.commits
    if by.landing.merging:
        return is_staged
    return batch is not None and batch.gated and (is_staged or entry in batch.tasks)


def advance(by: Submitter, submission: Submission) -> list[LandingNews]:
    """Drop what holds a withdrawn entry, and take the batches on through their gates."""
    entries, staged = submission.entries, by.landing.staged
    if staged and not all(task in entries and entries[task].staged for task in staged.commits):
        return _unstage(by)
    for place, each in enumerate(by.landing.in_flight):
        if not each.gated and (by.halted or not all(task in entries for task in each.tasks)):
            _keep(by, place)
            break
    batch, news = by.landing.batch, list[LandingNews]()
    if batch and batch.composition and not batch.gated:
        news = _gate(by, batch, batch.composition, [entries[task] for task in batch.tasks])
    for place, each in enumerate(by.landing.in_flight):
        if _has_failed(by, each, submission):
            _keep(by, place + 1)
            break
        if place and each.composition and each.composition.commits:
            _measure(by, each, [entries[task] for task in each.composition.commits])
    return news


def start(by: Submitter, submission: Submission) -> tuple[str, ...]:
    """Begin the next batch if it is this submitter's turn, or else stand in the line. Returns the entries in it."""
    name, chosen, waits = by.terms.name, list[LandingEntry](), False
    if by.terms.land is Land.PR:
        # It moves no branch that another's gate depends on, so it takes no turn.
        if not by.landing.batch and (chosen := _next_batch(by, submission)):
            _compose(by, chosen)
        return tuple(entry.id for entry in chosen)
    if not (by.landing.batch or by.landing.merging):
        by.queue = queue.with_turn(by.queue, name, landing=False, waiting=name in by.queue.waiting)
        if not (by.paused or by.halted):
            merges_remote = push.needs_merge(by)
            chosen = [] if merges_remote else _next_batch(by, submission)
            if (merges_remote or chosen) and not (waits := not queue.has_turn(by.queue, name)):
                _compose(by, chosen)
    elif _may_stack(by, submission) and (chosen := _next_batch(by, submission)):
        _compose(by, chosen)
    by.queue = queue.with_turn(by.queue, name, landing=bool(by.landing.batch or by.landing.merging), waiting=waits)
    return () if waits else tuple(entry.id for entry in chosen)


def _may_stack(by: Submitter, submission: Submission) -> bool:
    # The turn has to end for another submitter to have one, and for the remote's commits to be merged.
    if by.landing.merging or by.paused or by.halted or by.queue.waiting or push.needs_merge(by):
        return False
    batches = by.landing.in_flight
    # One that has passed is about to be the target, so the next need not be a guess.
    if batches[-1].gated or not batches[-1].composition or len(batches) >= MAX_IN_FLIGHT:
        return False
    return by.terms.gates_at_once > 1 and gates.has_free_slot(by) and not _has_failed(by, batches[-1], submission)


def _next_batch(by: Submitter, submission: Submission) -> list[LandingEntry]:
    # One that has resolved a conflict is composed first, so that nothing in its batch gives it another.
    ready = [entry for entry in submission.entries.values() if entry.ready and not is_in_batch(by, entry.id)]
    ready.sort(key=lambda entry: (not entry.has_resolved, entry.since))
    while suspects := by.landing.suspects:
        if part := [entry for entry in ready if entry.id in suspects[0]]:
            return part
        by.landing = replace(by.landing, suspects=suspects[1:])
    # Sent one by one, entries would keep a slow gate busy all night.
    patience_s = min(_GATHER_GATES * by.landing.gate_s, _MAX_GATHER_S)
    if ready and submission.more_is_coming and not by.due(min(entry.since for entry in ready) + patience_s):
        return []
    # What the owner has approved is not stacked with what they have not, and what was held delays nothing else.
    return [each for each in ready if each.approved] or [each for each in ready if not each.was_held] or ready


def _compose(by: Submitter, entries: list[LandingEntry]) -> None:
    below, suspects = by.landing.in_flight, by.landing.suspects
    batch = Batch(by.number("batch"), tuple(entry.id for entry in entries), is_part=bool(entries and suspects))
    onto = below[-1].composition if below else by.landing.staged
    by.landing = replace(by.landing, suspects=suspects[1 if entries else 0 :])
    _set(by, (*below, batch))
    candidates = {entry.id: entry.candidate for entry in entries}
    by.do(Compose(by.new_id(), batch.number, candidates, onto.commit if onto else "", not entries), track=TRACK)


def _tell_rejected(by: Submitter) -> list[LandingNews]:
    """Say what was left out of the next batch. If that is all of it, the one on top of it is the next."""
    news = list[LandingNews]()
    while (batch := by.landing.batch) and (composition := batch.composition):
        accepted = tuple(task for task in batch.tasks if task in composition.commits)
        for each in batch.rejected:
            if each.kind == "collision":
                news.append(EntryHeld(each.task, f"{IN_THE_WAY}: {each.detail}"))
            elif each.kind == "commit":
                news.append(EntryHeld(each.task, f"git refuses its commit, whatever is in it. {each.detail}"))
            elif each.kind != "conflict":
                news.append(EntryRefused(each.task, each.detail))
            elif not any(task in accepted for task in batch.tasks[: batch.tasks.index(each.task)]):
                news.append(EntryConflicts(each.task, composition.base, each.detail, each.paths))
            # Otherwise it may conflict with an entry of this batch, so it stays in the line for a later one.
        if accepted or not batch.tasks:
            by.landing = replace(by.landing, batch=replace(batch, tasks=accepted, rejected=()))
            break
        _set(by, by.landing.stacked)
    return news


def _runs(by: Submitter, entries: list[LandingEntry]) -> list[tuple[CheckPurpose, tuple[str, ...]]]:
    # The checks run again because the gate may excuse the very failure that an entry is there to end.
    own = [(CheckPurpose.CHECK, (command,)) for entry in entries for command in entry.checks]
    return [*own, (CheckPurpose.GATE, by.terms.gate)]


def _measure(by: Submitter, batch: Batch, entries: list[LandingEntry]) -> tuple[CheckPurpose, CheckResult | None]:
    """The first of the batch's runs that has not passed, or else the last."""
    for purpose, commands in _runs(by, entries):
        measure = gates.of_batch(by, batch, purpose, commands)
        if measure is None or measure.reds or measure.error:
            break
    return purpose, measure


def _has_failed(by: Submitter, batch: Batch, submission: Submission) -> bool:
    """A run of it has been red or broken, be it only once."""
    if batch.gated or not (composition := batch.composition):
        return False
    runs = _runs(by, [submission.entries[task] for task in composition.commits])
    known = (by.check_results.get(gates.key(purpose, commands, composition.tree)) for purpose, commands in runs)
    return any(each and (each.reds or each.error) for each in known)


def _gate(by: Submitter, batch: Batch, composition: Composition, entries: list[LandingEntry]) -> list[LandingNews]:
    purpose, measure = _measure(by, batch, entries)
    if measure is None:
        return []
    if measure.error:
        return _hold(by, batch.tasks, measure.error)
    if measure.reds:
        return _on_red(by, batch, composition, entries, purpose, measure)
    if not by.landing.merging:
        passed = (*by.landing.passed, composition.commit)[-_PASSED_KEPT:]
        by.landing = replace(by.landing, batch=replace(batch, gated=True), passed=passed)
        parts = (*(each.tasks for each in by.landing.stacked if each.is_part), *by.landing.suspects)
        if suspects := tuple(task for part in parts for task in part):
            gates.record_green_base(by, composition.commit, suspects)
        _deliver(by, composition, entries)
    return []


def _deliver(by: Submitter, composition: Composition, entries: list[LandingEntry]) -> None:
    """Where a gated commit goes. Only here and in `merge_staged` does anything leave the queue."""
    asks = by.terms.land is Land.ASK and not all(entry.approved for entry in entries)
    if by.landing.staged or asks or by.terms.land is Land.PR:
        by.do(StageCommit(by.new_id(), composition.commit), track=TRACK)
    else:
        by.do(MoveTarget(by.new_id(), composition.base, composition.commit), track=TRACK)


def merge_staged(by: Submitter, staged: Composition) -> None:
    """The owner's word. The commit has passed already, so it waits for no turn."""
    by.landing = replace(by.landing, merging=True)
    by.do(MoveTarget(by.new_id(), staged.base, staged.commit), track=TRACK)


def _on_red(
    by: Submitter,
    batch: Batch,
    composition: Composition,
    entries: list[LandingEntry],
    purpose: CheckPurpose,
    measure: CheckResult,
) -> list[LandingNews]:
    reds = measure.reds
    if by.terms.attended:
        gates.forget_reds(by)
    if by.terms.attended or not entries:
        return _split(by, batch, composition, reds)
    # Splitting blames nobody, so for that it is enough that the base has passed at any time.
    red_since = measure.red_since if len(entries) == 1 else 0.0
    base = gates.of_base(by, by.terms.gate, composition.base, batch.tasks, batch=batch.number, red_since=red_since)
    if base is None:
        return []
    if base.error:
        return _hold(by, batch.tasks, base.error)
    # An entry's check has passed on its own base, so whatever fails on this one may be what breaks it.
    if not (base.reds and (purpose is CheckPurpose.CHECK or gates.explains(base, reds))):
        return _split(by, batch, composition, reds)
    _end(by)
    news = list[LandingNews]()
    for entry in entries:
        if len(entries) > 1 and entry.candidate.base == composition.base:
            # It was proved on this very base, so it may be what mends it.
            by.landing = replace(by.landing, suspects=((entry.id,), *by.landing.suspects))
        else:
            news.append(EntryOnRedBase(entry.id, RedBase(composition.base, base.reds)))
    return news


def _split(by: Submitter, batch: Batch, composition: Composition, reds: tuple[RedCommand, ...]) -> list[LandingNews]:
    _end(by)
    if len(batch.tasks) == 1:
        return [EntryFails(batch.tasks[0], composition.base, reds)]
    if size := len(batch.tasks):
        # On top of the others, the last part has the tree that has just failed, and needs no slot.
        count = min(size, by.terms.gates_at_once + 1)
        parts = (batch.tasks[a:b] for a, b in pairwise(size * n // count for n in range(count + 1)))
        by.landing = replace(by.landing, suspects=(*parts, *by.landing.suspects))
    else:
        push.hold(by, f"merged with the remote's commits, the gate fails: {line(gates.names(reds))}")
    return []


def on_answer(
    by: Submitter, submission: Submission, effect: Compose | StageCommit | MoveTarget, event: ev.Result
) -> list[LandingNews]:
    # Only the topmost batch can be waiting for its commit.
    below, batch = by.landing.in_flight[:-1], by.landing.in_flight[-1] if by.landing.batch else None
    if isinstance(effect, Compose) and (batch is None or batch.number != effect.batch):
        return []
    match event, effect:
        case ev.Composed(composition=composition, rejected=rejected), Compose() if batch:
            _set(by, (*below, replace(batch, composition=composition, rejected=rejected)))
            return _tell_rejected(by)
        case ev.Failed(reason=reason), Compose() if batch:
            return _hold(by, batch.tasks, reason, keep=len(below))
        case ev.Done(), StageCommit():
            return _on_staged(by)
        case ev.Done(), MoveTarget():
            return _on_landed(by)
        case ev.TargetMoved(), MoveTarget():
            return _on_not_moved(by, submission)
        case ev.Collided(paths=paths), MoveTarget():
            return _on_not_moved(by, submission, f"{IN_THE_WAY}: {', '.join(paths)}", paths)
        case ev.Failed(reason=reason), _:
            return _on_not_moved(by, submission, reason)
    raise TypeError(f"{type(event).__name__} does not answer {type(effect).__name__}")


def _on_staged(by: Submitter) -> list[LandingNews]:
    composition, below = _gated(by), by.landing.staged
    news = list[LandingNews](EntryStaged(task, commit) for task, commit in composition.commits.items())
    if below:
        composition = replace(composition, base=below.base, commits=below.commits | composition.commits)
    by.landing = replace(by.landing, staged=composition)
    _set(by, by.landing.stacked)
    return news + _tell_rejected(by)


def _on_landed(by: Submitter) -> list[LandingNews]:
    composition = _gated(by)
    if by.landing.merging:
        # The tip that is known lies behind what was staged, and work must not be moved back to it.
        by.landing = replace(by.landing, staged=None, merging=False, tip="")
    else:
        _set(by, by.landing.stacked)
    push.landed(by, composition)
    return [*(EntryLanded(task, commit) for task, commit in composition.commits.items()), *_tell_rejected(by)]


def _on_not_moved(
    by: Submitter, submission: Submission, obstacle: str = "", paths: tuple[str, ...] = ()
) -> list[LandingNews]:
    """The ref is where it was. With no obstacle the target had moved, and the entries are composed and gated again."""
    tasks = tuple(_gated(by).commits)
    news = _unstage(by) if by.landing.merging else []
    _end(by)
    if not obstacle:
        return news
    # Only those that touch the paths are held, or all if none does. The rest go into the next batch.
    touching = {entry.id for entry in submission.entries.values() if set(paths) & set(entry.candidate.paths)}
    return news + _hold(by, tuple(task for task in tasks if task in touching) or tasks, obstacle)


def _hold(by: Submitter, tasks: tuple[str, ...], reason: str, keep: int = 0) -> list[LandingNews]:
    """A batch cannot go on, through no fault of its entries. `keep` is how many lie below it."""
    _keep(by, keep)
    if not tasks:
        push.hold(by, f"the remote's commits could not be merged: {reason}")
    return [EntryHeld(task, reason) for task in tasks]


def _gated(by: Submitter) -> Composition:
    """What a ref is being moved to."""
    batch = by.landing.batch
    composition = batch.composition if batch and batch.gated else by.landing.staged
    assert composition is not None
    return composition


def _unstage(by: Submitter) -> list[LandingNews]:
    staged = by.landing.staged
    by.landing = replace(by.landing, batch=None, stacked=(), staged=None, merging=False)
    return [EntryUnstaged(task) for task in staged.commits] if staged else []


def _end(by: Submitter) -> None:
    _keep(by, 0)


def _keep(by: Submitter, count: int) -> None:
    """Throw away all but the lowest batches. Their entries are in the line again, and their runs no longer wanted."""
    _set(by, by.landing.in_flight[:count])


def _set(by: Submitter, batches: tuple[Batch, ...]) -> None:
    by.landing = replace(by.landing, batch=batches[0] if batches else None, stacked=batches[1:])
