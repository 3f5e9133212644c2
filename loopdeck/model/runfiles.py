"""The contents of the files in a run directory."""

from __future__ import annotations

from loopdeck.model.frozen import frozen

OPEN_PULL = "Left to its pull request: "
"""Begins a note of the closeout."""


@frozen
class Brief:
    lane: str
    task: str
    title: str = ""
    guarded: bool = False
    description: str = ""
    criteria: tuple[str, ...] = ()
    definition_of_done: tuple[str, ...] = ()
    check: str = ""
    scope: str = ""
    others: tuple[str, ...] = ()
    """The files that other lanes work on, such as `store.py (w2)`."""
    decisions: tuple[str, ...] = ()
    """Rulings and notes that bear on this task."""
    rules: str = ""
    """The path of LANE.md."""
    more: tuple[tuple[str, str], ...] = ()
    """The rest of the task, such as its notes, and what LOOP.md tells every lane. Each has its heading."""


@frozen
class LaneReturn:
    lane: str
    task: str
    status: str
    """`complete`, `partial`, `blocked` or `failed`."""
    base: str = ""
    worktree: str = ""
    patch: str | None = None
    patch_sha256: str | None = None
    check: str = ""
    exit: int | None = None
    tail: str = ""
    questions: tuple[str, ...] = ()
    text: str = ""
    """The free text after the block of fields."""


@frozen
class ReviewFinding:
    """One finding of a review."""

    grade: str
    """`critical`, `major` or `minor`."""
    text: str
    where: str = ""
    """`file:line`."""


@frozen
class Verdict:
    passed: bool
    """False as well when the reviewer says PASS beside a critical or major finding, or an unmet criterion."""
    findings: tuple[ReviewFinding, ...] = ()
    met: tuple[int, ...] = ()
    """The positions of criteria, from 1. A criterion in neither `met` nor `unmet` was not judged."""
    unmet: tuple[int, ...] = ()
    text: str = ""


@frozen
class TaskRow:
    """A task in QUEUE.md, a batch or a closeout. `details` are the cells after its name."""

    task: str
    title: str = ""
    details: tuple[str, ...] = ()


@frozen
class QueueFile:
    ready: tuple[TaskRow, ...] = ()
    hold: tuple[TaskRow, ...] = ()
    landing: tuple[TaskRow, ...] = ()


@frozen
class LaneRow:
    lane: str
    task: str
    title: str = ""
    agent: str = ""
    worktree: str = ""


@frozen
class DecisionRow:
    id: str
    text: str
    at: float | None = None
    kind: str = ""
    """Such as `ruling`, `amendment`, `denial`, `tripwire` or `park owner`."""
    task: str = ""
    title: str = ""
    ratify: bool = False


@frozen
class QuestionRow:
    id: str
    text: str
    task: str = ""
    title: str = ""
    recommendation: str = ""


@frozen
class LandedRow:
    task: str
    title: str = ""
    sha: str = ""


@frozen
class ParkedRow:
    task: str
    title: str = ""
    reason: str = ""
    blocker: str = ""
    resume: str = ""


@frozen
class Closeout:
    repo: str
    number: int
    charter_sha256: str
    landed: tuple[LandedRow, ...] = ()
    parked: tuple[ParkedRow, ...] = ()
    ratify: tuple[QuestionRow, ...] = ()
    """Rulings (`D…`) and open questions (`Q…`), each with a recommendation."""
    notes: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()
    """The commands that lanes were denied. They are written among the notes, and the next prepare offers them."""
    undone: tuple[str, ...] = ()
    """What did not happen, such as a push. It is written before everything else."""


@frozen
class LaunchFile:
    command: str
    message: str
    number: int
    closeout: str
    """The path, as the message spells it."""
    charter: str = ""
    standing_path: str = ""
    standing_sha256: str = ""


@frozen
class RootTurnEnding:
    """The last line of a model root's turn, which says why it stopped."""

    kind: str
    """`waiting` or `paused`."""
    text: str
    until: float | None = None
