"""The private copy of the state that the rules work on during one step."""

from __future__ import annotations

from loopdeck.landing.state import LandingQueue
from loopdeck.landing.submission import LandingTerms, Submitter
from loopdeck.loop.effects import Effect
from loopdeck.loop.state import Job, Lane, Loop, StartUpHold, Work
from loopdeck.model.loop import Decision, Phase

SETTLED = (Phase.LANDED, Phase.IN_PULL, Phase.PARKED)
_ALONE = LandingQueue()


class MutableLoop(Submitter):
    """A `Loop` that can be changed. The one that it was made from never is."""

    def __init__(self, state: Loop, now: float, queue: LandingQueue = _ALONE) -> None:
        self.queue = queue
        self.policy = state.policy
        self.now = now
        self.wake_at: float | None = None
        self.controls = state.controls
        self.tickets = state.tickets
        self.order = state.order
        self.held = state.held
        self.works = state.works.copy()
        self.lanes = state.lanes.copy()
        self.jobs = state.jobs.copy()
        self.check_results = state.check_results.copy()
        self.questions = state.questions.copy()
        self.outages = state.outages.copy()
        self.windows = state.windows
        self.landing = state.landing
        self.remote = state.remote
        self.pulls = state.pulls.copy()
        self.filed = state.filed
        self.decisions = state.decisions
        self.served = state.served
        self.counters = state.counters.copy()
        self.no_board = state.no_board
        self.asking = state.asking.copy()
        self.start_ups = state.start_ups.copy()
        self.answers = state.answers
        self.tried = state.tried
        self.green_in_a_row = state.green_in_a_row
        self.wanted = []
        self._needed: tuple[object, set[str]] = None, set()

    def freeze(self) -> Loop:
        return Loop(
            policy=self.policy,
            now=self.now,
            wake_at=self.wake_at,
            controls=self.controls,
            tickets=self.tickets,
            order=self.order,
            held=self.held,
            works=self.works,
            lanes=self.lanes,
            jobs=self.jobs,
            check_results=self.check_results,
            questions=self.questions,
            outages=self.outages,
            windows=self.windows,
            landing=self.landing,
            remote=self.remote,
            pulls=self.pulls,
            filed=self.filed,
            decisions=self.decisions,
            served=self.served,
            counters=self.counters,
            no_board=self.no_board,
            asking=self.asking,
            start_ups=self.start_ups,
            answers=self.answers,
            tried=self.tried,
            green_in_a_row=self.green_in_a_row,
        )

    def save(self, work: Work) -> None:
        self.works[work.ticket.id] = work

    def live(self) -> list[Work]:
        return [work for work in self.works.values() if work.phase not in SETTLED]

    def is_needed(self, task: str) -> bool:
        """Another task cannot start until this one has landed."""
        if self._needed[0] is not self.tickets:
            self._needed = self.tickets, {name for each in (self.tickets or {}).values() for name in each.waits_for}
        return task in self._needed[1]

    def lane_of(self, work: Work) -> Lane | None:
        """The lane that the task waits for, or else the one that wrote it."""
        return self.lanes.get(work.helper or work.lane)

    def trial(self, name: str) -> StartUpHold | None:
        return next((held for held in self.start_ups.values() if held.is_trial and held.agent == name), None)

    def due(self, time: float) -> bool:
        """Whether the time has come. If not, the loop will be woken then, so no rule keeps a timer."""
        if time <= self.now:
            return True
        if self.wake_at is None or time < self.wake_at:
            self.wake_at = time
        return False

    @property
    def terms(self) -> LandingTerms:
        own = self.policy
        return LandingTerms(
            own.name, own.gate, own.land, own.red_at_base, own.gates_at_once, own.watch_ci, own.attended
        )

    @property
    def paused(self) -> bool:
        # While the owner waits for a merge, a pause holds only the agent.
        return self.controls.paused and not self.policy.attended

    @property
    def halted(self) -> bool:
        return self.controls.stop_at is not None and self.due(self.controls.stop_at)

    def number(self, kind: str) -> int:
        self.counters[kind] = self.counters.get(kind, 0) + 1
        return self.counters[kind]

    def name(self, prefix: str) -> str:
        return f"{prefix}{self.number(prefix)}"

    def new_id(self) -> str:
        return self.name("e")

    def do(self, effect: Effect, *, track: str = "") -> None:
        """Have the effect carried out, after the earlier ones of its track."""
        self.jobs[effect.id] = Job(effect, track or effect.id)

    def doing(self, kind: type, track: str = "") -> bool:
        return any(type(job.effect) is kind and track in ("", job.track) for job in self.jobs.values())

    def decide(self, kind: str, text: str, task: str = "", *, ratify: bool = False) -> None:
        self.decisions += (Decision(self.name("D"), self.now, kind, text, task, ratify),)
