"""The owner's answers to a closeout, and the results of verifying tasks whose check was put off."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from loopdeck.model.runfiles import Closeout, QuestionRow


class AnswerKind(StrEnum):
    RATIFIED = "ratified"
    REOPENED = "reopened"
    ANSWERED = "answered"


@dataclass(frozen=True, slots=True)
class CloseoutAnswer:
    word: AnswerKind
    text: str
    """The decision that applies from now on."""


@dataclass(frozen=True, slots=True)
class CloseoutEntry:
    """One row of the closeout's "For ratification" section."""

    row: QuestionRow
    settled: CloseoutAnswer | None = None

    @property
    def is_ruling(self) -> bool:
        """Whether the loop decided this for the owner. Otherwise it is a question that nobody has answered."""
        return self.row.id.startswith("D") or not (self.row.id.startswith("Q") or "?" in self.row.text)


@dataclass(frozen=True, slots=True)
class CloseoutReport:
    path: str
    closeout: Closeout
    entries: tuple[CloseoutEntry, ...]

    @property
    def headline(self) -> str:
        closeout, unsettled = self.closeout, sum(entry.settled is None for entry in self.entries)
        counts = f"{len(closeout.landed)} landed, {len(closeout.parked)} parked, {unsettled} for you to settle"
        return f"{len(closeout.undone)} did not happen, {counts}" if closeout.undone else counts


@dataclass(frozen=True, slots=True)
class Verified:
    task: str
    title: str
    result: str
    """`passed`, `failed`, `later`, or `unusable` when the task lacks a date or a command."""
    detail: str

    @property
    def line(self) -> str:
        return f"{self.task} ({self.title}) {self.result}: {self.detail}"
