"""The facts that pass between the rules and the runner."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from loopdeck.model.loop import LaneRole


@dataclass(frozen=True, slots=True)
class Ticket:
    """What the rules need to know of an unfinished task."""

    id: str
    title: str
    check: str = ""
    criteria: tuple[str, ...] = ()
    role: LaneRole = LaneRole.WORKER
    guarded: bool = False
    """Known to be guarded before any file has changed, by the repository's tier or the task's scope."""
    hold: str = ""
    """Why the board keeps it from starting."""
    waits_for: tuple[str, ...] = ()
    started: bool = False
    parked: bool = False
    admitted: bool = True
    """The charter's priorities match it and its exclusions do not."""
    verify_on: str = ""
    """The date of its `verify:` label: it lands now, and its evidence comes then."""


@dataclass(frozen=True, slots=True)
class Candidate:
    """A worktree at one moment. With no paths, the lane has changed nothing."""

    commit: str
    tree: str
    base: str
    paths: tuple[str, ...] = ()
    guarded: tuple[str, ...] = ()
    """Why it needs a security review: each guarded path, and each weakened test."""
    tests_commit: str = ""
    """The base with only the candidate's test files; empty when it changes none, or nothing else."""
    same_as: str = ""
    """The reviewed candidate's commit, if this is the same change on another base."""


class Purpose(StrEnum):
    GATE = "gate"
    LANE_GATE = "lane-gate"
    CHECK = "check"
    CHECK_AT_BASE = "check-at-base"
    TESTS_AT_BASE = "tests-at-base"
    GATE_AT_BASE = "gate-at-base"


@dataclass(frozen=True, slots=True)
class Red:
    """A command that failed."""

    command: str
    output: str = ""
    tests: tuple[str, ...] = ()
    """The failed tests of its JUnit report."""
    excusable: bool = True
    """False when it timed out, changed tracked files or could not be set up: no charter excuses that."""


@dataclass(frozen=True, slots=True)
class Rejection:
    """A candidate that was left out of a batch."""

    task: str
    kind: str
    """`conflict`, `hook` (a hook or the rebuild of generated files refused it), `collision` (the owner's edits) or
    `commit` (not even an empty commit can be made with its message)."""
    detail: str
    paths: tuple[str, ...] = ()
    """The files that conflict."""


@dataclass(frozen=True, slots=True)
class Composition:
    """Candidates as commits on a base."""

    base: str
    commit: str
    tree: str
    commits: dict[str, str]
    """By task."""
