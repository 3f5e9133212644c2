"""What the rules ask the runner to do, with what the landing queue asks for them.

An effect stays in the state until an event with its `id` answers it, and a restart hands it out again, so carrying
one out twice must be the same as once. `Done` answers those that name no other answer, and `Failed` may answer any.
The rules hand out an effect only when those that must come before it are answered, so each can start at once.
"""

from __future__ import annotations

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Discriminator

from loopdeck.landing.concerns import OwnersWord
from loopdeck.landing.effects import Compose as Compose
from loopdeck.landing.effects import MoveTarget as MoveTarget
from loopdeck.landing.effects import Push as Push
from loopdeck.landing.effects import RunCheck as RunCheck
from loopdeck.landing.effects import StageCommit as StageCommit
from loopdeck.landing.effects import WatchCi as WatchCi
from loopdeck.landing.forge_steps import ForgeStep
from loopdeck.landing.proposals import AllowMerge, ProposeWork, ResumePull
from loopdeck.landing.values import Candidate
from loopdeck.loop.policy import Route
from loopdeck.model.frozen import frozen
from loopdeck.model.loop import LaneRole
from loopdeck.model.runfiles import Verdict
from loopdeck.model.task import NewTask

TaskMark = Literal["todo", "started", "parked", "done"]


@frozen
class StartLane:
    """Start an agent on the task's brief, followed by `note`.

    The worktree is cut from `at`, or from the target when that is empty. One that exists is used as it is.
    """

    id: str
    lane: str
    task: str
    role: LaneRole
    route: Route
    workspace: str
    at: str = ""
    note: str = ""
    type: Literal["start_lane"] = "start_lane"


@frozen
class StartReviewer:
    """Start a read-only agent on the review brief, in a worktree of its own name that holds the candidate."""

    id: str
    lane: str
    task: str
    route: Route
    candidate: Candidate
    security: bool
    judge_criteria: bool
    evidence: str = ""
    since: Candidate | None = None
    """What `earlier` was given on. Only the change since then is to be reviewed."""
    earlier: Verdict | None = None
    type: Literal["start_reviewer"] = "start_reviewer"


@frozen
class StartTrial:
    """Launch the route's CLI as for a lane, but with no prompt and no sandbox, in a new worktree of its own name."""

    id: str
    lane: str
    route: Route
    type: Literal["start_trial"] = "start_trial"


@frozen
class AnswerStartUp:
    """Choose the owner's option in the agent's start-up dialog. It fails unless that has exactly this wording."""

    id: str
    lane: str
    wording: str
    option: int
    type: Literal["answer_start_up"] = "answer_start_up"


@frozen
class Tell:
    """Queue a message under the key `id`. With `revive`, first resume the agent if it has exited."""

    id: str
    lane: str
    text: str
    revive: bool = False
    type: Literal["tell"] = "tell"


@frozen
class Deny:
    """Refuse or dismiss the lane's dialog, if it is still about `subject`, and give the agent `reason`."""

    id: str
    lane: str
    subject: str
    reason: str
    type: Literal["deny"] = "deny"


@frozen
class StopLane:
    """End the agent and leave its worktree."""

    id: str
    lane: str
    type: Literal["stop_lane"] = "stop_lane"


@frozen
class RemoveWorkspace:
    """Remove a worktree. Whatever in it differs from `candidate` is kept under a ref."""

    id: str
    workspace: str
    candidate: Candidate | None
    type: Literal["remove_workspace"] = "remove_workspace"


@frozen
class TakeCandidate:
    """Answered by `CandidateTaken`."""

    id: str
    task: str
    workspace: str
    reply: str = ""
    """The lane's last words, for its `lane-return`."""
    reviewed: Candidate | None = None
    """The candidate that was last reviewed, to compare this one with."""
    owners_word: OwnersWord = field(default_factory=OwnersWord)
    type: Literal["take_candidate"] = "take_candidate"


@frozen
class Rebase:
    """Put the worktree's changes on `onto`, with conflict markers where they conflict. `onto` becomes its base.

    An empty `onto` means the target. Answered by `Done` or `Conflicted`.
    """

    id: str
    task: str
    workspace: str
    onto: str
    type: Literal["rebase"] = "rebase"


@frozen
class RunReview:
    """Run the review commands on a candidate. Answered by `ReviewRan`."""

    id: str
    task: str
    workspace: str
    commands: tuple[str, ...]
    candidate: Candidate
    type: Literal["run_review"] = "run_review"


@frozen
class WatchTarget:
    """Wait until the target is anywhere but at `commit`. Answered by `TargetAt`."""

    id: str
    commit: str
    type: Literal["watch_target"] = "watch_target"


@frozen
class MarkTask:
    id: str
    task: str
    stage: TaskMark
    note: str = ""
    ticks: tuple[int, ...] = ()
    """The criteria that were shown, from 1."""
    origin: str = ""
    """The ticket's. Another task that has got the id meanwhile is left alone."""
    revision: str = ""
    """For `done`: the text that the work was measured against. A task that has changed since is To Do instead."""
    type: Literal["mark_task"] = "mark_task"


@frozen
class AddTask:
    """Add a task unless the board has an unfinished one of that title. Feed a `BoardRead` before the `Done`."""

    id: str
    task: NewTask
    type: Literal["add_task"] = "add_task"


@frozen
class WriteCloseout:
    id: str
    type: Literal["write_closeout"] = "write_closeout"


Effect = Annotated[
    StartLane
    | StartReviewer
    | StartTrial
    | AnswerStartUp
    | Tell
    | Deny
    | StopLane
    | RemoveWorkspace
    | TakeCandidate
    | Rebase
    | RunCheck
    | RunReview
    | Compose
    | StageCommit
    | MoveTarget
    | WatchTarget
    | Push
    | WatchCi
    | ProposeWork
    | AllowMerge
    | ResumePull
    | ForgeStep
    | MarkTask
    | AddTask
    | WriteCloseout,
    Discriminator("type"),
]
