"""The merge of a single agent's work: what the owner agrees to, and how it went."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen


@frozen
class KnownGate:
    """The gate that the owner has written down for the repository. Without commands, there is none."""

    commands: tuple[str, ...] = ()
    source: str = ""
    setup: str = ""
    junit: str = ""
    red_at_base: tuple[str, ...] = ()

    @property
    def command(self) -> str:
        return all_of(self.commands)


def all_of(commands: tuple[str, ...]) -> str:
    # Without the brackets, a `;` or `||` in one command would hide the failure of another.
    return commands[0] if len(commands) == 1 else " && ".join(f"( {command} )" for command in commands)


@frozen
class Undo:
    """A landed task that is to be taken back out."""

    task: str
    title: str
    commit: str
    why: str = ""


@frozen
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
    """A line for each way in which the work weakens a test or the gate itself, and for what admission keeps out."""
    required: str = ""
    """The repository's own gate, which runs even if the owner puts another command in `gate`."""
    allow: tuple[str, ...] = ()
    """Paths that admission withholds, and that land on the owner's word."""
    leave_out: tuple[str, ...] = ()
    """Those that the rest lands without."""
    undo: Undo | None = None
    """The work is the revert of a task. Then `agent` only names this merge, and `tree` is from before the task."""
    pull: str = ""
    """The key of the pull request that the work goes to, if it is not merged here."""
    pull_number: int = 0
    """Of that pull request, if it is open already."""

    @property
    def undo_sentence(self) -> str:
        files = f"{self.files} file{'' if self.files == 1 else 's'}"
        return f"A new commit on {self.target} takes back its changes to {files}, and the task is to do again."


class MergeOutcome(StrEnum):
    RUNNING = "running"
    MERGED = "merged"
    OPENED = "opened"
    """Its pull request has the work."""
    FAULTY = "faulty"
    """A conflict, a hook or a red gate: the agent can put that right."""
    HELD = "held"
    """The owner's edits, or anything else that is no fault of the work."""


@frozen
class MergeView:
    plan: MergePlan
    outcome: MergeOutcome
    said: str
    """The step that it is at, or how it ended."""
    at: float
    evidence: str = ""
