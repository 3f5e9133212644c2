"""Polls the providers that do not report their limits unasked, and only while one of their agents runs."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from typing import Protocol

from loopdeck.background import Tasks, was_set
from loopdeck.model.agent import AgentEvent, AgentTurnEnded, StateChanged
from loopdeck.model.states import State
from loopdeck.providers.ports import Install, Provider
from loopdeck.usage.meter import Meter

log = logging.getLogger(__name__)

EVERY_S = 180.0


class MeteredAgents(Protocol):
    meter: Meter

    @property
    def subscribe(self) -> Callable[[Callable[[AgentEvent], object]], Callable[[], None]]: ...

    def signed_in(self) -> dict[str, Provider]:
        """The signed-in agents' providers, by agent name. Polling before sign-in would start a second sign-in."""


class LimitPolls:
    def __init__(self, fleet: MeteredAgents, install: Callable[[Provider], Install]) -> None:
        self._fleet, self._install = fleet, install
        self._wanted: dict[str, asyncio.Event] = {}
        """Set when a provider should be polled again. All turns that end during one poll share the next."""
        self._tasks = Tasks()
        self._unsubscribe = fleet.subscribe(self._hear)

    async def stop(self) -> None:
        self._unsubscribe()
        await self._tasks.cancel()

    def _hear(self, event: AgentEvent) -> None:
        provider = self._fleet.signed_in().get(event.name)
        if provider is None or provider.limits.poll is None:
            return
        if provider.name not in self._wanted:
            self._wanted[provider.name] = asyncio.Event()
            self._tasks.start(self._keep_asking(provider))
        elif isinstance(event, AgentTurnEnded) or (isinstance(event, StateChanged) and event.state is State.LIMITED):
            self._wanted[provider.name].set()

    async def _keep_asking(self, provider: Provider) -> None:
        wanted, poll = self._wanted[provider.name], provider.limits.poll
        while poll and (wanted.is_set() or provider in self._fleet.signed_in().values()):
            wanted.clear()
            try:
                self._fleet.meter.limits.merge(await asyncio.to_thread(poll, self._install(provider)))
            except Exception:
                log.exception("cannot ask %s for its limits", provider.name)
            await was_set(wanted, EVERY_S)
        del self._wanted[provider.name]
