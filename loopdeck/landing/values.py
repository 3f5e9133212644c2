"""The facts that pass between the landing queue and the runner."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.landing.concerns import Concern
from loopdeck.model.frozen import frozen


@frozen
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
    concerns: tuple[Concern, ...] = ()
    """What the worktree holds and the commit does not, until somebody decides about it."""
    left_out: tuple[str, ...] = ()
    """Litter, and what the owner said to leave out."""
    allowed: tuple[Concern, ...] = ()
    """What the commit may hold on the owner's word."""


class CheckPurpose(StrEnum):
    GATE = "gate"
    LANE_GATE = "lane-gate"
    CHECK = "check"
    CHECK_AT_BASE = "check-at-base"
    TESTS_AT_BASE = "tests-at-base"
    GATE_AT_BASE = "gate-at-base"


@frozen
class RedCommand:
    """A command that failed."""

    command: str
    output: str = ""
    tests: tuple[str, ...] = ()
    """The failed tests of its JUnit report."""
    excusable: bool = True
    """False when it timed out, changed tracked files or could not be set up: no charter excuses that."""

    def is_excused_by(self, named: tuple[str, ...]) -> bool:
        covered = self.command in named or (bool(self.tests) and all(test in named for test in self.tests))
        return self.excusable and covered

    how: str = ""
    """Such as `fails with exit status 2`."""


@frozen
class Rejection:
    """A candidate that was left out of a batch."""

    task: str
    kind: str
    """`conflict`, `hook` (a hook or the rebuild of generated files refused it), `collision` (the owner's edits) or
    `commit` (not even an empty commit can be made with its message)."""
    detail: str
    paths: tuple[str, ...] = ()
    """The files that conflict."""


@frozen
class Composition:
    """Candidates as commits on a base."""

    base: str
    commit: str
    tree: str
    commits: dict[str, str]
    """By task."""


@frozen
class RedBase:
    """A commit on which the gate fails without any lane's work."""

    commit: str
    reds: tuple[RedCommand, ...]
