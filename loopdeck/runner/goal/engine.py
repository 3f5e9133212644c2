"""Runs one goal, which is stored whole after each event."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from loopdeck.agents.fleet import Fleet
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal import cards
from loopdeck.loop.goal.rules import step
from loopdeck.loop.goal.state import Goal, TokensRead
from loopdeck.loop.state import Loop
from loopdeck.model.agent import AgentEvent
from loopdeck.runner.driver import Driver
from loopdeck.runner.goal.hands import Hands
from loopdeck.runner.goal.site import Site
from loopdeck.runner.journal import Journal
from loopdeck.store.database import Database
from loopdeck.store.documents import Document, Upgrade

KIND = "goal"
"""The source of its inbox items."""
GOAL = Document("goal", Goal, Upgrade(dict, drops=("loop.unstartable", "loop.works.*.false_starts")))


class GoalRunner(Driver[Goal]):
    def __init__(self, goal: Goal, site: Site, db: Database, fleet: Fleet, notify: Callable[[str], None]) -> None:
        super().__init__(site, goal, fleet, notify, f"{KIND}:{goal.name}")
        self._db, self._ledger = db, fleet.meter.ledger
        self._hands = Hands(site, Journal(db), self.lanes)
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
            await self._look_over_repository()
        self._take_up_again()
        self._count_tokens()
        self._go_live()

    def _hear(self, event: AgentEvent) -> None:
        if event.name.startswith(self.state.agent("")):
            self._sightings.hear(event)

    def _count_tokens(self) -> None:
        used = self._ledger.totals(owner=self.run.record.id)
        if (total := used.tokens - used.cache_read_tokens) != self.state.counts.tokens:
            self.feed(TokensRead(time.time(), total))

    def _store(self, event: ev.Event) -> tuple[Goal, list[fx.Effect]]:
        goal, effects = step(self.state, event)
        GOAL.put(self._db, goal.name, goal)
        return goal, effects

    def _show_cards(self) -> None:
        self.cards.want(cards.cards(self.state), cards.diffs(self.state))

    async def _perform(self, effect: fx.Effect, state: Goal, stop: threading.Event) -> ev.Result:
        return await self._hands.perform(effect, state, stop)
