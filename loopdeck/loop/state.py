"""All that a loop knows. It is stored as it is, so a field that is added needs a default."""

from __future__ import annotations

from dataclasses import field
from enum import StrEnum

from loopdeck.landing.concerns import OwnersWord
from loopdeck.landing.proposals import PullTie
from loopdeck.landing.state import CheckResult, LandingProgress, PushState
from loopdeck.landing.values import Candidate, RedBase
from loopdeck.loop.effects import Effect
from loopdeck.loop.policy import Policy, Route
from loopdeck.loop.values import Ticket
from loopdeck.model.frozen import frozen
from loopdeck.model.loop import Decision, LaneRole, Park, Phase, Question
from loopdeck.model.runfiles import Verdict
from loopdeck.model.start_up import GivenAnswer, StartUpDialog
from loopdeck.model.states import State
from loopdeck.model.stored import stored_as
from loopdeck.model.usage import UsageWindow


class LaneMode(StrEnum):
    """What the loop expects of a lane."""

    BUSY = "busy"
    """It has a prompt, and the end of its turn is awaited."""
    RESTING = "resting"
    BACKOFF = "backoff"
    """It has died or met an error, and is prompted again shortly."""
    ASLEEP = "asleep"
    """Its provider is out."""


@frozen
class Lane:
    name: str
    """Never reused, so that what a lane says after its end finds nobody."""
    task: str
    role: LaneRole
    route: Route
    since: float
    """When its duty or its agent's state last changed."""
    mode: LaneMode = field(default=LaneMode.BUSY, metadata=stored_as("duty"))
    seen: State = State.STARTING
    background: bool = False
    message: str = ""
    options: tuple[str, ...] = ()
    resumes_itself: bool = False
    back_at: float = 0.0
    """When the loop last came back to it, after a restart or a suspend."""
    dismissed: bool = False
    """The loop has refused the dialog that it shows."""
    turn: int = 0
    mid_turn: bool = False
    """It was put to rest before it had ended its turn."""
    setbacks: int = 0
    """Deaths and errors since it last ended a turn."""
    worked_s: float = 0.0
    """Time at work before `since`, since the tripwire was last set."""
    undelivered: str = ""
    """Why the prompt that it should be working on has not reached it."""
    begun: int = 0
    """The newest turn that it has been seen in; `turn` is the newest that has ended."""
    told_in: int = 0
    """The newest turn that had begun when it was last prompted."""
    launched_at: float | None = 0.0
    """When its process was first seen at work; None until then."""
    responses: int = 0
    """How many responses the model had given when the lane was last seen; 0 also where its CLI does not say."""
    denied_in: tuple[int, tuple[str, ...]] = (0, ())
    """The response in which it was last refused something, and all that it was refused there."""
    late_denials: int = 0
    """In how many responses it has been refused something since its last word."""


@frozen
class LaneFault:
    """A failure that may be one task's, or may await every task."""

    where: str
    """The name of the route, or that of the machine."""
    reason: str
    at: float
    at_start: bool
    """The lane never got going. Otherwise its conversation failed."""
    looks_own: bool = False
    """Other tasks do not meet it, so it is the task's if it comes again."""


@frozen
class Review:
    """A verdict, and what it covers."""

    candidate: Candidate
    verdict: Verdict | None
    """None when the review commands gave none."""
    by: str
    """A reviewer's lane, `commands` or `owner`."""
    security: bool = False
    criteria: bool = False
    outdated: bool = False
    """The task has been edited since."""


@frozen
class Conflict:
    """A task's last conflict with the target."""

    paths: tuple[str, ...]
    at: float
    sent_back: bool = False
    """False while it waits for another task that conflicts in the same files."""


@frozen
class Work:
    """A task that this loop has started."""

    ticket: Ticket
    phase: Phase
    since: float
    role: LaneRole = LaneRole.WORKER
    workspace: str = ""
    lane: str = ""
    helper: str = ""
    """Its reviewer or scout."""
    route: Route | None = None
    """That of its newest lane."""
    has_slot: bool = field(default=False, metadata=stored_as("seated"))
    """It holds one of the loop's slots."""
    prompt: str = ""
    """What its lane was told last, or will be told when it has a slot."""
    reply: str = ""
    candidate: Candidate | None = None
    warned_of: tuple[tuple[str, ...], ...] = ()
    """The withheld paths in each message that has told its lane of some."""
    owners_word: OwnersWord = field(default_factory=OwnersWord)
    shown_by_check: bool = False
    """Its check is red at base and green on the candidate."""
    review: Review | None = None
    disputed: bool = False
    missed_verdicts: int = 0
    nudges: int = 0
    repairs: int = 0
    conflicts: int = 0
    failures: tuple[str, ...] = ()
    """The kind of each failure since the tripwire was last set."""
    worked_s: float = 0.0
    """Of its earlier lanes, since the tripwire was last set."""
    trips: int = 0
    tripped_by: str = ""
    denied: tuple[str, ...] = ()
    """What it was refused in this round."""
    rulings: int = 0
    merge_approved: bool = False
    blocked: str = ""
    """What keeps it from landing until the owner acts."""
    retry_at: float = 0.0
    commit: str = ""
    park: Park | None = None
    comments: tuple[str, ...] = ()
    """The owner's, until a prompt has carried them to its lane."""
    unreachable_lanes: int = field(default=0, metadata=stored_as("deaf_lanes"))
    """Its lanes in a row that took no prompt."""
    red_base: RedBase | None = None
    """Its proof or its landing waits for the target to move off this."""
    conflict: Conflict | None = None
    fault: LaneFault | None = None
    """How its last lane or reviewer failed, until one ends a turn or the blame is found to lie elsewhere."""
    untouched: bool = False
    """No lane that has ended has done anything on it."""
    edit: str = ""
    """The task's text after the owner's edit, until a prompt has carried it to its lane."""
    lacks_dependency: bool = False
    """It got a dependency after it started, which its worktree does not have yet."""
    lost_worktrees: int = 0
    shares_gate: bool = False
    """Its candidate is gated only in its batch."""
    was_in_red_batch: bool = False
    """It shared a slow gate that failed, and is gated by itself from then on."""

    @property
    def id(self) -> str:
        return self.ticket.id

    @property
    def guarded(self) -> bool:
        return self.ticket.guarded or bool(self.candidate and self.candidate.guarded)


