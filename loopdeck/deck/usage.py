"""The deck's limits and its ledger."""

from __future__ import annotations

import asyncio
import time

from loopdeck.agents import health
from loopdeck.agents.agent import Agent
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.model.ledger import UsageReport
from loopdeck.model.usage import UsageWindow
from loopdeck.providers import registry
from loopdeck.usage.ledger import read_report
from loopdeck.usage.polls import LimitPolls
from loopdeck.usage.sharing import LimitSharing, shared_folder


class DeckUsage:
    def __init__(self, services: Services) -> None:
        self._services, self._meter = services, services.fleet.meter
        folder = shared_folder(services.host.environment(), services.settings())
        self._sharing = LimitSharing(self._meter.limits, services.paths.id, folder)
        self._polls = LimitPolls(
            services.fleet, lambda each: health.install(services.settings(), services.host.environment(), each)
        )
        self.totals = self._meter.ledger.totals
        self._meter.limits.changed.add(services.changed)

    async def start(self) -> None:
        """Before any loop runs, so that its first dispatch knows what the other decks have read."""
        await self._sharing.start()

    async def stop(self) -> None:
        await self._polls.stop()
        await self._sharing.stop()

    def windows(self) -> tuple[UsageWindow, ...]:
        return self._meter.limits.windows

    @command("usage.catch_up", for_anyone=True)
    async def catch_up(self) -> tuple[UsageWindow, ...]:
        """Bring the ledger up to this moment, for a caller that reads it next. Returns the limits."""
        panes = self._services.fleet.panes()
        await asyncio.gather(*(pane.feed.refresh() for pane in panes if isinstance(pane, Agent) and pane.child))
        self._meter.settle()
        return self.windows()

    @command("usage.learn")
    def learn(self, windows: tuple[UsageWindow, ...]) -> None:
        """Take readings from another machine. As ever, the newest of each limit counts."""
        self._meter.limits.merge(windows)

    @command("usage.report")
    async def report(self) -> UsageReport:
        windows = await self.catch_up()
        return await asyncio.to_thread(
            read_report, self._services.paths.database, registry.names(), windows, time.time()
        )
