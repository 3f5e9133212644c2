"""The cards that wait in this machine's other decks, for the top line."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from loopdeck.background import Tasks
from loopdeck.model.changes import Topic

AFTER_S = 0.3
"""The deck's own first frame comes first."""


class Neighbours:
    def __init__(self, own_id: str, changed: Callable[[], None]) -> None:
        self._own_id, self._changed = own_id, changed
        self.waiting: dict[str, int] = {}
        """How many, by the name of their deck."""
        self._tasks = Tasks()
        self._following: asyncio.Task[None] | None = None

    def follow(self, wanted: bool) -> None:
        """A deck that no terminal shows has no use for them."""
        if wanted and not self._following:
            self._following = self._tasks.start(self._follow())
        elif self._following and not wanted:
            self._following.cancel()
            self._following, self.waiting = None, {}

    async def _follow(self) -> None:
        await asyncio.sleep(AFTER_S)
        from loopdeck.hub.hub import Hub
        from loopdeck.hub.local import LocalMachine

        def look() -> None:
            if (waiting := others.waiting()) != self.waiting:
                self.waiting = waiting
                self._changed()

        others = Hub([LocalMachine(without=self._own_id)], [Topic.INBOX])
        async with others.following():
            stop_listening = others.subscribe(look)
            try:
                await asyncio.Event().wait()
            finally:
                stop_listening()
