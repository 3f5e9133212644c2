"""A loop as it is shown: in the interface, in `status`, and in the files of its run directory."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen


class Phase(StrEnum):
    """Where a started task is on its way to the target branch."""

    QUEUED = "queued"
    """The task has more work to do, and waits for a free slot or provider."""
    WORKING = "working"
    ASKING = "asking"
    PROVING = "proving"
    TRIPPED = "tripped"
    """The task has failed or run for too long (the tripwire), and a scout decides what to do."""
    REVIEW = "review"
    APPROVAL = "approval"
    """The task waits for the owner's review."""
    LANDING = "landing"
    STAGED = "staged"
    """Gated, and on the staging ref until the owner says to merge."""
    IN_PULL = "in-pull-request"
    """The loop has closed, and the task's pull request goes on without it."""
    LANDED = "landed"
    PARKED = "parked"


class LaneRole(StrEnum):
    WORKER = "worker"
    SENIOR = "senior"
    ESCALATION = "senior-escalation"
    REVIEWER = "reviewer"
    SCOUT = "scout"


class ParkReason(StrEnum):
    OWNER = "owner"
    AUTHORITY = "authority"
    DEPENDENCY = "dependency"
    DEFECT = "defect"
    EVIDENCE_LATER = "evidence-later"


@frozen
class Park:
    reason: ParkReason
    blocker: str
    resume: str
    """What has to be true for the task to go on."""


@frozen
class Decision:
    id: str
    at: float
    kind: str
    """`ruling`, `answer`, `amendment`, `park <reason>`, `tripwire`, `denial`, `flake`, `excused`, `route`, `finding`,
    `ci`, `comment`, `overnight`, `control` or `trouble`."""
    text: str
    task: str = ""
    ratify: bool = False
    """The loop decided this for the owner, who is asked to confirm it in the closeout."""


@frozen
class Question:
    id: str
    task: str
    text: str
    recommendation: str = ""
    options: tuple[str, ...] = ()
    guarded: bool = False
    """Only the owner may answer, even if the task is not guarded work."""
    at: float = 0.0


@frozen
class TaskView:
    id: str
    title: str
    note: str = ""
    """Why the task is held or parked, or what it waits for."""
    lane: str = ""
    commit: str = ""
    park: Park | None = None


@frozen
class LaneView:
    name: str
    task: str
    title: str
    role: LaneRole
    provider: str
    workspace: str
    """The name of the task's first lane, which is also that of its worktree and its folder in the run directory."""
    phase: Phase
    activity: str
    """The phase in a word, or what interrupts it: `limited`, `retrying`, `needs you`."""
    since: float
    repairs: int = 0
    until: float | None = None
    """When a sleeping lane will continue."""


@frozen
class GateView:
    purpose: str
    """`gate`, `lane-gate`, `check`, `check-at-base`, `tests-at-base` or `gate-at-base`."""
    tasks: tuple[str, ...]
    commands: tuple[str, ...]
    since: float
    batch: int = 0


@frozen
class LoopView:
    name: str
    state: str
    """`running`, `paused`, `closing`, `stopping` or `closed`."""
    cap: int
    busy: int
    """The slots in use."""
    lanes: tuple[LaneView, ...] = ()
    ready: tuple[TaskView, ...] = ()
    hold: tuple[TaskView, ...] = ()
    landing: tuple[TaskView, ...] = ()
    landed: tuple[TaskView, ...] = ()
    parked: tuple[TaskView, ...] = ()
    gates: tuple[GateView, ...] = ()
    batch: int = 0
    """The number of the batch that is to land next, if there is one."""
    questions: tuple[Question, ...] = ()
    decisions: tuple[Decision, ...] = ()
    overnight: bool = False
    overnight_until: float | None = None
    waiting_for: str = ""
    """Set when nothing runs: what the loop waits for."""
    waiting_until: float | None = None
    push_held: str = ""
    closing: str = ""
    """Why the loop is closing or has closed."""
