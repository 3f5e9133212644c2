"""All that a goal knows, and what can happen to it besides a loop's events. It is stored as it is."""

from __future__ import annotations

from dataclasses import field
from enum import StrEnum

from loopdeck.loop.events import Event, LaneEvent
from loopdeck.loop.state import Loop
from loopdeck.model.frozen import frozen
from loopdeck.model.goal import GoalCounts, GoalStage
from loopdeck.model.merge import KnownGate
from loopdeck.model.stored import stored_as
from loopdeck.model.tools import CriteriaProposal


@frozen
class GoalCriterion:
    text: str
    command: str = ""
    """Empty for one that the owner signs off."""

    @property
    def label(self) -> str:
        if not self.command:
            return self.text
        return f"{self.text}: $ {self.command}" if self.text else f"$ {self.command}"


@frozen
class GoalLocation:
    """Where the work is done. Outside git, and before the first commit, only `root` is set."""

    root: str
    target: str = ""
    base: str = ""
    """The target's tip when the goal was set."""
    branch: str = ""
    worktree: str = ""


class Obstacle(StrEnum):
    TOO_RISKY = "too risky"
    UNDEFINED = "cannot define done"
    STUCK = "stuck"
    CAPPED = "stopped at a cap"
    CONFLICT = "cannot merge"
    """With the target as it is now: in the text, or in what the checks make of the two together."""
    BLOCKED = "cannot merge yet"


@frozen
class Halt:
    obstacle: Obstacle
    reason: str
    onto: str = ""
    """The target's tip that the work conflicts with."""


@frozen
class Goal:
    name: str
    text: str
    place: GoalLocation
    caps: GoalCounts
    """`checks` is how many may go by with no more criteria passing."""
    loop: Loop
    """Its lanes, effects and measures. The task that studies the repository is `study`, the one that works `name`."""
    started_at: float
    in_worktree: bool = False
    criteria: tuple[GoalCriterion, ...] = ()
    accepted: tuple[str, ...] = ()
    """The commands that the owner has written or confirmed. No other is ever run."""
    before: dict[str, bool] = field(default_factory=dict)
    """Whether each command passed before any work."""
    warned: tuple[str, ...] = ()
    """The commands that the owner confirmed knowing that they pass already."""
    confirmed: bool = False
    unasked: bool = False
    """The owner confirmed the criteria beforehand, so a warning is told and not asked."""
    defined_at: float = 0.0
    results: dict[str, bool] = field(default_factory=dict)
    """Whether each command passed when it last ran on the work."""
    passed: tuple[str, ...] = ()
    """The commands that passed in the last whole check."""
    best: int = 0
    fruitless_checks: int = field(default=0, metadata=stored_as("futile"))
    """Checks since more commands passed than ever before."""
    regressed: bool = field(default=False, metadata=stored_as("seesawed"))
    proof: str = ""
    signed: tuple[str, ...] = ()
    """The manual criteria that the owner has signed off on the candidate."""
    halt: Halt | None = None
    held: bool = False
    gate: KnownGate | None = None
    """The repository's, as it was last read."""
    counts: GoalCounts = field(default_factory=GoalCounts)
    granted_at: GoalCounts = field(default_factory=GoalCounts)
    """The counts when the owner last let it go on past a cap."""
    end: GoalStage | None = None
    ended_at: float | None = None

    @property
    def study(self) -> str:
        return f"{self.name}-study"

    def agent(self, lane: str) -> str:
        return f"{self.name}-{lane}"

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(each.command for each in self.criteria if each.command)

    @property
    def unsigned(self) -> tuple[GoalCriterion, ...]:
        return tuple(each for each in self.criteria if not each.command and each.text not in self.signed)

    @property
    def passing_before(self) -> tuple[str, ...]:
        return tuple(command for command in self.commands if self.before.get(command))

    @property
    def closed(self) -> bool:
        return self.end is not None and not self.loop.works and not self.loop.jobs


@frozen
class Proposed(LaneEvent):
    proposal: CriteriaProposal


@frozen
class Reported(LaneEvent):
    proof: str


@frozen
class TokensRead(Event):
    total: int
    """Of all its agents."""


@frozen
class GateRead(Event):
    gate: KnownGate


@frozen
class StopGoal(Event):
    """The owner ends the goal. Its worktree and branch stay."""


@frozen
class ReopenGoal(Event):
    """The owner wants the question again that they answered with Not yet."""


@frozen
class PullAsked(Event):
    """The owner wants a pull request in the place of the merge."""
