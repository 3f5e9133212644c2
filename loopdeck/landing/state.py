"""All that the landing queue knows.

`LandingQueue` is the deck's. The rest is one submitter's share, which is stored with that submitter, in the same
transaction.
"""

from __future__ import annotations

from dataclasses import field
from itertools import pairwise

from loopdeck.landing.values import Composition, RedBase, RedCommand, Rejection
from loopdeck.model.frozen import frozen


@frozen
class LandingQueue:
    """Submitters, by name."""

    slots: int = 1
    """How many gates and checks may run together."""
    landing: tuple[str, ...] = ()
    """The one whose batches are in flight, and any whose staged work the owner is merging."""
    waiting: tuple[str, ...] = ()
    """Those that have a batch ready, first come first."""
    gating: dict[str, int] = field(default_factory=dict)
    """How many slots each is using."""
    waiting_to_gate: tuple[str, ...] = ()
    merging: tuple[str, ...] = ()
    """The pull requests that loopdeck is to merge, first come first."""


@frozen
class CheckResult:
    """What commands made of one tree."""

    reds: tuple[RedCommand, ...] = ()
    """Without the excused ones."""
    final: bool = True
    """False for a red that has yet to be run again."""
    error: str = ""
    """Why they could not be run."""
    tasks: tuple[str, ...] = ()
    """Those that it was run for. It is forgotten when they have landed."""
    red_since: float = 0.0
    """When its first run ended, if that was red."""


@frozen
class Batch:
    number: int
    tasks: tuple[str, ...]
    """Empty when it only merges the remote's commits."""
    composition: Composition | None = None
    gated: bool = False
    """It has passed, and is being landed or staged."""
    rejected: tuple[Rejection, ...] = ()
    """Nobody is told of these while it is stacked, since they may be the fault of a batch below that never lands."""
    is_part: bool = False
    """Of a red batch."""


@frozen
class LandingProgress:
    batch: Batch | None = None
    """The next to land."""
    suspects: tuple[tuple[str, ...], ...] = ()
    """The parts of red batches, which go before anything else."""
    staged: Composition | None = None
    """From the target up to the last gated batch."""
    merging: bool = False
    """The target is being moved to what is staged."""
    gate_s: float = 0.0
    """How long the gate of the last batch ran."""
    tip: str = ""
    """Where the target is. That is followed only while a task waits for it to move."""
    red: RedBase | None = None
    """The last that the owner was told of."""
    stacked: tuple[Batch, ...] = ()
    """Those that are gated ahead of their turn: the first on top of `batch`, and each other on the one before it."""
    passed: tuple[str, ...] = ()
    """The commits of the newest batches that have passed the gate."""
    passed_at: float = 0.0
    """When the gate last passed, on any tree."""

    @property
    def in_flight(self) -> tuple[Batch, ...]:
        """In the order in which they are to land."""
        return (self.batch, *self.stacked) if self.batch else ()

    def below(self, number: int) -> Batch | None:
        """The batch that this one is stacked on."""
        return next((below for below, batch in pairwise(self.in_flight) if batch.number == number), None)

    def batch_of(self, entry: str) -> Batch | None:
        return next((batch for batch in self.in_flight if entry in batch.tasks), None)


@frozen
class PushState:
    unpushed: str = ""
    """The newest gated commit, until the remote has it."""
    behind: bool = False
    races: int = 0
    held: str = ""
    foreign: tuple[str, ...] = ()
    approved: tuple[str, ...] = ()
    declined: bool = False
    """The owner has said not to push."""
