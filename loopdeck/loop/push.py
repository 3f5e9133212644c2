"""Getting landed work to the remote. Whatever goes wrong here holds the push and nothing else."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import findings, wording
from loopdeck.loop.draft import Draft
from loopdeck.loop.effects import Push, WatchCi
from loopdeck.loop.events import CiEnded, PushRefused
from loopdeck.loop.state import Remote
from loopdeck.loop.values import Composition
from loopdeck.model.charter import Land

_MAX_RACES = 5


def is_wanted(loop: Draft) -> bool:
    return bool(loop.remote.unpushed) and not loop.remote.held and not loop.halted


def needs_merge(loop: Draft) -> bool:
    return loop.remote.behind and is_wanted(loop) and loop.landing.staged is None


def advance(loop: Draft) -> None:
    if is_wanted(loop) and not (loop.remote.behind or loop.controls.paused or loop.doing(Push)):
        loop.do(Push(loop.new_id(), loop.remote.unpushed, loop.remote.approved))


def landed(loop: Draft, composition: Composition) -> None:
    """Each landing tries a held push again, unless it is held for the owner's word."""
    if loop.policy.land is Land.PUSH:
        remote = loop.remote
        held = remote.held if remote.foreign or remote.declined else ""
        behind = remote.behind and bool(composition.commits)
        loop.remote = replace(remote, unpushed=composition.commit, held=held, behind=behind)


def on_pushed(loop: Draft, push: Push) -> None:
    newer = loop.remote.unpushed if loop.remote.unpushed != push.commit else ""
    loop.remote = Remote(unpushed=newer, approved=loop.remote.approved)
    if loop.policy.watch_ci and not loop.halted:
        loop.do(WatchCi(loop.new_id(), push.commit))


def on_refused(loop: Draft, event: PushRefused) -> None:
    if event.foreign:
        loop.remote = replace(loop.remote, foreign=event.foreign)
        hold(loop, "it would publish commits that loopdeck did not make")
    elif event.behind and loop.remote.races < _MAX_RACES:
        loop.remote = replace(loop.remote, behind=True, races=loop.remote.races + 1)
    else:
        hold(loop, event.reason)


def hold(loop: Draft, reason: str) -> None:
    loop.remote = replace(loop.remote, held=wording.gist(reason) or "it was refused", behind=False)


def release(loop: Draft) -> None:
    """The owner's word, which covers the commits that were shown and no later ones."""
    remote = loop.remote
    if remote.foreign:
        loop.decide("control", f"the owner's own commits may be pushed: {', '.join(c[:12] for c in remote.foreign)}")
    loop.remote = Remote(remote.unpushed, approved=remote.approved + remote.foreign)


def decline(loop: Draft) -> None:
    loop.decide("control", "the owner will push")
    loop.remote = replace(loop.remote, declined=True)


def on_ci(loop: Draft, watch: WatchCi, event: CiEnded) -> None:
    commit = watch.commit[:12]
    if event.passed is None:
        loop.decide("ci", f"CI gave no result for {commit} in time")
    elif not event.passed:
        loop.decide("ci", f"CI failed on {commit}")
        findings.file_fix(loop, commit, event.output)
