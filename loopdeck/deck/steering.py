"""The controls that reach all that runs unattended: the loop, and every goal."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable

from loopdeck.deck.goals import DeckGoals
from loopdeck.deck.loop import DeckLoop, Opened
from loopdeck.loop import events as ev
from loopdeck.model.errors import Refusal

NOTHING_RUNS = "No loop is running, and no goal. `loopdeck prepare` writes a charter, and `loopdeck run` starts it."


class Steering:
    """Each control returns the names of the loop and the goals that it has reached."""

    def __init__(self, loop: DeckLoop, goals: DeckGoals) -> None:
        self._loop, self._goals = loop, goals

    async def pause(self) -> list[str]:
        return await self._steer(self._loop.pause, ev.Pause(time.time()))

    async def resume(self) -> list[str]:
        return await self._steer(self._loop.resume, ev.Resume(time.time()))

    async def emergency_stop(self) -> list[str]:
        return await self._steer(self._loop.emergency_stop, ev.EmergencyStop(time.time()))

    async def overnight(self, on: bool, until: float | None = None) -> list[str]:
        """When nothing runs, it holds for the next loop that this deck opens."""
        event, idle = ev.Overnight(time.time(), on, until), not (self._loop.view() or self._running_goals())
        self._loop.next_night = event if on and idle else None
        return [] if idle else await self._steer(lambda: self._loop.overnight(on, until), event)

    async def run(self, charter: str, *, overnight: bool) -> Opened:
        """Open the loop. With `overnight`, that is good night to all that runs."""
        opened = await self._loop.run(charter, overnight=overnight)
        if overnight and opened.how == "running":
            await self.overnight(True)
        elif overnight and opened.how == "started":
            for name in self._running_goals():
                await self._goals.steer(name, ev.Overnight(time.time()))
        return opened

    def _running_goals(self) -> list[str]:
        return [goal.name for goal in self._goals.views() if goal.ended_at is None]

    async def _steer(self, loop_command: Callable[[], Awaitable[None]], event: ev.Event) -> list[str]:
        loop, goals = self._loop.view(), self._running_goals()
        names, refusals = [*([loop.name] if loop else []), *goals], []
        if not names:
            raise Refusal(NOTHING_RUNS)
        for name in names:
            try:
                await (self._goals.steer(name, event) if name in goals else loop_command())
            except Refusal as refusal:
                # One that cannot follow must not leave the others running.
                refusals.append(str(refusal))
        if refusals:
            raise Refusal(" ".join([*refusals, *["The rest have followed."] * (len(refusals) < len(names))]))
        return names
