"""The merge of a single agent's work: what the owner agrees to, and how it went."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class MergePlan:
    agent: str
    tree: str
    """The agent's files as the owner saw them. Nothing else is merged."""
    files: int
    target: str
    gate: str
    source: str
    """Where the gate command comes from."""
    setup: str
    message: str
    """Of the commit that takes what the agent has not committed; empty when there is nothing of the kind."""
    cautions: str = ""
    """A line for each way in which the work weakens a test or the gate itself."""


class Outcome(StrEnum):
    RUNNING = "running"
    MERGED = "merged"
    FAULTY = "faulty"
    """A conflict, a hook or a red gate: the agent can put that right."""
    HELD = "held"
    """The owner's edits, or anything else that is no fault of the work."""


@dataclass(frozen=True, slots=True)
class MergeView:
    plan: MergePlan
    outcome: Outcome
    said: str
    """The step that it is at, or how it ended."""
    at: float
    evidence: str = ""
