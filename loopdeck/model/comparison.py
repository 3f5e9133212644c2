"""Several agents that were given the same prompt, side by side."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.diff import FileChange
from loopdeck.model.figures import span
from loopdeck.model.frozen import frozen
from loopdeck.model.states import State


class TrialState(StrEnum):
    NOT_RUN = "not run"
    WAITING = "waiting"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    NO_RESULT = "no result"
    """The gate could not be run, which says nothing of the work."""
    OUT_OF_DATE = "out of date"
    """The agent's files have changed since."""


@frozen
class GateTrial:
    state: TrialState = TrialState.NOT_RUN
    tree: str = ""
    command: str = ""
    seconds: float = 0.0
    output: str = ""
    """Its end."""

    @property
    def said(self) -> str:
        ended = self.state in (TrialState.PASSED, TrialState.FAILED)
        return f"{self.state} in {span(self.seconds)}" if ended else str(self.state)


@frozen
class Contender:
    name: str
    provider: str
    state: State
    last_words: str
    tree: str
    files: tuple[FileChange, ...]
    gate: GateTrial
    cautions: tuple[str, ...] = ()
    """How the work weakens a test or the gate, in which case a pass says less."""

    @property
    def added(self) -> int:
        return sum(file.added for file in self.files)

    @property
    def removed(self) -> int:
        return sum(file.removed for file in self.files)


@frozen
class ComparisonView:
    name: str
    prompt: str
    agents: tuple[Contender, ...]

    @property
    def is_testing(self) -> bool:
        return any(each.gate.state in (TrialState.WAITING, TrialState.RUNNING) for each in self.agents)
