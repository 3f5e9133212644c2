"""Rehearsing the next loop."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator

from loopdeck.deck.loop import DeckLoop
from loopdeck.deck.services import Services
from loopdeck.deck.table import Reply, command
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.rehearsal import RehearsalStep
from loopdeck.workflows.rehearse.rehearsal import RehearsalProgress, Rehearser

log = logging.getLogger(__name__)


class RehearsalNews(Reply):
    """One of these is set."""

    doing: str = ""
    tried: RehearsalStep | None = None
    asks: InboxItem | None = None
    """A card in the inbox, which it waits for."""
    is_over: bool = False


class DeckRehearsal:
    def __init__(self, services: Services, loop: DeckLoop) -> None:
        self._services, self._loop = services, loop
        self._rehearser = Rehearser(services.paths, services.db, services.fleet, services.settings)
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        try:
            await self._rehearser.clear_away()
        except (Refusal, OSError) as error:
            log.warning("cannot clear the last rehearsal away: %s", error)

    @command("rehearse.stop")
    async def stop(self) -> None:
        """End the rehearsal that is under way, and wait until it has been cleared away."""
        if (task := self._task) and not task.done():
            if not task.cancelling():
                task.cancel()
            await asyncio.wait([task])

    @command("rehearse.is_due")
    async def is_due(self, charter: str = "") -> bool:
        """The charter's loop has not been opened, and has not passed a rehearsal today."""
        return not self._loop.view() and await self._rehearser.is_due(charter)

    @command("rehearse")
    async def rehearse(self, charter: str = "", ask: bool = False) -> AsyncGenerator[RehearsalNews, None]:
        """With `ask`, a CLI's start-up dialog becomes a card and is waited for. It ends when its caller leaves."""
        if self._task and self._task.cancelling():
            await asyncio.wait([self._task])
        if self._task and not self._task.done():
            raise Refusal("A rehearsal is under way already. Wait for its result.")
        if running := self._loop.view():
            raise Refusal(f"{running.name} is running, so it is too late to rehearse. `loopdeck status` shows it.")
        self._services.reload_settings()
        news: asyncio.Queue[RehearsalProgress | None] = asyncio.Queue()
        env = self._services.host.environment()
        task = self._task = asyncio.create_task(self._rehearser.rehearse(charter, env, news.put_nowait, ask=ask))
        task.add_done_callback(lambda _: news.put_nowait(None))
        try:
            while (each := await news.get()) is not None:
                yield _as_reply(each)
        finally:
            if not task.cancelling():
                task.cancel()
        if task.cancelled():
            raise Refusal("The rehearsal was cut short.")
        task.result()
        yield RehearsalNews(is_over=True)


def _as_reply(news: RehearsalProgress) -> RehearsalNews:
    if isinstance(news, str):
        return RehearsalNews(doing=news)
    return RehearsalNews(tried=news) if isinstance(news, RehearsalStep) else RehearsalNews(asks=news)
