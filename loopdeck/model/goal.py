"""A goal as it is shown."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Stage(StrEnum):
    PROPOSING = "proposing"
    CONFIRMING = "confirming"
    """Its criteria wait for the owner."""
    STARTING = "starting"
    """Its commands are being tried on the code as it is."""
    WORKING = "working"
    CHECKING = "checking"
    SIGNING = "signing"
    """Every command passes, and a manual criterion waits for the owner."""
    READY = "ready"
    """Every criterion is met, and the merge waits for the owner."""
    HELD = "held"
    """The owner has said not yet."""
    MERGING = "merging"
    ESCALATED = "escalated"
    MERGED = "merged"
    DONE = "done"
    """Every criterion is met, and there is nothing to merge."""
    STOPPED = "stopped"


ENDED = (Stage.MERGED, Stage.DONE, Stage.STOPPED)


class Standing(StrEnum):
    UNCHECKED = "unchecked"
    RUNNING = "running"
    PASSING = "passing"
    FAILING = "failing"


@dataclass(frozen=True, slots=True)
class CriterionView:
    text: str
    command: str
    """Empty for one that the owner signs off."""
    state: Standing
    passed_before: bool
    """Its command passed before any work, so it says nothing about the work."""


@dataclass(frozen=True, slots=True)
class Counts:
    turns: int = 0
    checks: int = 0
    worked_s: float = 0.0
    """Without the time in which it waited for the owner or a provider, or the deck was down."""
    tokens: int = 0
    """As the provider reports them, without cache reads."""


@dataclass(frozen=True, slots=True)
class GoalView:
    name: str
    text: str
    stage: Stage
    provider: str
    agent: str
    branch: str
    """Empty when it works in place, and so is `worktree`."""
    worktree: str
    target: str
    criteria: tuple[CriterionView, ...]
    counts: Counts
    started_at: float
    ended_at: float | None
    note: str
    """Why it stands still, or how it ended."""
    paused: bool = False
    overnight: bool = False

    @property
    def passing(self) -> int:
        return sum(each.state is Standing.PASSING for each in self.criteria)

    def elapsed_s(self, now: float) -> float:
        return (self.ended_at or now) - self.started_at
