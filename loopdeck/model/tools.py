"""The tool calls that an agent makes, and the answers of the loop or goal that runs it."""

from __future__ import annotations

from enum import StrEnum
from typing import Protocol

from loopdeck.model.frozen import frozen


class NextAction(StrEnum):
    CONTINUE = "CONTINUE"
    WAIT = "WAIT"
    STOP = "STOP"
    ESCALATE = "ESCALATE"
    DONE = "DONE"
    """Only `check_done` returns this. Every other tool returns STOP in its place."""


@frozen
class WorkStatus:
    """Where an agent's work stands. It reports the state, and never tells the agent how to do the work."""

    next: NextAction
    why: str
    goal: str = ""
    failing: tuple[str, ...] = ()
    """The criteria that have not been seen to pass."""
    budget: str = ""
    """How much of its limits the work has used, as text."""


@frozen
class DoneClaim:
    """A call of `check_done`."""

    summary: str = ""


@frozen
class ResultReport:
    """A call of `report_result`."""

    summary: str
    proof: str = ""
    """The agent's evidence for the criteria that no command can check."""


@frozen
class OwnerQuestion:
    """A call of `ask_owner`, or of `request_gate`, which is `risky` and only the owner may answer."""

    question: str
    recommendation: str
    risky: bool = False


@frozen
class Finding:
    title: str
    text: str = ""


@frozen
class ProposedCriterion:
    text: str
    command: str = ""
    """Empty for a criterion that the owner signs off by hand."""


@frozen
class CriteriaProposal:
    criteria: tuple[ProposedCriterion, ...] = ()
    worktree: bool = True
    obstacle: str = ""
    """`too_risky` or `cannot_define_done`, in place of criteria."""
    reason: str = ""


Call = DoneClaim | ResultReport | OwnerQuestion | Finding | CriteriaProposal


@frozen
class Note:
    key: str
    text: str
    author: str
    at: float


class Supervisor(Protocol):
    """The loop or goal that runs an agent."""

    def work_status(self, agent: str) -> WorkStatus:
        """Must have no side effects, since it is called at every change in the deck while a verdict is awaited."""

    async def hear(self, agent: str, call: Call) -> str:
        """Record the call and return at once, with a sentence for the agent. Raises `Refusal` if it does not apply."""
