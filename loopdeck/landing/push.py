"""Getting landed work to the remote. Whatever goes wrong here holds the push and nothing else."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing.effects import Push, WatchCi
from loopdeck.landing.events import PushRefused
from loopdeck.landing.state import PushState
from loopdeck.landing.submission import Submitter
from loopdeck.landing.values import Composition
from loopdeck.model.charter import Land
from loopdeck.model.text import gist

_MAX_RACES = 5


def is_wanted(by: Submitter) -> bool:
    return bool(by.remote.unpushed) and not by.remote.held and not by.halted


def needs_merge(by: Submitter) -> bool:
    return by.remote.behind and is_wanted(by) and by.landing.staged is None


def advance(by: Submitter) -> None:
    if is_wanted(by) and not (by.remote.behind or by.paused or by.doing(Push)):
        by.do(Push(by.new_id(), by.remote.unpushed, by.remote.approved))


def landed(by: Submitter, composition: Composition) -> None:
    """Each landing tries a held push again, unless it is held for the owner's word."""
    if by.terms.land is Land.PUSH:
        remote = by.remote
        held = remote.held if remote.foreign or remote.declined else ""
        behind = remote.behind and bool(composition.commits)
        by.remote = replace(remote, unpushed=composition.commit, held=held, behind=behind)


def on_pushed(by: Submitter, push: Push) -> None:
    newer = by.remote.unpushed if by.remote.unpushed != push.commit else ""
    by.remote = PushState(unpushed=newer, approved=by.remote.approved)
    if by.terms.watch_ci and not by.halted:
        by.do(WatchCi(by.new_id(), push.commit))


def on_refused(by: Submitter, event: PushRefused) -> None:
    if event.foreign:
        by.remote = replace(by.remote, foreign=event.foreign)
        hold(by, "it would publish commits that loopdeck did not make")
    elif event.behind and by.remote.races < _MAX_RACES:
        by.remote = replace(by.remote, behind=True, races=by.remote.races + 1)
    else:
        hold(by, event.reason)


def hold(by: Submitter, reason: str) -> None:
    by.remote = replace(by.remote, held=gist(reason) or "it was refused", behind=False)


def release(by: Submitter) -> None:
    """The owner's word, which covers the commits that were shown and no later ones."""
    remote = by.remote
    if remote.foreign:
        by.decide("control", f"the owner's own commits may be pushed: {', '.join(c[:12] for c in remote.foreign)}")
    by.remote = PushState(remote.unpushed, approved=remote.approved + remote.foreign)


def decline(by: Submitter) -> None:
    by.decide("control", "the owner will push")
    by.remote = replace(by.remote, declined=True)
