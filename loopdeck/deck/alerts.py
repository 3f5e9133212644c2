"""When to alert the owner: once for a burst of items, and overnight only if the whole loop stalls or closes."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from loopdeck.background import Listeners, Tasks
from loopdeck.deck.services import Services
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card
from loopdeck.model.loop import LoopView
from loopdeck.model.text import line, printable, squashed
from loopdeck.repo.command import run_command

GATHER_S = 1.0
"""An alert waits this long, so that a burst of items gives one alert and an item answered at once gives none."""
APART_S = 10.0
COMMAND_TIMEOUT_S = 30
MAX_CHARACTERS = 200


class OwnerAlerts:
    def __init__(self, services: Services, loop: Callable[[], LoopView | None]) -> None:
        self._services, self._loop = services, loop
        self.called: Listeners[[str]] = Listeners()
        self._changed, self._tasks = asyncio.Event(), Tasks()

    def start(self) -> None:
        self._services.changed.add(self._changed.set)
        self._tasks.start(self._watch())

    async def stop(self) -> None:
        await self._tasks.cancel()

    async def _watch(self) -> None:
        # The previous app has already alerted the owner to what is there at the start.
        told, called_at = set(self._reasons()), -APART_S
        while True:
            await self._changed.wait()
            await asyncio.sleep(max(GATHER_S, called_at + APART_S - time.monotonic()))
            self._changed.clear()
            reasons = self._reasons()
            news = [text for key, text in reasons.items() if key not in told]
            told = set(reasons)
            if news:
                called_at = time.monotonic()
                await self._call(news[0] + (f" (and {len(news) - 1} more)" if news[1:] else ""))

    def _reasons(self) -> dict[str, str]:
        """The reasons for an alert now, each under a stable key so that none is told twice."""
        loop, reasons = self._loop(), {}
        if loop and loop.state == "closed":
            reasons[loop.name] = f"{loop.name} has ended: {len(loop.landed)} landed, {len(loop.parked)} stopped"
        elif loop and loop.overnight:
            return (
                {f"stalled:{loop.waiting_for}": f"{loop.name} waits for {loop.waiting_for}"} if loop.waiting_for else {}
            )
        for item in self._services.inbox.items():
            reasons[f"{item.key}:{squashed(item.card.text)}"] = _words(item.card)
        for pane in self._services.fleet.panes():
            if (record := pane.record).unread:
                words = line(f"{pane.name} · {record.last_words or 'Its turn has ended'}", MAX_CHARACTERS)
                reasons[f"unread:{record.process_name}:{record.reported_turn}"] = words
        return reasons

    async def _call(self, text: str) -> None:
        paths, command = self._services.paths, self._services.settings().notify.command
        text = printable(f"{paths.root.name}: {text}")
        self.called(text)
        if not command:
            return
        env, log = {**self._services.host.environment(), "LOOPDECK_MESSAGE": text}, paths.state / "notify.log"
        try:
            outcome = await asyncio.to_thread(
                run_command,
                command,
                paths.root,
                log=log,
                timeout_s=COMMAND_TIMEOUT_S,
                env=env,
                mark=f"{paths.id}:notify",
            )
        except Refusal as refusal:
            self._services.notify(str(refusal))
        else:
            if not outcome.ok:
                self._services.notify(f"notify.command failed. Its output is in {log}.")


def _words(card: Card) -> str:
    return line(" · ".join(filter(None, (card.agent, card.title, card.text))), MAX_CHARACTERS)
