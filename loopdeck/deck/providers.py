"""What the owner can choose from, and the first run's defaults."""

from __future__ import annotations

import asyncio

from loopdeck.agents import health
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.model.states import Autonomy
from loopdeck.providers import registry
from loopdeck.store import settings
from loopdeck.store.paths import state_home

PROVIDER_NAMES = tuple(registry.BUILT_IN)


class DeckProviders:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._welcomed = state_home() / "welcomed"

    def labels(self) -> dict[str, str]:
        return registry.labels()

    @command("providers.health")
    async def health(self) -> dict[str, Health]:
        return await asyncio.to_thread(
            health.check_all, self._services.reload_settings(), self._services.host.environment()
        )

    @command("providers.models")
    async def models(self, name: str) -> list[Model]:
        provider = registry.get(name)
        install = health.install(self._services.settings(), self._services.host.environment(), provider)
        return list(await asyncio.to_thread(provider.models, install))

    @command("first_run.needed")
    async def needs_first_run(self) -> bool:
        """The welcome is for the first launch and for when no provider is ready, but it never covers running panes."""
        if self._services.fleet.panes():
            return False
        ready = self._welcomed.exists() and any(
            each.state is Readiness.READY for each in (await self.health()).values()
        )
        return not ready and not self._services.fleet.panes()

    @command("first_run.finish")
    def finish_first_run(self, provider: str = "", autonomy: Autonomy | None = None) -> None:
        """Save the defaults that were chosen; none when it was skipped."""
        chosen = {key: str(value) for key, value in (("provider", provider), ("autonomy", autonomy)) if value}
        if chosen:
            settings.save_defaults(chosen)
            self._services.reload_settings()
        self._welcomed.touch()
