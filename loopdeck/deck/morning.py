"""After a loop: its closeout to read and settle, and the checks that were left for later."""

from __future__ import annotations

import asyncio
import threading

from loopdeck.deck.services import Services
from loopdeck.deck.table import Progress, command, no_progress
from loopdeck.model.morning import CloseoutReport, Verified
from loopdeck.workflows import closeout_answers, verification


class DeckMorning:
    def __init__(self, services: Services) -> None:
        self._services, self._root = services, services.paths.root
        self._writing = asyncio.Lock()

    @command("closeout")
    async def report(self) -> CloseoutReport:
        return await asyncio.to_thread(closeout_answers.newest_report, self._root)

    @command("closeout.ratify")
    async def ratify(self, report: CloseoutReport, entry: str) -> str:
        """It takes the report that was shown, because a newer closeout has the same ids."""
        async with self._writing:
            return await asyncio.to_thread(closeout_answers.ratify, self._root, report, entry)

    @command("closeout.overrule")
    async def overrule(self, report: CloseoutReport, entry: str, text: str) -> str:
        async with self._writing:
            return await asyncio.to_thread(closeout_answers.overrule, self._root, report, entry, text)

    @command("verify")
    async def verify(self, progress: Progress = no_progress) -> list[Verified]:
        """Cancelling it stops the check that runs."""
        loop, stop = asyncio.get_running_loop(), threading.Event()

        def say(step: str) -> None:
            loop.call_soon_threadsafe(progress, step)

        results = verification.verify(self._services.paths, self._services.reload_settings(), (), say=say, stop=stop)
        try:
            return await asyncio.to_thread(lambda: list(results))
        finally:
            stop.set()

    @command("verify.later")
    async def defer(self, task: str, when: str, command: str) -> str:
        return await asyncio.to_thread(verification.defer, self._root, task, when, command)
