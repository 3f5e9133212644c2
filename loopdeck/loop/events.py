"""What happens to a loop. One that comes late or twice changes nothing."""

from __future__ import annotations

from dataclasses import dataclass, field

from loopdeck.landing.events import Checked as Checked
from loopdeck.landing.events import Collided as Collided
from loopdeck.landing.events import Composed as Composed
from loopdeck.landing.events import Done as Done
from loopdeck.landing.events import Event as Event
from loopdeck.landing.events import Failed as Failed
from loopdeck.landing.events import PushRefused as PushRefused
from loopdeck.landing.events import Result as Result
from loopdeck.landing.events import TargetMoved as TargetMoved
from loopdeck.landing.values import Candidate
from loopdeck.loop.policy import Policy
from loopdeck.loop.values import Ticket
from loopdeck.model.runfiles import Verdict
from loopdeck.model.start_up import StartUpDialog
from loopdeck.model.states import State
from loopdeck.model.usage import UsageWindow

# The world


@dataclass(frozen=True, slots=True)
class Tick(Event):
    """The state's `wake_at` has come."""


@dataclass(frozen=True, slots=True)
class Restarted(Event):
    """The app has started again, and nothing that it had begun is running."""


@dataclass(frozen=True, slots=True)
class BoardRead(Event):
    tickets: tuple[Ticket, ...]
    """Best first."""
    done: tuple[str, ...] = ()
    edited: dict[str, str] = field(default_factory=dict)
    """The whole text of each task that the owner has edited since the last reading."""


@dataclass(frozen=True, slots=True)
class BoardUnreadable(Event):
    reason: str


@dataclass(frozen=True, slots=True)
class LimitsRead(Event):
    windows: tuple[UsageWindow, ...]


@dataclass(frozen=True, slots=True)
class SpendRead(Event):
    usd: float
    """All that this loop's lanes have cost."""


# Lanes


@dataclass(frozen=True, slots=True)
class LaneEvent(Event):
    lane: str


@dataclass(frozen=True, slots=True)
class LaneSeen(LaneEvent):
    """The agent's state has changed, or its dialog has."""

    state: State
    background: bool = False
    message: str = ""
    """The error or limit notice, or the whole subject of the dialog."""
    options: tuple[str, ...] = ()
    """The choices of a question."""
    resumes_itself: bool = False
    resets_at: float | None = None
    turn: int = 0
    """The newest that the agent has begun. One that fails has no `TurnEnded`."""
    responses: int = 0
    """How many responses the model has given. Parallel tool calls come in one."""
    start_up: StartUpDialog | None = None


@dataclass(frozen=True, slots=True)
class TurnEnded(LaneEvent):
    turn: int
    reply: str = ""
    question: str = ""
    """Set when the reply ends in one."""
    recommendation: str = ""
    verdict: Verdict | None = None
    """A reviewer's."""


@dataclass(frozen=True, slots=True)
class DoneClaimed(LaneEvent):
    """The lane has called `check_done`."""

    reply: str = ""


@dataclass(frozen=True, slots=True)
class Asked(LaneEvent):
    """The lane has called `ask_owner`, or `request_gate`, which is `guarded`."""

    question: str
    recommendation: str = ""
    guarded: bool = False


@dataclass(frozen=True, slots=True)
class Found(LaneEvent):
    title: str
    text: str = ""


@dataclass(frozen=True, slots=True)
class Undelivered(LaneEvent):
    """Its brief or a message could not be typed."""

    reason: str


@dataclass(frozen=True, slots=True)
class LaneClosed(LaneEvent):
    """The agent is gone for good, as when the owner closes it."""


# Answers to effects, besides those of the landing queue


@dataclass(frozen=True, slots=True)
class CandidateTaken(Result):
    candidate: Candidate


@dataclass(frozen=True, slots=True)
class ReviewRan(Result):
    verdict: Verdict | None


@dataclass(frozen=True, slots=True)
class TargetAt(Result):
    commit: str


@dataclass(frozen=True, slots=True)
class Conflicted(Result):
    """The worktree is on its new base, with markers in these files."""

    paths: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class CiEnded(Result):
    passed: bool | None
    """None when it gave no result in time."""
    output: str = ""


# The owner. A command that cannot be followed raises `Refusal` and changes nothing.


@dataclass(frozen=True, slots=True)
class Answered(Event):
    key: str
    """Of one of `cards(state)`."""
    option: int
    """From 0."""
    text: str = ""


@dataclass(frozen=True, slots=True)
class Pause(Event):
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Resume(Event):
    pass


@dataclass(frozen=True, slots=True)
class CloseOut(Event):
    pass


@dataclass(frozen=True, slots=True)
class EmergencyStop(Event):
    pass


@dataclass(frozen=True, slots=True)
class Overnight(Event):
    on: bool = True
    until: float | None = None


@dataclass(frozen=True, slots=True)
class Amend(Event):
    """A decision of the owner's, which may change the policy."""

    text: str
    policy: Policy | None = None


@dataclass(frozen=True, slots=True)
class Reorder(Event):
    task: str
    position: int
    """Its new place among the ready tasks, from 0."""


@dataclass(frozen=True, slots=True)
class Hold(Event):
    task: str


@dataclass(frozen=True, slots=True)
class ParkTask(Event):
    task: str
    why: str = ""


@dataclass(frozen=True, slots=True)
class Commented(Event):
    """The owner has read a task's work, and wants something changed."""

    task: str
    text: str


@dataclass(frozen=True, slots=True)
class Retry(Event):
    """Release a held task, or start a parked one again."""

    task: str
