"""The owner's answers to a closeout, and the results of verifying tasks whose check was put off."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen
from loopdeck.model.pulls import PullStage, PullView
from loopdeck.model.runfiles import OPEN_PULL, Closeout, QuestionRow


class AnswerKind(StrEnum):
    RATIFIED = "ratified"
    REOPENED = "reopened"
    ANSWERED = "answered"


@frozen
class CloseoutAnswer:
    word: AnswerKind
    text: str
    """The decision that applies from now on."""


@frozen
class CloseoutEntry:
    """One row of the closeout's "For ratification" section."""

    row: QuestionRow
    settled: CloseoutAnswer | None = None

    @property
    def is_ruling(self) -> bool:
        """Whether the loop decided this for the owner. Otherwise it is a question that nobody has answered."""
        return self.row.id.startswith("D") or not (self.row.id.startswith("Q") or "?" in self.row.text)


@frozen
class CloseoutReport:
    path: str
    closeout: Closeout
    entries: tuple[CloseoutEntry, ...]
    allowed: tuple[tuple[str, str], ...] = ()
    """Each parked task with something that the owner has allowed for it since, as in `Need.grants`."""

    @property
    def headline(self) -> str:
        closeout, unsettled = self.closeout, sum(entry.settled is None for entry in self.entries)
        counts = f"{len(closeout.landed)} landed, {len(closeout.parked)} parked, {unsettled} for you to settle"
        if pulls := sum(note.startswith(OPEN_PULL) for note in closeout.notes):
            counts = f"{pulls} in pull requests, {counts}"
        return f"{len(closeout.undone)} did not happen, {counts}" if closeout.undone else counts


@frozen
class Verified:
    task: str
    title: str
    result: str
    """`passed`, `failed`, `later`, or `unusable` when the task lacks a date or a command."""
    detail: str

    @property
    def line(self) -> str:
        return f"{self.task} ({self.title}) {self.result}: {self.detail}"


class NeedKind(StrEnum):
    PUSH = "push"
    FAILURE = "failure"
    """Something else that did not happen."""
    QUESTION = "question"
    DECISION = "decision"
    """The loop decided it for the owner."""
    PARKED = "parked"
    COMMIT = "commit"
    """The board's changes are not committed."""


@frozen
class Need:
    """One thing that the owner has to settle after a loop."""

    kind: NeedKind
    id: str
    """Of the question, decision or task. No other need of the page has it."""
    text: str
    task: str = ""
    title: str = ""
    advice: str = ""
    """The agent's recommendation, or what has to be true for a parked task to go on."""
    lines: tuple[str, ...] = ()
    """The commits to push, or the files to commit."""
    grants: tuple[str, ...] = ()
    """What a parked task was refused: `command PREFIX`, `host NAME` or `service PORT`."""
    item: str = ""
    """The id of the inbox item that says the same."""
    outcome: str = ""
    """How it was settled; empty while it is open."""


@frozen
class LandedTask:
    task: str
    title: str
    commit: str
    files: tuple[tuple[str, int, int], ...] = ()
    """Each path, with the lines added and removed."""
    seconds: float | None = None
    evidence: tuple[str, ...] = ()
    """Why it counts as done, the strongest reason first."""
    check: str = ""
    review: str = ""
    cost: str = ""
    is_undone: bool = False


@frozen
class Morning:
    """The newest closeout, with what has become of each of its entries since."""

    report: CloseoutReport
    needs: tuple[Need, ...]
    landed: tuple[LandedTask, ...]
    notes: tuple[str, ...]
    total: int
    """How many tasks the loop had."""
    started: float | None = None
    ended: float | None = None
    gate: str = ""
    """What is known of the target branch as it is now."""
    cost: str = ""
    again: tuple[str, ...] = ()
    """The loop's tasks that the owner has put back to do."""
    carried: tuple[tuple[str, str], ...] = ()
    """The loop's answers to prepare's form, for running those again."""
    pulls: tuple[PullView, ...] = ()
    """Those that the loop left open, as they stand now."""

    @property
    def name(self) -> str:
        return f"loop{self.report.closeout.number}"

    @property
    def figures(self) -> list[str]:
        standing = sum(not each.is_undone for each in self.landed)
        standing += sum(pull.stage is PullStage.MERGED for pull in self.pulls)
        opened = sum(not pull.has_ended for pull in self.pulls)
        waiting = f"{opened} in pull requests" if opened else ""
        return [*filter(None, (f"{standing} of {self.total} landed", waiting, self.gate, self.cost))]


@frozen
class PushOffer:
    """What pushing the target branch would publish."""

    commit: str
    where: str
    foreign: tuple[str, ...]
    """The id and subject of each commit among them that loopdeck did not make."""
