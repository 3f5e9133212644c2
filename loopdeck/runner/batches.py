"""The effects that compose a batch and move branches. All of this blocks."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import field
from pathlib import Path

from loopdeck.formats.guarded import matches
from loopdeck.landing import concerns
from loopdeck.landing.values import Candidate, Composition, Rejection
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.state import Work
from loopdeck.model.charter import Land, uses_forge
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo import landing, worktrees
from loopdeck.repo import target as remote
from loopdeck.repo.admission.sorting import in_history
from loopdeck.repo.candidates import with_markers
from loopdeck.repo.compose import COMMIT_ADVICE, Composer, Entry, Regenerate, subject_of
from loopdeck.repo.merging import CommitRefused
from loopdeck.runner.record import Run
from loopdeck.runner.workspaces import target_tip


@frozen
class BuiltCommits:
    """Candidates as commits on a base."""

    head: str
    commits: dict[str, str] = field(default_factory=dict)
    rejected: list[Rejection] = field(default_factory=list)


@frozen
class BranchWork:
    """A candidate that lands with the commits of its branch."""

    entry: str
    head: str
    commit: Callable[[Composer], str]
    """Commits what is pending, in a checkout of `head`. Raises `CommitRefused`."""
    merge_message: str
    fast_forward: bool = False


def compose(
    run: Run,
    effect: fx.Compose,
    build: Callable[[str, list[str]], BuiltCommits],
    may_have_markers: Callable[[str], bool] = lambda entry: True,
) -> ev.Composed:
    """Every road composes through here. `build` commits the entries that are admitted, on the base that it is given."""
    base = effect.onto or target_tip(run)
    left_out = {each.task: each for each in (*_colliding(run, effect), *_not_admitted(run, effect, may_have_markers))}
    admitted = [entry for entry in effect.candidates if entry not in left_out]
    built = build(base, admitted) if admitted or effect.merge_remote else BuiltCommits(base)
    run.git.set_ref(run.ref("batch"), built.head)
    composition = Composition(base, built.head, run.git.tree(built.head), built.commits)
    return ev.Composed(time.time(), effect.id, composition, (*left_out.values(), *built.rejected))


def _not_admitted(run: Run, effect: fx.Compose, may_have_markers: Callable[[str], bool]) -> list[Rejection]:
    """What a candidate must not hold, whatever the gate says. No gate would notice conflict markers in a README."""
    withheld = [
        Rejection(entry, "hook", f"These land only on the owner's word:\n{concerns.listed(found)}")
        for entry, candidate in effect.candidates.items()
        if (found := concerns.for_owner(candidate.concerns))
    ]
    return withheld + [
        Rejection(entry, "hook", f"Conflict markers are left in {', '.join(paths)}.")
        for entry, candidate in effect.candidates.items()
        if may_have_markers(entry) and (paths := with_markers(run.git, candidate.base, candidate.commit))
    ]


def _colliding(run: Run, effect: fx.Compose) -> list[Rejection]:
    """Found before the gate, these cost no run of it. Staging touches no checkout, so nothing collides with that."""
    if run.charter.land in (Land.ASK, Land.PR):
        return []
    touched = sorted({path for candidate in effect.candidates.values() for path in candidate.paths})
    edited = landing.collisions(run.git, run.record.target, touched)
    hits = {task: [path for path in edited if path in each.paths] for task, each in effect.candidates.items()}
    return [Rejection(task, "collision", ", ".join(paths)) for task, paths in hits.items() if paths]


def clean_start(run: Run, head: str, candidate: Candidate) -> str:
    """What a branch's candidate is committed on: its head, or its base if its commits hold what may not land."""
    if not in_history(run.git, candidate.base, head, candidate.tree, candidate.allowed):
        return head
    # The branch is about to move off these commits.
    worktrees.save(run.git, Path(run.name), head, "-commits")
    return candidate.base


def merge_commit(run: Run, base: str, branch: BranchWork, log: Path, stop: threading.Event) -> BuiltCommits:
    """It is made in a clean checkout, where a conflict harms nobody."""
    with run.checkouts(stop).lease(branch.head, log) as checkout:
        composer = Composer(checkout, log, run.timeout_s)
        try:
            head = branch.commit(composer)
        except CommitRefused as refusal:
            return BuiltCommits(base, rejected=[Rejection(branch.entry, "hook", str(refusal))])
        if not (branch.fast_forward and run.git.contains(head, base)):
            checkout.switch(base, log)
            if conflicts := composer.merge(head, branch.merge_message):
                return BuiltCommits(
                    base, rejected=[Rejection(branch.entry, "conflict", ", ".join(conflicts), conflicts)]
                )
            head = checkout.git.resolve("HEAD")
    return BuiltCommits(head, {branch.entry: head})


def compose_tasks(
    run: Run, effect: fx.Compose, works: Mapping[str, Work], stop: threading.Event
) -> tuple[ev.Composed, list[str]]:
    """A loop's batch, and the commits that were made for it."""
    theirs = remote.fetch(run.git, run.record.target) if effect.merge_remote else ""

    def build(base: str, tasks: list[str]) -> BuiltCommits:
        if effect.merge_remote:
            return BuiltCommits(_merge(run, effect, base, theirs or base, stop))
        template = run.settings().loop.commit_subject
        subjects = {task: subject_of(template, task, _title(run, works[task])) for task in tasks}
        entries = [
            Entry(task, subjects[task], effect.candidates[task].commit, works[task].ticket.text_digest)
            for task in tasks
        ]
        return commit_each(run, effect, base, entries, stop)

    def was_moved(task: str) -> bool:
        return bool(run.git.out("for-each-ref", run.ref(works[task].workspace, "before") + "-*"))

    composed = compose(run, effect, build, was_moved)
    base, head = composed.composition.base, composed.composition.commit
    return composed, run.git.out("rev-list", head, "--not", base, theirs or base).split()


