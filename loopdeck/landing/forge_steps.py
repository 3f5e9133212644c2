"""What a pull request asks of its forge, and the answers. Each step looks before it writes, so it may be repeated."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

from loopdeck.landing.events import Result
from loopdeck.model.frozen import frozen
from loopdeck.model.pulls import CiCheck, MergeAnswer, PullFacts, PullReviews


@frozen
class PublishPull:
    """Push the gated head without force, and see that a pull request into `base` exists.

    Answered by `PullPublished`, or by `BranchMoved` when somebody has pushed to the branch.
    """

    id: str
    head: str
    base: str
    type: Literal["publish_pull"] = "publish_pull"


@frozen
class ReadPull:
    """Answered by `PullRead`."""

    id: str
    head: str
    type: Literal["read_pull"] = "read_pull"


@frozen
class MergePull:
    """Merge exactly this head, unless the target has a commit that it lacks. Answered by `PullMergeTried`."""

    id: str
    head: str
    type: Literal["merge_pull"] = "merge_pull"


@frozen
class CommentOnPull:
    id: str
    key: str
    text: str
    type: Literal["comment_on_pull"] = "comment_on_pull"


@frozen
class RerunCi:
    id: str
    job: int
    type: Literal["rerun_ci"] = "rerun_ci"


@frozen
class TellOwner:
    """Leave a note in the inbox, which outlasts the pull request."""

    id: str
    title: str
    text: str
    keep: str = ""
    """A commit to keep under a ref, which the note then names."""
    type: Literal["tell_owner"] = "tell_owner"


ForgeStep = PublishPull | ReadPull | MergePull | CommentOnPull | RerunCi | TellOwner


@frozen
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


@frozen
class PullPublished(Result):
    facts: PullFacts


@frozen
class BranchMoved(Result):
    tip: str


@frozen
class PullRead(Result):
    reading: PullReading


@frozen
class PullMergeTried(Result):
    answer: MergeAnswer
    reason: str = ""
