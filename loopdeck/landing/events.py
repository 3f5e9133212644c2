"""The answers to the landing queue's effects."""

from __future__ import annotations

from dataclasses import dataclass

from loopdeck.landing.values import Composition, RedCommand, Rejection


@dataclass(frozen=True, slots=True)
class Event:
    at: float
    """Seconds since the epoch."""


@dataclass(frozen=True, slots=True)
class Result(Event):
    id: str


@dataclass(frozen=True, slots=True)
class Done(Result):
    pass


@dataclass(frozen=True, slots=True)
class Failed(Result):
    """The effect could not be carried out. A red gate is no such failure."""

    reason: str
    of_machine: bool = False
    """A lane's worktree could not be made or set up, which no other provider would change."""


@dataclass(frozen=True, slots=True)
class Checked(Result):
    reds: tuple[RedCommand, ...] = ()


@dataclass(frozen=True, slots=True)
class Composed(Result):
    composition: Composition
    """With every candidate rejected, its commit is its base."""
    rejected: tuple[Rejection, ...] = ()


@dataclass(frozen=True, slots=True)
class TargetMoved(Result):
    pass


@dataclass(frozen=True, slots=True)
class Collided(Result):
    """The owner's uncommitted edits are in the way."""

    paths: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class PushRefused(Result):
    reason: str
    behind: bool = False
    """The remote has commits that the target lacks."""
    foreign: tuple[str, ...] = ()
    """Commits that would be pushed, that loopdeck did not make and that are not approved."""