def commit_each(run: Run, effect: fx.Compose, base: str, entries: list[Entry], stop: threading.Event) -> BuiltCommits:
    rejected: list[Rejection] = []
    settings, log = run.settings().loop, run.folder / f"batch{effect.batch}" / "setup.log"
    regenerate = Regenerate(settings.regenerate, lambda path: any(matches(glob, path) for glob in settings.generated))
    with run.checkouts(stop).lease(base, log) as checkout:
        composer = Composer(checkout, log, run.timeout_s)
        done = composer.compose(entries, regenerate)
        if done.failure:
            # Add the tasks one at a time, to see whose change the generator cannot take.
            sound: list[Entry] = []
            for entry in entries:
                checkout.switch(base, log)
                if failure := composer.compose([*sound, entry], regenerate).failure:
                    rejected.append(Rejection(entry.task, "hook", failure))
                else:
                    sound.append(entry)
            checkout.switch(base, log)
            done = composer.compose(sound, regenerate)
    if done.failure:
        raise Refusal(f"The generated files cannot be rebuilt: {done.failure}")
    rejected += [Rejection(task, "conflict", ", ".join(paths), paths) for task, paths in done.conflicts.items()]
    rejected += [Rejection(task, "hook", said) for task, said in done.refused.items()]
    rejected += [
        Rejection(task, "commit", f"{COMMIT_ADVICE} Git said: {said}") for task, said in done.uncommittable.items()
    ]
    return BuiltCommits(done.head, done.commits, rejected)


def _title(run: Run, work: Work) -> str:
    """An agent may have written it, and on a forge a subject can close any issue."""
    if not uses_forge(run.charter, run.record.facts):
        return work.ticket.title
    from loopdeck.forge.outgoing import closing_nothing  # Imported late: most repositories use no forge.

    return closing_nothing(work.ticket.title)


def _merge(run: Run, effect: fx.Compose, ours: str, theirs: str, stop: threading.Event) -> str:
    target = run.record.target
    if run.git.contains(ours, theirs):
        return ours
    if run.git.contains(theirs, ours):
        return theirs
    log, name = run.folder / f"batch{effect.batch}" / "setup.log", f"{target.remote}/{target.branch}"
    with run.checkouts(stop, set_up=False).lease(ours, log) as checkout:
        if conflicts := Composer(checkout, log, run.timeout_s).merge(theirs, f"Merge {name} into {target.branch}"):
            raise Refusal(f"{name} conflicts with {target.branch} in {', '.join(conflicts)}. Merge it yourself.")
        return checkout.git.resolve("HEAD")


def move_target(run: Run, effect: fx.MoveTarget) -> ev.Result:
    match landing.land(run.git, run.record.target, effect.base, effect.commit):
        case landing.Landed():
            return ev.Done(time.time(), effect.id)
        case landing.Moved():
            return ev.TargetMoved(time.time(), effect.id)
        case landing.OwnerEditsInTheWay(paths):
            return ev.Collided(time.time(), effect.id, paths)
        case landing.Blocked(reason):
            raise Refusal(reason)


def foreign_commits(run: Run, commit: str, remote_tip: str, known: Collection[str]) -> tuple[str, ...]:
    """The id and subject of each commit that a push would take along, but for the `known` ones."""
    there = remote_tip or f"--remotes={run.record.target.remote}"
    going = run.git.run("rev-list", "--format=%H %s", commit, "--not", there, "--")
    lines = going.checked().stdout.decode(errors="replace").split("\n")[1::2]
    return tuple(line for line in lines if line.partition(" ")[0] not in known)


def push(run: Run, effect: fx.Push, made: frozenset[str]) -> ev.Result:
    git, target = run.git, run.record.target

    def refused(reason: str, *, behind: bool = False, foreign: tuple[str, ...] = ()) -> ev.PushRefused:
        return ev.PushRefused(time.time(), effect.id, reason, behind, foreign)

    try:
        tip = remote.fetch(git, target)
    except Refusal as refusal:
        return refused(str(refusal))
    if tip and git.contains(tip, effect.commit):
        return ev.Done(time.time(), effect.id)
    if not git.contains(target_tip(run), effect.commit):
        return refused(f"{effect.commit[:10]} has been taken off {target.branch} since it landed.")
    known = made | {line.partition(" ")[0] for line in effect.approved}
    if foreign := foreign_commits(run, effect.commit, tip, known):
        return refused(f"{target.branch} has commits that loopdeck did not make.", foreign=foreign)
    if tip and not git.contains(effect.commit, tip):
        return refused(f"{target.remote} has commits that {target.branch} lacks.", behind=True)
    outcome, reason = remote.push(git, target, effect.commit)
    if outcome is remote.PushResult.DONE:
        return ev.Done(time.time(), effect.id)
    return refused(reason, behind=outcome is remote.PushResult.BEHIND)
