"""The deck's limits and its ledger."""

from __future__ import annotations

import asyncio
import time

from loopdeck.agents import health
from loopdeck.agents.agent import Agent
from loopdeck.agents.ledger import read_report
from loopdeck.agents.polls import Polls
from loopdeck.agents.sharing import Sharing
from loopdeck.deck.parts import Parts
from loopdeck.model.ledger import Report
from loopdeck.model.usage import Window
from loopdeck.providers import registry


class DeckUsage:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._meter = parts, parts.fleet.meter
        self._sharing = Sharing(self._meter.limits, parts.paths.id, parts.host.environment())
        self._polls = Polls(parts.fleet, lambda each: health.install(parts.settings(), parts.host.environment(), each))
        self.totals = self._meter.ledger.totals
        self._meter.limits.changed.add(parts.changed)

    async def start(self) -> None:
        """Before any loop runs, so that its first dispatch knows what the other decks have read."""
        await self._sharing.start()

    async def stop(self) -> None:
        await self._polls.stop()
        await self._sharing.stop()

    def windows(self) -> tuple[Window, ...]:
        return self._meter.limits.windows

    async def catch_up(self) -> None:
        """Bring the ledger up to this moment."""
        panes = self._parts.fleet.panes()
        await asyncio.gather(*(pane.feed.refresh() for pane in panes if isinstance(pane, Agent) and pane.child))
        self._meter.settle()

    async def report(self) -> Report:
        await self.catch_up()
        return await asyncio.to_thread(
            read_report, self._parts.paths.database, registry.names(), self.windows(), time.time()
        )
