"""All that a pull request knows. It is stored as it is, so a field that is added needs a default."""

from __future__ import annotations

from loopdeck.landing.events import Event
from loopdeck.landing.forge_steps import PullReading
from loopdeck.landing.proposals import Author, Proposal, PullRepair, PullReport
from loopdeck.loop.state import Loop
from loopdeck.model.frozen import frozen
from loopdeck.model.pulls import PullStage


@frozen
class BranchSources:
    """What a head is made from, besides the proposal."""

    branch_tip: str = ""
    """Of the pull request's branch on the remote."""
    base_branch: str = ""
    base: str = ""
    """The commit of the base branch; empty for the target's tip."""
    merged_below: str = ""
    """The last head of a pull request that it was stacked on, whose changes the target may have under other commits."""


@frozen
class Setback:
    """Something that is tried again, ever less often."""

    reason: str
    since: float
    last: float


@frozen
class Pull:
    key: str
    author: Author
    subject: str
    branch: str
    target: str
    proposal: Proposal
    loop: Loop
    """Its effects, its check results and its batch. It has no lanes."""
    ci_max_s: float
    may_merge: bool = False
    below: PullReport | None = None

    head: str = ""
    """The newest commit that has passed the gate. Nothing else is pushed or merged."""
    tree: str = ""
    made_from: BranchSources = BranchSources()
    composing_from: BranchSources = BranchSources()
    committed: str = ""
    """The id of the newest proposal that the head holds."""
    on: str = ""
    """The commit whose files the author has. Its next proposal follows that."""
    fault: PullRepair | None = None
    """Why no newer head could be made."""
    held: Setback | None = None
    """The same, where that is no fault of the work."""
    red_base: str = ""

    number: int = 0
    url: str = ""
    branch_tip: str = ""
    pushed: str = ""
    """The head that loopdeck last pushed."""
    earlier: Proposal | None = None
    """The proposal that the forge has, while a newer one is not pushed yet."""
    opened_into: str = ""
    """The base branch that the forge was last given."""
    published_at: float = 0.0
    reading: PullReading | None = None
    """Dropped when the head changes."""
    read_at: float = 0.0
    changed_at: float = 0.0
    unreachable: Setback | None = None
    answered: tuple[str, ...] = ()
    """The reviewers' comments that a proposal has answered."""
    replies: tuple[tuple[str, str], ...] = ()
    """The key and text of each comment that is still to be posted."""
    rerun: tuple[str, ...] = ()
    """The cancelled checks of this head that have been started again."""
    refused: Setback | None = None
    """The forge would not merge it."""
    queued_at: float | None = None
    """When the forge took it to merge."""

    end: PullStage | None = None
    ended_at: float | None = None
    end_note: str = ""
    merged_as: str = ""
    owes_gate: bool = False
    """What was merged is not the gated tree, and has not been gated yet."""
    merged_red: bool = False

    @property
    def closed(self) -> bool:
        return self.end is not None and not self.owes_gate and not self.loop.jobs

    @property
    def stacked_on(self) -> PullReport | None:
        return self.below if self.below and not self.below.is_merged else None


@frozen
class ProposalMade(Event):
    proposal: Proposal
    below: PullReport | None = None


@frozen
class MergeAllowed(Event):
    allowed: bool


@frozen
class TryAgain(Event):
    """The owner has put right what held it."""


@frozen
class GivenUp(Event):
    """The owner wants no pull request for work that has none yet."""
