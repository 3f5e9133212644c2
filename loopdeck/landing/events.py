"""The answers to the landing queue's effects."""

from __future__ import annotations

from loopdeck.landing.values import Composition, RedCommand, Rejection
from loopdeck.model.frozen import frozen


@frozen
class Event:
    at: float
    """Seconds since the epoch."""


@frozen
class Result(Event):
    id: str


@frozen
class Done(Result):
    pass


@frozen
class Failed(Result):
    """The effect could not be carried out. A red gate is no such failure."""

    reason: str
    of_machine: bool = False
    """A lane's worktree could not be made or set up, which no other provider would change."""


@frozen
class Checked(Result):
    reds: tuple[RedCommand, ...] = ()


@frozen
class Composed(Result):
    composition: Composition
    """With every candidate rejected, its commit is its base."""
    rejected: tuple[Rejection, ...] = ()


@frozen
class TargetMoved(Result):
    pass


@frozen
class Collided(Result):
    """The owner's uncommitted edits are in the way."""

    paths: tuple[str, ...]


@frozen
class PushRefused(Result):
    reason: str
    behind: bool = False
    """The remote has commits that the target lacks."""
    foreign: tuple[str, ...] = ()
    """Commits that would be pushed, that loopdeck did not make and that are not approved."""
