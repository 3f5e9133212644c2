"""Commands that only the 0.1.0 client calls, so that one which follows a loop or a merge outlasts an upgrade.

That client asks again as soon as it has a reply, so each reply is held back for a moment.
"""

from __future__ import annotations

import asyncio
from typing import Any

from loopdeck.deck.loop import DeckLoop
from loopdeck.deck.merges import DeckMerges
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.model.merge import MergeView

PAUSE_S = 0.3


class OlderClients:
    def __init__(self, services: Services, loop: DeckLoop, merges: DeckMerges) -> None:
        self._inbox, self._loop, self._merges = services.inbox, loop, merges

    @command("loop.progress")
    async def loop_progress(self, name: str, after: int) -> dict[str, Any]:
        await asyncio.sleep(PAUSE_S)
        self._loop.check_readable(name)
        running, items = self._loop.view(), self._inbox.items()
        return {
            "lines": [{"seq": each.seq, "at": each.at, "text": each.data} for each in self._loop.log(name, after)],
            "inbox": [{"id": item.id, "title": item.card.title, "agent": item.card.agent} for item in items],
            "closed": running is None or running.name != name,
        }

    @command("review.merge_progress")
    async def merge_progress(self, name: str) -> MergeView:
        await asyncio.sleep(PAUSE_S)
        return (await self._merges.progress(name))[0]
