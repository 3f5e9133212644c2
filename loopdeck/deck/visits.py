"""What a hub tells the deck that the owner has stepped into from there."""

from __future__ import annotations

import asyncio

from loopdeck.deck.services import Services
from loopdeck.deck.table import command


class DeckVisits:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._visits: list[dict[str, int]] = []
        self.agent_to_select = ""
        """For the next terminal that attaches."""

    @property
    def from_hub(self) -> bool:
        """Whether detaching leads back to a hub."""
        return bool(self._visits)

    @property
    def waiting(self) -> dict[str, int]:
        """How many cards wait on other machines, by the name of their deck."""
        return self._visits[-1] if self._visits else {}

    @command("hub.select")
    def select(self, name: str) -> None:
        self.agent_to_select = name

    @command("hub.visit", only_waits=True)
    async def visit(self, waiting: dict[str, int]) -> None:
        """It holds until the caller hangs up, so a hub that dies leaves nothing behind."""
        self._visits.append(waiting)
        self._services.changed()
        try:
            await asyncio.Event().wait()
        finally:
            self._visits.remove(waiting)
            self._services.changed()
