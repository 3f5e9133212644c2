"""What an agent says through the deck's tools, and what whoever runs it answers."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol


class Next(StrEnum):
    CONTINUE = "CONTINUE"
    WAIT = "WAIT"
    STOP = "STOP"
    ESCALATE = "ESCALATE"
    DONE = "DONE"
    """Only `check_done` says it. To any other call it reads as STOP."""


@dataclass(frozen=True, slots=True)
class Position:
    """Where an agent's work stands. It never names a step to take."""

    next: Next
    why: str
    goal: str = ""
    failing: tuple[str, ...] = ()
    """The criteria that have not been seen to pass."""
    budget: str = ""
    """What has been used of its caps."""


@dataclass(frozen=True, slots=True)
class Claim:
    """`check_done`."""

    summary: str = ""


@dataclass(frozen=True, slots=True)
class Report:
    """`report_result`."""

    summary: str
    proof: str = ""
    """Its evidence for the criteria that no command can check."""


@dataclass(frozen=True, slots=True)
class Ask:
    """`ask_owner`, or `request_gate`, which is `risky`: nobody but the owner may answer that."""

    question: str
    recommendation: str
    risky: bool = False


@dataclass(frozen=True, slots=True)
class Finding:
    title: str
    text: str = ""


@dataclass(frozen=True, slots=True)
class ProposedCriterion:
    text: str
    command: str = ""
    """Empty for one that the owner signs off."""


@dataclass(frozen=True, slots=True)
class Proposal:
    criteria: tuple[ProposedCriterion, ...] = ()
    worktree: bool = True
    obstacle: str = ""
    """`too_risky` or `cannot_define_done`, in place of criteria."""
    reason: str = ""


Call = Claim | Report | Ask | Finding | Proposal


@dataclass(frozen=True, slots=True)
class Note:
    key: str
    text: str
    author: str
    at: float


class Supervisor(Protocol):
    """The loop or goal that runs an agent."""

    def position(self, agent: str) -> Position:
        """Reads state only. It is asked again at every change in the deck while a verdict is awaited."""

    async def hear(self, agent: str, call: Call) -> str:
        """Record the call and return at once, with a sentence for the agent. Raises `Refusal` if it does not apply."""
