"""What happens to a loop. One that comes late or twice changes nothing."""

from __future__ import annotations

from dataclasses import field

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
from loopdeck.model.frozen import frozen
from loopdeck.model.runfiles import Verdict
from loopdeck.model.start_up import StartUpDialog
from loopdeck.model.states import State
from loopdeck.model.usage import UsageWindow

# The world


@frozen
class Tick(Event):
    """The state's `wake_at` has come."""


@frozen
class Restarted(Event):
    """The app has started again, and nothing that it had begun is running."""


@frozen
class BoardRead(Event):
    tickets: tuple[Ticket, ...]
    """Best first."""
    done: tuple[str, ...] = ()
    edited: dict[str, str] = field(default_factory=dict)
    """The whole text of each task that the owner has edited since the last reading."""


@frozen
class BoardUnreadable(Event):
    reason: str


@frozen
class LimitsRead(Event):
    windows: tuple[UsageWindow, ...]


@frozen
class SpendRead(Event):
    usd: float
    """All that this loop's lanes have cost."""


# Lanes


@frozen
class LaneEvent(Event):
    lane: str


@frozen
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


@frozen
class TurnEnded(LaneEvent):
    turn: int
    reply: str = ""
    question: str = ""
    """Set when the reply ends in one."""
    recommendation: str = ""
    verdict: Verdict | None = None
    """A reviewer's."""


@frozen
class DoneClaimed(LaneEvent):
    """The lane has called `check_done`."""

    reply: str = ""


@frozen
class Asked(LaneEvent):
    """The lane has called `ask_owner`, or `request_gate`, which is `guarded`."""

    question: str
    recommendation: str = ""
    guarded: bool = False


@frozen
class Found(LaneEvent):
    title: str
    text: str = ""


@frozen
class Undelivered(LaneEvent):
    """Its brief or a message could not be typed."""

    reason: str


@frozen
class LaneClosed(LaneEvent):
    """The agent is gone for good, as when the owner closes it."""


# Answers to effects, besides those of the landing queue


@frozen
class CandidateTaken(Result):
    candidate: Candidate


@frozen
class ReviewRan(Result):
    verdict: Verdict | None


@frozen
class TargetAt(Result):
    commit: str


@frozen
class Conflicted(Result):
    """The worktree is on its new base, with markers in these files."""

    paths: tuple[str, ...]


@frozen
class CiEnded(Result):
    passed: bool | None
    """None when it gave no result in time."""
    output: str = ""


# The owner. A command that cannot be followed raises `Refusal` and changes nothing.


@frozen
class Answered(Event):
    key: str
    """Of one of `cards(state)`."""
    option: int
    """From 0."""
    text: str = ""


@frozen
class Pause(Event):
    reason: str = ""


@frozen
class Resume(Event):
    pass


@frozen
class CloseOut(Event):
    pass


@frozen
class EmergencyStop(Event):
    pass


@frozen
class Overnight(Event):
    on: bool = True
    until: float | None = None


@frozen
class Amend(Event):
    """A decision of the owner's, which may change the policy."""

    text: str
    policy: Policy | None = None


@frozen
class Reorder(Event):
    task: str
    position: int
    """Its new place among the ready tasks, from 0."""


@frozen
class Hold(Event):
    task: str


@frozen
class ParkTask(Event):
    task: str
    why: str = ""


@frozen
class Commented(Event):
    """The owner has read a task's work, and wants something changed."""

    task: str
    text: str


@frozen
class Retry(Event):
    """Release a held task, or start a parked one again."""

    task: str
