"""All that the landing queue knows.

`LandingQueue` is the deck's. The rest is one submitter's share, which is stored with that submitter, in the same
transaction.
"""

from __future__ import annotations

from dataclasses import field

from loopdeck.landing.values import Composition, RedBase, RedCommand
from loopdeck.model.frozen import frozen


@frozen
class LandingQueue:
    """Submitters, by name."""

    slots: int = 1
    """How many gates and checks may run together."""
    landing: tuple[str, ...] = ()
    """The one whose batch is in flight, and any whose staged work the owner is merging."""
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


@frozen
class Batch:
    number: int
    tasks: tuple[str, ...]
    """Empty when it only merges the remote's commits."""
    composition: Composition | None = None
    gated: bool = False
    """It has passed, and is being landed or staged."""


@frozen
class LandingProgress:
    batch: Batch | None = None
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
