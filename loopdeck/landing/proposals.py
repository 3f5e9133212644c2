"""What passes between a pull request and its author: the loop, goal or single agent whose work it holds.

A pull request is a submitter of its own, because it may outlast its author by days.
"""

from __future__ import annotations

from enum import StrEnum
from typing import Literal

from loopdeck.landing.events import Event
from loopdeck.landing.values import Candidate
from loopdeck.model.frozen import frozen
from loopdeck.model.pulls import PullStage, PullView


class Author(StrEnum):
    TASK = "task"
    GOAL = "goal"
    AGENT = "agent"


@frozen
class DoneMark:
    """What the board is told of a task when its pull request has merged."""

    ticks: tuple[int, ...] = ()
    origin: str = ""
    revision: str = ""
    loop: str = ""


@frozen
class Proposal:
    """One round of an author's work. It becomes one commit."""

    id: str
    candidate: Candidate
    title: str
    gate: tuple[str, ...]
    checks: tuple[str, ...] = ()
    red_at_base: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    """The keys of the runs that have passed on this candidate, which are not repeated."""
    description: str = ""
    """What was asked for, where no board has that."""
    summary: str = ""
    """The author's own words."""
    criteria: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    """What loopdeck measured, a sentence each."""
    on: str = ""
    """The commit of the branch that the author's files were brought up to, if they were."""
    below: str = ""
    """The key of the pull request that it is stacked on."""
    answers: tuple[str, ...] = ()
    """The reviewers' comments that the author was given."""
    may_merge: bool = False
    done: DoneMark = DoneMark()


@frozen
class PullRepair:
    """What a pull request needs of its author."""

    kind: Literal["check", "comments", "conflict", "gate", "commit"]
    failure: str
    """One line, the same for the same failure."""
    evidence: str
    comments: tuple[str, ...] = ()
    onto: str = ""
    """The newer base on which it conflicts or fails."""


@frozen
class PullReport:
    key: str
    author: Author
    shown: PullView
    proposal: str
    """The id of the newest that it has."""
    candidate: Candidate
    head: str = ""
    """The newest commit that has passed the gate."""
    base: str = ""
    """The commit of its base that the head contains."""
    branch_tip: str = ""
    """The head, or what somebody has pushed on top of it."""
    on: str = ""
    """The commit whose files the author has."""
    below: str = ""
    repair: PullRepair | None = None
    is_pushed: bool = False
    """The forge has the newest proposal."""
    is_moving: bool = False
    """Something will happen to it without a person."""
    merged_as: str = ""
    done: DoneMark = DoneMark()
    merged_at: float = 0.0

    @property
    def is_open(self) -> bool:
        return not self.shown.has_ended

    @property
    def is_merged(self) -> bool:
        return self.shown.stage is PullStage.MERGED


@frozen
class PullTie:
    """What an author knows of the pull request of one piece of work."""

    key: str = ""
    """Empty until it has asked for one."""
    report: PullReport | None = None
    proposal: str = ""
    commit: str = ""
    """The candidate that it proposed. Empty once the work has gone back to its lane."""
    may_merge: bool | None = None
    """What it last said of that."""
    on: str = ""
    below: str = ""
    answers: tuple[str, ...] = ()
    """These three are for its next proposal."""


@frozen
class PullSeen(Event):
    """To an author, and to the pull requests that are stacked on this one."""

    report: PullReport


@frozen
class ProposeWork:
    """Give the proposal to the pull request of that key, which is made if there is none."""

    id: str
    key: str
    subject: str
    proposal: Proposal
    type: Literal["propose"] = "propose"


@frozen
class AllowMerge:
    id: str
    key: str
    allowed: bool
    type: Literal["allow_merge"] = "allow_merge"


@frozen
class ResumePull:
    """Bring what the pull request's branch holds into the author's worktree, with markers where that conflicts.

    A worktree that is gone is made again from the report's candidate.
    """

    id: str
    task: str
    workspace: str
    report: PullReport
    type: Literal["resume_pull"] = "resume_pull"
