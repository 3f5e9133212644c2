"""Runs the link to the owner's phone for as long as the settings ask for one."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from loopdeck.background import Tasks
from loopdeck.deck.loop import DeckLoop
from loopdeck.deck.morning import DeckMorning
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import LoopView
from loopdeck.model.morning import Morning
from loopdeck.store import settings
from loopdeck.store.database import StorageError
from loopdeck.store.documents import Document
from loopdeck.store.settings.phone import PhoneSettings

if TYPE_CHECKING:
    from loopdeck.phone.link import PhoneLink

SUMMARISED = Document("phone", str)
"""Under the key `summarised`, the name of the last loop whose summary the phone has had."""
FRESH_S = 12 * 3600
"""A loop that ended longer ago than this is no news to a phone that has just been set up."""


class DeckPhone:
    def __init__(self, services: Services, loop: DeckLoop, morning: DeckMorning) -> None:
        self._services, self._loop, self._morning = services, loop, morning
        self._settings = services.settings().phone
        self._link: PhoneLink | None = None
        self._summarised = SUMMARISED.get(services.db, "summarised")
        self._touched_at = self._at_hub_at = 0.0
        self._tasks, self._relinking = Tasks(), asyncio.Lock()
        self._relinked: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._services.changed.add(self._note_change)
        self._services.host.on_attach(self._attach_changed)
        if self._settings.url:
            self._relinked = self._tasks.start(self._relink())

    async def stop(self) -> None:
        await self._tasks.cancel()
        await self._unlink()

    @command("phone.reload")
    async def reload(self) -> None:
        """Follow the settings now. `loopdeck phone` calls it in every running deck."""
        self.read_settings()
        if self._relinked:
            await asyncio.wait([self._relinked])

    def note_presence(self) -> None:
        self._touched_at = time.time()

    @command("phone.owner_at_hub")
    def owner_at_hub(self) -> None:
        """The owner sees this deck's cards there, so the phone can wait."""
        self._at_hub_at = time.time()

    def owner_seen_at(self) -> float:
        return max(self._touched_at if self._services.host.attached else 0.0, self._at_hub_at)

    def read_settings(self) -> PhoneSettings:
        # A mistake in the file is reported by whatever the owner starts next. Until then the last good settings hold.
        with suppress(Refusal):
            if (found := settings.load_own().phone) != self._settings:
                self._settings = found
                self._relinked = self._tasks.start(self._relink())
        return self._settings

    def running_loop(self) -> LoopView | None:
        return self._loop.view()

    async def unsent_summary(self) -> Morning | None:
        loop = self._loop.finished
        if loop is None or loop.name == self._summarised:
            return None
        with suppress(Refusal):  # The owner has removed the closeout.
            morning = await self._morning.page()
            if morning.name == loop.name and time.time() - (morning.ended or time.time()) < FRESH_S:
                return morning
        self.note_summary_sent(loop.name)
        return None

    def note_summary_sent(self, loop: str) -> None:
        self._summarised = loop
        with suppress(StorageError):
            SUMMARISED.put(self._services.db, "summarised", loop)

    def _attach_changed(self, attached: bool) -> None:
        self.note_presence()
        self._note_change()

    def _note_change(self) -> None:
        if self._link:
            self._link.note_change()

    async def _unlink(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.stop()

    async def _relink(self) -> None:
        async with self._relinking:
            await self._unlink()
            if self._settings.url:
                try:
                    self._link = await asyncio.to_thread(self._new_link, self._settings)
                except Refusal as refusal:
                    self._services.notify(f"Nothing is sent to the phone. {refusal}")
                else:
                    self._link.start()

    def _new_link(self, wanted: PhoneSettings) -> PhoneLink:
        """Runs in a thread, since these imports and loading the certificates would hold up the screen."""
        from loopdeck.phone.link import PhoneLink
        from loopdeck.phone.ntfy import Ntfy

        services = self._services
        ntfy = Ntfy(wanted.url, services.host.environment())
        return PhoneLink(ntfy, wanted, services.paths, services.inbox, self, services.notify)
