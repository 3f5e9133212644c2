"""The controls that reach all that runs unattended: the loop, and every goal."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable

from loopdeck.deck.goals import DeckGoals
from loopdeck.deck.loop import DeckLoop
from loopdeck.loop import events as ev
from loopdeck.model.errors import Refusal

NOTHING_RUNS = "No loop is running, and no goal. `loopdeck prepare` writes a charter, and `loopdeck run` starts it."


class Steering:
    """Each command returns the names of the loop and the goals that it has reached."""

    def __init__(self, loop: DeckLoop, goals: DeckGoals) -> None:
        self._loop, self._goals = loop, goals

    async def pause(self) -> list[str]:
        return await self._steer(self._loop.pause, ev.Pause(time.time()))

    async def resume(self) -> list[str]:
        return await self._steer(self._loop.resume, ev.Resume(time.time()))

    async def emergency_stop(self) -> list[str]:
        return await self._steer(self._loop.emergency_stop, ev.EmergencyStop(time.time()))

    async def _steer(self, loop_command: Callable[[], Awaitable[None]], event: ev.Event) -> list[str]:
        loop, goals = self._loop.view(), [goal.name for goal in self._goals.views() if goal.ended_at is None]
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
