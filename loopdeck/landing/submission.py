"""What a loop, a goal or a merge gives the landing queue, and what it hears back."""

from __future__ import annotations

from abc import ABC, abstractmethod

from loopdeck.landing.effects import LandingEffect, RunCheck, WatchCi
from loopdeck.landing.state import CheckResult, LandingProgress, LandingQueue, PushState
from loopdeck.landing.values import Candidate, RedBase, RedCommand
from loopdeck.model.charter import Land
from loopdeck.model.frozen import frozen
from loopdeck.model.loop import Decision

IN_THE_WAY = "your uncommitted edits are in the way"


@frozen
class LandingTerms:
    """How a submitter's work lands."""

    name: str
    """No other submitter of the deck has it."""
    gate: tuple[str, ...]
    land: Land = Land.LOCAL
    red_at_base: tuple[str, ...] = ()
    gates_at_once: int = 1
    """How many of the deck's gate slots it may use."""
    watch_ci: bool = False
    attended: bool = False
    """The owner waits for the result, so a red is told at once: it is not run again, nor compared with the base."""


@frozen
class LandingEntry:
    """One candidate that is to land."""

    id: str
    candidate: Candidate
    checks: tuple[str, ...] = ()
    """Commands that have to pass on the merged tree, besides the gate."""
    ready: bool = True
    """It may go into the next batch."""
    since: float = 0.0
    staged: bool = False
    approved: bool = False
    """The owner has said to merge it."""
    was_held: bool = False
    has_resolved: bool = False
    """It has resolved a conflict."""


@frozen
class Submission:
    """All that a submitter wants landed now. To withdraw an entry, leave it out."""

    entries: dict[str, LandingEntry]
    more_is_coming: bool = False
    """The next batch may wait a little for it."""


class Submitter(ABC):
    """A submitter's state during one step. The queue's effects are stored and repeated along with its own."""

    now: float
    queue: LandingQueue
    landing: LandingProgress
    remote: PushState
    check_results: dict[str, CheckResult]
    decisions: tuple[Decision, ...]
    wanted: list[tuple[float, RunCheck]]
    """The checks that rules are waiting for, each with its place in the line."""

    @property
    @abstractmethod
    def terms(self) -> LandingTerms: ...

    @property
    @abstractmethod
    def paused(self) -> bool:
        """No batch or push begins."""

    @property
    @abstractmethod
    def halted(self) -> bool:
        """Besides, a batch is called off unless it has passed."""

    @abstractmethod
    def due(self, time: float) -> bool: ...

    @abstractmethod
    def number(self, kind: str) -> int: ...

    @abstractmethod
    def new_id(self) -> str: ...

    @abstractmethod
    def do(self, effect: LandingEffect | WatchCi, *, track: str = "") -> None: ...

    @abstractmethod
    def doing(self, kind: type, track: str = "") -> bool: ...

    @abstractmethod
    def decide(self, kind: str, text: str, task: str = "") -> None: ...

    def note_once(self, kind: str, text: str) -> None:
        if all(decision.text != text for decision in self.decisions):
            self.decide(kind, text)


@frozen
class EntryLanded:
    entry: str
    commit: str


@frozen
class EntryStaged:
    """It has passed, and waits on the staging ref for the owner's word."""

    entry: str
    commit: str


@frozen
class EntryUnstaged:
    """What it was staged with, or on, has changed, so it has to be gated again."""

    entry: str


@frozen
class EntryConflicts:
    entry: str
    base: str
    detail: str
    paths: tuple[str, ...]


@frozen
class EntryRefused:
    """It was not admitted, or a hook refused its commit. Its author can put that right."""

    entry: str
    detail: str


@frozen
class EntryFails:
    """Alone on `base`, it fails a check or the gate."""

    entry: str
    base: str
    reds: tuple[RedCommand, ...]


@frozen
class EntryOnRedBase:
    """The target fails in the same way without it."""

    entry: str
    base: RedBase


@frozen
class EntryHeld:
    """Something that is no fault of the work keeps it from landing."""

    entry: str
    reason: str

    @property
    def sentence(self) -> str:
        edits = self.reason.removeprefix(IN_THE_WAY)
        return self.reason if edits == self.reason else f"{IN_THE_WAY.capitalize()}{edits}. Commit or stash them."


LandingNews = (
    EntryLanded | EntryStaged | EntryUnstaged | EntryConflicts | EntryRefused | EntryFails | EntryOnRedBase | EntryHeld
)
