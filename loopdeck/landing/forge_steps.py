"""What a pull request asks of its forge, and the answers. Each step looks before it writes, so it may be repeated."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from loopdeck.landing.events import Result
from loopdeck.model.pulls import CiCheck, MergeAnswer, PullFacts, PullReviews


@dataclass(frozen=True, slots=True)
class PublishPull:
    """Push the gated head without force, and see that a pull request into `base` exists.

    Answered by `PullPublished`, or by `BranchMoved` when somebody has pushed to the branch.
    """

    id: str
    head: str
    base: str
    type: Literal["publish_pull"] = "publish_pull"


@dataclass(frozen=True, slots=True)
class ReadPull:
    """Answered by `PullRead`."""

    id: str
    head: str
    type: Literal["read_pull"] = "read_pull"


@dataclass(frozen=True, slots=True)
class MergePull:
    """Merge exactly this head, unless the target has a commit that it lacks. Answered by `PullMergeTried`."""

    id: str
    head: str
    type: Literal["merge_pull"] = "merge_pull"


@dataclass(frozen=True, slots=True)
class CommentOnPull:
    id: str
    key: str
    text: str
    type: Literal["comment_on_pull"] = "comment_on_pull"


@dataclass(frozen=True, slots=True)
class RerunCi:
    id: str
    job: int
    type: Literal["rerun_ci"] = "rerun_ci"


@dataclass(frozen=True, slots=True)
class TellOwner:
    """Leave a note in the inbox, which outlasts the pull request."""

    id: str
    title: str
    text: str
    keep: str = ""
    """A commit to keep under a ref, which the note then names."""
    type: Literal["tell_owner"] = "tell_owner"


ForgeStep = PublishPull | ReadPull | MergePull | CommentOnPull | RerunCi | TellOwner


@dataclass(frozen=True, slots=True)
class PullReading:
    """The forge and the remote at one moment."""

    tip: str
    """Of the target."""
    facts: PullFacts | None = None
    """None until the pull request has been opened."""
    branch_tip: str = ""
    behind: bool = False
    """The gated head lacks the target's tip."""
    checks: tuple[CiCheck, ...] = ()
    """Those that count, on the branch's tip."""
    all_checks_known: bool = True
    """False when nothing says which checks to expect, so that more may yet appear."""
    red_on_target: tuple[str, ...] = ()
    reviews: PullReviews = field(default_factory=PullReviews)
    merged_tree: str = ""


@dataclass(frozen=True, slots=True)
class PullPublished(Result):
    facts: PullFacts


@dataclass(frozen=True, slots=True)
class BranchMoved(Result):
    tip: str


@dataclass(frozen=True, slots=True)
class PullRead(Result):
    reading: PullReading


@dataclass(frozen=True, slots=True)
class PullMergeTried(Result):
    answer: MergeAnswer
    reason: str = ""
