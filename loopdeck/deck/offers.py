"""Keeps a board of issues up to date while the deck runs, and puts what waits for acceptance in the inbox."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from loopdeck.background import Tasks
from loopdeck.board.offers import OfferGroup, grouped
from loopdeck.board.port import TaskSource
from loopdeck.board.sources import find_tracker, task_source
from loopdeck.deck.services import Services
from loopdeck.model.charter import Tracker
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.task import Board

SOURCE = "offer"
LOOK_FOR_TRACKER_S = 30
_OPTIONS = (Option("Accept", Role.YES), Option("Not now", Role.NO))


class DeckOffers:
    """Following the board also sends what a loop that has closed could not tell the forge."""

    def __init__(self, services: Services) -> None:
        self._services, self._tasks = services, Tasks()
        self._shown: dict[str, tuple[TaskSource, OfferGroup]] = {}
        self._declined: set[OfferGroup] = set()

    def start(self) -> None:
        self._withdraw_others()
        self._services.inbox.handle(SOURCE, self._answer)
        self._tasks.start(self._watch())

    async def stop(self) -> None:
        await self._tasks.cancel()

    async def _watch(self) -> None:
        root, followed, following = self._services.paths.root, Tracker(), None
        while True:
            if (tracker := await asyncio.to_thread(find_tracker, root)) != followed:
                if following:
                    following.cancel()
                followed, self._shown = tracker, {}
                self._withdraw_others()
                following = self._tasks.start(self._follow(tracker)) if tracker.is_forge else None
            await asyncio.sleep(LOOK_FOR_TRACKER_S)

    async def _follow(self, tracker: Tracker) -> None:
        source = await asyncio.to_thread(task_source, self._services.paths.root, tracker)

        async def reread() -> Board | None:
            with suppress(Refusal):
                board = await asyncio.to_thread(source.read)
                self._show(source, board)
                return board
            return None

        await source.follow(reread)

    def _show(self, source: TaskSource, board: Board) -> None:
        groups = [group for group in grouped(board.offers) if group not in self._declined]
        self._shown = {f"{SOURCE}:{group.name}": (source, group) for group in groups}
        self._withdraw_others()
        for key, (_, group) in self._shown.items():
            self._services.inbox.post(key, Card("trust", "", group.title, group.text, _OPTIONS, note=group.note))

    def _withdraw_others(self) -> None:
        for item in self._services.inbox.items():
            if item.key.startswith(f"{SOURCE}:") and item.key not in self._shown:
                self._services.inbox.withdraw(item.key)

    async def _answer(self, item: InboxItem, choice: Choice) -> None:
        source, group = self._shown[item.key]
        if item.card.options[choice.options[0]].role is Role.NO:
            self._declined.add(group)
        else:
            await asyncio.to_thread(source.accept, group.offers)
