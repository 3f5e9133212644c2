"""Runs one goal, which is stored whole after each event."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from loopdeck.agents.fleet import Fleet
from loopdeck.landing.proposals import PullReport
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal import cards
from loopdeck.loop.goal.rules import step
from loopdeck.loop.goal.state import GateRead, Goal, TokensRead
from loopdeck.loop.state import Loop
from loopdeck.model.agent import AgentEvent
from loopdeck.model.errors import Refusal
from loopdeck.runner.driver import Driver
from loopdeck.runner.goal.goal_run import GoalRun
from loopdeck.runner.goal.perform import GoalEffects
from loopdeck.runner.journal import Journal
from loopdeck.runner.known_gate import known_gate
from loopdeck.runner.landing_queue import StoredQueue
from loopdeck.runner.pulls.host import PullAuthor, PullHost
from loopdeck.store.database import Database
from loopdeck.store.documents import Document, Upgrade

KIND = "goal"
"""The source of its inbox items."""


def _into_the_queue(goal: dict[str, Any]) -> dict[str, Any]:
    """A merge that was under way had not met the repository's gate, so it begins again."""
    loop = goal["loop"]
    merging = ("compose", "move_target")
    jobs = {id: job for id, job in loop["jobs"].items() if job["effect"]["type"] not in merging}
    check_results = {f"check\n{key}": measure for key, measure in loop["measures"].items()}
    return goal | {
        "loop": loop | {"jobs": jobs, "measures": check_results, "policy": loop["policy"] | {"attended": True}}
    }


GOAL = Document(
    "goal",
    Goal,
    Upgrade(dict, drops=("loop.unstartable", "loop.works.*.false_starts")),
    Upgrade(_into_the_queue, drops=("composition",)),
)


class GoalRunner(Driver[Goal]):
    def __init__(
        self,
        goal: Goal,
        goal_run: GoalRun,
        db: Database,
        queue: StoredQueue,
        fleet: Fleet,
        notify: Callable[[str], None],
        pulls: PullHost,
    ) -> None:
        super().__init__(goal_run, goal, queue, fleet, notify, f"{KIND}:{goal.name}")
        self._db, self._ledger = db, fleet.meter.ledger
        self._effects = GoalEffects(goal_run, Journal(db), self.lanes, pulls)
        self._unsubscribe.append(pulls.join(PullAuthor(self._is_its_pull, self.feed, lambda _: not self.halted)))
        self._unsubscribe += [fleet.subscribe(self._hear), self._ledger.changed.add(self._count_tokens)]

    @property
    def loop(self) -> Loop:
        return self.state.loop

    @property
    def halted(self) -> bool:
        return self.state.end is not None

    def begin(self) -> None:
        """For a new goal. Raises `StorageError` if it cannot be stored."""
        self._step(ev.Tick(time.time()))
        self._go_live()

    def recover(self) -> None:
        """Call it once the fleet has been recovered. What the agents announce before that is kept until now."""
        self._tasks.start(self._recover())

    async def _recover(self) -> None:
        if self.state.place.branch:
            await self._recover_repository()
            # It is read again before a merge, and a fault is reported then.
            with suppress(Refusal, OSError):
                await self._read_gate()
        self._report_restart()
        self._count_tokens()
        self._go_live()

    def _is_its_pull(self, report: PullReport) -> bool:
        return any(tie.key == report.key for tie in self.loop.pulls.values())

    def _hear(self, event: AgentEvent) -> None:
        if event.name.startswith(self.state.agent("")):
            self._lane_events.hear(event)

    def _count_tokens(self) -> None:
        used = self._ledger.totals(owner=self.run.record.id)
        if (total := used.tokens - used.cache_read_tokens) != self.state.counts.tokens:
            self.feed(TokensRead(time.time(), total))

    async def _read_gate(self) -> None:
        run = self.run
        gate = await run.in_thread(known_gate, run.git, run.record.target.ref, run.settings())
        if gate != self.state.gate:
            self.feed(GateRead(time.time(), gate))

    def _rules(self, event: ev.Event, queue: LandingQueue) -> tuple[Goal, LandingQueue, list[fx.Effect]]:
        return step(self.state, queue, event)

    def _store(self, event: ev.Event, state: Goal) -> None:
        GOAL.put(self._db, state.name, state)

    def _show_cards(self) -> None:
        self.cards.want(cards.cards(self.state), cards.diffs(self.state))

    async def _perform(self, effect: fx.Effect, state: Goal, stop: threading.Event) -> ev.Result:
        if isinstance(effect, fx.TakeCandidate) and state.in_worktree:
            await self._read_gate()
        return await self._effects.perform(effect, state, stop)
