"""The effects that compose a batch and move branches. All of this blocks."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping

from loopdeck.formats.guarded import matches
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.state import Work
from loopdeck.loop.values import Composition, Rejection
from loopdeck.model.charter import Land
from loopdeck.model.errors import Refusal
from loopdeck.repo import landing
from loopdeck.repo import target as remote
from loopdeck.repo.candidates import with_markers
from loopdeck.repo.compose import COMMIT_ADVICE, Composer, Entry, Regenerate, subject_of
from loopdeck.runner.record import Run
from loopdeck.runner.workspaces import target_tip


def compose(
    run: Run, effect: fx.Compose, works: Mapping[str, Work], stop: threading.Event
) -> tuple[ev.Composed, list[str]]:
    """The answer, and the commits that were made for it."""
    git, base = run.git, effect.onto or target_tip(run)
    theirs = remote.fetch(git, run.record.target) if effect.merge_remote else ""
    commits: dict[str, str] = {}
    rejected: list[Rejection] = []
    if effect.merge_remote:
        head = _merge(run, effect, base, theirs or base, stop)
    else:
        rejected = _unresolved(run, effect, works)
        rejected += [each for each in _colliding(run, effect) if each.task not in {other.task for other in rejected}]
        entries = [
            Entry(
                task, subject_of(run.settings().loop.commit_subject, task, works[task].ticket.title), candidate.commit
            )
            for task, candidate in effect.candidates.items()
            if task not in {rejection.task for rejection in rejected}
        ]
        head, commits = _commit(run, effect, base, entries, rejected, stop) if entries else (base, {})
    git.set_ref(run.ref("batch"), head)
    made = git.out("rev-list", head, "--not", base, theirs or base).split()
    return ev.Composed(time.time(), effect.id, Composition(base, head, git.tree(head), commits), tuple(rejected)), made


def _unresolved(run: Run, effect: fx.Compose, works: Mapping[str, Work]) -> list[Rejection]:
    """Markers that moving a lane to a new base left in its files. No gate would notice them in a README."""
    found = []
    for task, candidate in effect.candidates.items():
        was_moved = run.git.out("for-each-ref", run.ref(works[task].workspace, "before") + "-*")
        if was_moved and (paths := with_markers(run.git, candidate.base, candidate.commit)):
            found.append(Rejection(task, "hook", f"Conflict markers are left in {', '.join(paths)}."))
    return found


def _colliding(run: Run, effect: fx.Compose) -> list[Rejection]:
    """Found before the gate, these cost no run of it. Staging touches no checkout, so nothing collides with that."""
    if run.charter.land is Land.ASK:
        return []
    touched = sorted({path for candidate in effect.candidates.values() for path in candidate.paths})
    edited = landing.collisions(run.git, run.record.target, touched)
    hits = {task: [path for path in edited if path in each.paths] for task, each in effect.candidates.items()}
    return [Rejection(task, "collision", ", ".join(paths)) for task, paths in hits.items() if paths]


def _commit(
    run: Run, effect: fx.Compose, base: str, entries: list[Entry], rejected: list[Rejection], stop: threading.Event
) -> tuple[str, dict[str, str]]:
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
    return done.head, done.commits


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
        case landing.Collided(paths):
            return ev.Collided(time.time(), effect.id, paths)
        case landing.Blocked(reason):
            raise Refusal(reason)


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
    going = git.run("rev-list", "--format=%H %s", effect.commit, "--not", tip or f"--remotes={target.remote}", "--")
    lines = going.checked().stdout.decode(errors="replace").split("\n")[1::2]
    if foreign := tuple(line for line in lines if line.partition(" ")[0] not in known):
        return refused(f"{target.branch} has commits that loopdeck did not make.", foreign=foreign)
    if tip and not git.contains(effect.commit, tip):
        return refused(f"{target.remote} has commits that {target.branch} lacks.", behind=True)
    outcome, reason = remote.push(git, target, effect.commit)
    if outcome is remote.Push.DONE:
        return ev.Done(time.time(), effect.id)
    return refused(reason, behind=outcome is remote.Push.BEHIND)
