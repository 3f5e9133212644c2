"""Tasks that conflict in the same file resolve it one after another. Side by side, all but one would conflict again."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import admission
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE
from loopdeck.loop.state import Conflict, Work
from loopdeck.model.loop import Phase

PATIENCE_S = 30 * MINUTE
"""A lane that is slow, or at a usage limit, holds the others no longer than this."""
_UNDER_WAY = (Phase.QUEUED, Phase.WORKING, Phase.PROVING, Phase.REVIEW, Phase.LANDING)


def note(loop: MutableLoop, work: Work, paths: tuple[str, ...]) -> Work:
    """The task conflicts with the target. Its lane is to resolve that now, unless it has to wait its turn."""
    work = replace(work, conflict=Conflict(paths, loop.now))
    return work if ahead_of(loop, work) else replace(work, conflict=Conflict(paths, loop.now, sent_back=True))


def ahead_of(loop: MutableLoop, work: Work) -> str:
    """The task that is resolving a conflict in one of the same files, and is to land first."""
    if work.conflict is None or work.conflict.sent_back:
        return ""
    for other in loop.works.values():
        theirs = other.conflict
        if other.id == work.id or not (theirs and theirs.sent_back and set(theirs.paths) & set(work.conflict.paths)):
            continue
        is_moving = other.phase in _UNDER_WAY and not (
            other.blocked or other.red_base or admission.waits_for_owner(loop, other)
        )
        if is_moving and not loop.due(theirs.at + PATIENCE_S):
            return other.id
    return ""
