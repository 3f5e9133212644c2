"""Pushing the target branch after its loop has closed, on the owner's word. This blocks."""

from __future__ import annotations

from collections.abc import Collection

from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.model.errors import Refusal
from loopdeck.model.morning import PushOffer
from loopdeck.repo import target as remote
from loopdeck.runner import batches
from loopdeck.runner.record import Run


def unpushed(run: Run) -> tuple[str, ...]:
    """The id and subject of each commit that the remote lacked when it was last asked. It is not asked now."""
    tip = run.git.resolve(run.record.target.ref)
    return batches.foreign_commits(run, tip, "", ()) if tip else ()


def offer(run: Run, made: Collection[str]) -> PushOffer:
    """It is the branch as it is now, so that an undo or a merge since the loop goes along."""
    target = run.record.target
    tip, theirs = run.git.resolve(target.ref), remote.fetch(run.git, target)
    if not tip:
        raise Refusal(f"The branch {target.branch} no longer exists.")
    if theirs and not (run.git.contains(tip, theirs) or run.git.contains(theirs, tip)):
        raise Refusal(
            f"{target.remote} has commits that {target.branch} lacks. Merge them with `git pull --no-rebase`, "
            "run your tests, and push again."
        )
    return PushOffer(tip, f"{target.branch} to {target.remote}", batches.foreign_commits(run, tip, theirs, made))


def push(run: Run, shown: PushOffer, made: frozenset[str]) -> None:
    """By the loop's own rules: never forced, and with no commit of anyone else's that the owner was not shown."""
    result = batches.push(run, fx.Push("again", shown.commit, shown.foreign), made)
    if isinstance(result, ev.PushRefused):
        raise Refusal(f"The push was refused again: {result.reason}")
