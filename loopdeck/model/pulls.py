"""A pull request: what a forge says of it, and how it is shown."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from enum import StrEnum
from fnmatch import fnmatchcase

from loopdeck.model.frozen import frozen


class CiState(StrEnum):
    PENDING = "pending"
    """Running, or required and not reported yet."""
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


@frozen
class CiCheck:
    name: str
    state: CiState
    url: str = ""
    said: str = ""
    """The check's own summary."""
    job: int = 0
    """The CI job that has its log and can be run again, if the forge ran it."""
    log: str = ""


@frozen
class ReviewerComment:
    """Written on a pull request by somebody with write access."""

    id: str
    author: str
    text: str
    where: str = ""
    """The file and line."""


@frozen
class PullFacts:
    number: int
    url: str
    head: str
    base: str
    """The branch that it is to be merged into."""
    is_open: bool = True
    merged_as: str = ""
    """The commit that its merge made."""
    merged_by: str = ""
    draft: bool = False
    conflicts: bool = False
    merged_at: float = 0.0
    """By the forge's clock."""


@frozen
class PullReviews:
    comments: tuple[ReviewerComment, ...] = ()
    approved_by: tuple[str, ...] = ()
    changes_wanted_by: tuple[str, ...] = ()


class MergeAnswer(StrEnum):
    MERGED = "merged"
    QUEUED = "queued"
    """The forge's merge queue has it."""
    MOVED = "moved"
    """The head or the target is no longer where it was gated."""
    REFUSED = "refused"


class PullStage(StrEnum):
    GATING = "gating"
    CHECKING = "checking"
    REPAIR = "repair"
    """A red check, a reviewer's comment, a conflict or the gate needs its author."""
    WAITING = "waiting"
    """For people, or for the pull request that it is stacked on."""
    MERGING = "merging"
    HELD = "held"
    MERGED = "merged"
    CLOSED = "closed"


@frozen
class PullView:
    subject: str
    """The task, goal or agent whose work it holds."""
    title: str
    stage: PullStage
    note: str
    """What it waits for, or how it ended."""
    branch: str
    base: str
    number: int = 0
    """0 until it has been opened."""
    url: str = ""
    checks: tuple[CiCheck, ...] = ()
    """Those that count, without their logs."""
    needs_owner: bool = False
    ended_at: float | None = None

    @property
    def name(self) -> str:
        return f"PR {self.number}" if self.number else "PR"

    @property
    def has_ended(self) -> bool:
        return self.stage in (PullStage.MERGED, PullStage.CLOSED)

    @property
    def brief(self) -> str:
        """Such as `PR 41 green`."""
        states = {check.state for check in self.checks}
        if self.stage in (PullStage.REPAIR, PullStage.HELD) and CiState.FAILED in states:
            return f"{self.name} red"
        if self.stage is PullStage.WAITING and states == {CiState.PASSED}:
            return f"{self.name} green"
        return f"{self.name} {self.stage}"

    @property
    def checks_line(self) -> str:
        return ", ".join(f"{check.name} {check.state}" for check in self.checks)


def counted(reported: Iterable[CiCheck], required: Collection[str]) -> tuple[CiCheck, ...]:
    """The checks that decide: the required ones, reported or not, or with none required all that were not skipped."""
    reported = tuple(reported)
    if not required:
        return tuple(check for check in reported if check.state is not CiState.SKIPPED)
    found: list[CiCheck] = []
    for name in required:
        # Gitea's rules may name checks by a pattern.
        matching = [check for check in reported if check.name == name or fnmatchcase(check.name, name)]
        found += matching or [CiCheck(name, CiState.PENDING)]
    return tuple(dict.fromkeys(found))
