"""A goal as it is shown."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen


class GoalStage(StrEnum):
    PROPOSING = "proposing"
    CONFIRMING = "confirming"
    """The proposed criteria wait for the owner."""
    STARTING = "starting"
    """The criteria's commands are being run before any work, to see which already pass."""
    WORKING = "working"
    CHECKING = "checking"
    SIGNING = "signing"
    """Every command passes, and a manual criterion waits for the owner."""
    READY = "ready"
    """Every criterion is met, and the merge waits for the owner."""
    HELD = "held"
    """The owner has put off the merge."""
    MERGING = "merging"
    ESCALATED = "escalated"
    MERGED = "merged"
    DONE = "done"
    """Every criterion is met, and there is nothing to merge."""
    STOPPED = "stopped"


ENDED = (GoalStage.MERGED, GoalStage.DONE, GoalStage.STOPPED)


class CriterionState(StrEnum):
    UNCHECKED = "unchecked"
    RUNNING = "running"
    PASSING = "passing"
    FAILING = "failing"


@frozen
class CriterionView:
    text: str
    command: str
    """Empty for a criterion that the owner signs off by hand."""
    state: CriterionState
    passed_before: bool
    """The command passed before any work, so its passing proves nothing."""


@frozen
class GoalCounts:
    turns: int = 0
    checks: int = 0
    worked_s: float = 0.0
    """Excludes time spent waiting for the owner or a provider, and time when the deck was down."""
    tokens: int = 0
    """As the provider reports them, without cache reads."""


@frozen
class GoalView:
    name: str
    text: str
    stage: GoalStage
    provider: str
    agent: str
    branch: str
    """Empty when the goal works in the main checkout, and then `worktree` is empty too."""
    worktree: str
    target: str
    criteria: tuple[CriterionView, ...]
    counts: GoalCounts
    started_at: float
    ended_at: float | None
    note: str
    """Why the goal is not moving, or how it ended."""
    paused: bool = False
    overnight: bool = False

    @property
    def passing(self) -> int:
        return sum(each.state is CriterionState.PASSING for each in self.criteria)

    def elapsed_s(self, now: float) -> float:
        return (self.ended_at or now) - self.started_at