@frozen
class Job:
    """An effect that has not been answered."""

    effect: Effect
    track: str
    """Jobs of one track run one after another."""
    started_at: float | None = None
    not_before: float = 0.0
    failures: int = 0
    replayed: bool = False


@frozen
class Outage:
    reason: str
    until: float | None
    """None when only the owner can end it."""
    strikes: int = 0
    limit_ends: float = 0.0
    """When its last usage limit resets. The owner's word ends a lost sign-in, but not that."""
    fault: LaneFault | None = None
    """What tasks met here, until a lane gets past it or the owner says that it is put right."""


@frozen
class StartUpQuestion:
    """A lane or a trial at a start-up dialog."""

    provider: str
    dialog: StartUpDialog
    since: float
    on_card: bool = False
    answered: bool = False
    shown: bool = True
    """False once an answer has closed the dialog, until it is seen what the CLI does next."""


@frozen
class StartUpHold:
    """A start-up dialog that keeps a provider from getting new lanes."""

    route: Route
    title: str
    wording: str
    """Of the dialog that a lane showed."""
    since: float
    agent: str = ""
    """The launch that stays open for the answer. Empty once the provider is left out."""
    is_trial: bool = False
    """That launch has no task, no prompt and no sandbox."""
    launched: bool = False
    has_asked: bool = False
    seen: State = State.STARTING
    restarted: bool = False
    """The loop has been away, and has not seen it since."""
    left_out: str = ""
    """Why the loop has stopped asking."""


@frozen
class FiledTask:
    """A task that this loop put on the board."""

    title: str
    kind: str
    """`finding`, `split` or `fix`."""
    queued: bool = False


@frozen
class Controls:
    paused: bool = False
    overnight: bool = False
    overnight_until: float | None = None
    closing: str = ""
    """Why nothing more is admitted."""
    stop_at: float | None = None
    """When lanes are halted, done or not."""
    owner_since: float | None = None
    """Since when only the owner can move the loop."""
    closed: bool = False


@frozen
class Loop:
    policy: Policy
    now: float = 0.0
    wake_at: float | None = None
    """When the rules want a `Tick`."""
    controls: Controls = field(default_factory=Controls)
    tickets: dict[str, Ticket] | None = None
    """The queue, best first; None until the board has been read."""
    order: tuple[str, ...] = ()
    """The owner's, which goes before the board's."""
    held: tuple[str, ...] = ()
    works: dict[str, Work] = field(default_factory=dict)
    lanes: dict[str, Lane] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    check_results: dict[str, CheckResult] = field(default_factory=dict, metadata=stored_as("measures"))
    questions: dict[str, Question] = field(default_factory=dict)
    """The open ones, by task."""
    outages: dict[str, Outage] = field(default_factory=dict)
    windows: tuple[UsageWindow, ...] = ()
    landing: LandingProgress = field(default_factory=LandingProgress)
    remote: PushState = field(default_factory=PushState)
    pulls: dict[str, PullTie] = field(default_factory=dict)
    """By task."""
    filed: tuple[FiledTask, ...] = ()
    decisions: tuple[Decision, ...] = ()
    served: tuple[str, ...] = ()
    """What has been seen to work in this loop, by the names that outages have."""
    counters: dict[str, int] = field(default_factory=dict)
    """The last number given to each kind of name."""
    no_board: str = ""
    """Why the board cannot be read, while it has never been."""
    asking: dict[str, StartUpQuestion] = field(default_factory=dict)
    """By lane or trial."""
    start_ups: dict[str, StartUpHold] = field(default_factory=dict)
    """By provider."""
    answers: tuple[GivenAnswer, ...] = ()
    """The owner's, to start-up dialogs in this loop or in its rehearsal."""
    tried: tuple[tuple[str, str], ...] = ()
    """The provider of each trial that got through, and the wording of the dialog that led to it."""
    green_in_a_row: int = 0
    """The candidates that have passed their own gate, unrepaired, since a gate was last red."""
