"""The owner's commands for the loop, whether loopdeck's own code runs it or a model does.

Pause, resume, overnight and the emergency stop also reach every goal, and return the names of all that they reached.
"""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace
from typing import Annotated

from pydantic import Field, FiniteFloat

from loopdeck.awake import KeepingAwake
from loopdeck.deck.code_root import CodeRoot, OpenedLoop
from loopdeck.deck.goals import DeckGoals
from loopdeck.deck.model_root import ModelRoot
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.formats import layout
from loopdeck.formats.charter.keys import MAX_LANES
from loopdeck.loop import events as ev
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import LoopView
from loopdeck.runner.journal import Journal, JournalRow

NOTHING_RUNS = "No loop is running, and no goal. `loopdeck prepare` writes a charter, and `loopdeck run` starts it."


class DeckLoop:
    def __init__(self, services: Services, goals: DeckGoals) -> None:
        self._services, self._goals, self._journal = services, goals, Journal(services.db)
        self._code, self._model = CodeRoot(services), ModelRoot(services)
        self._opening = asyncio.Lock()
        self.next_night: ev.Overnight | None = None
        """Overnight was switched on while nothing ran, so it holds for the next loop."""
        self._unseen: list[str] = []
        services.host.on_attach(self._show_unseen)
        self._awake = KeepingAwake(services.host.environment)

    def listen(self) -> None:
        """Call it before the fleet is recovered, so that nothing which the agents announce is missed."""
        self._code.listen()
        self._model.listen()
        if self._model.host:
            self._code.finished = None

    def start(self) -> None:
        self._code.start()
        self._model.start()
        self._services.changed.add(self._keep_awake)
        self._keep_awake()

    def _keep_awake(self) -> None:
        self._awake.want(bool(self._model.host or (self._code.name and not self._code.finished)))

    async def stop(self) -> None:
        await self._model.stop()
        await self._code.stop()
        await self._awake.stop()

    def view(self) -> LoopView | None:
        """The loop that runs."""
        return self._model.host.view() if self._model.host else self._code.view()

    @property
    def finished(self) -> LoopView | None:
        """The newest loop, once it has closed out."""
        return self._model.finished or self._code.finished

    @property
    def root_agent(self) -> str:
        """The name of the model's pane; empty when no model runs the loop."""
        return self._model.host.root.agent if self._model.host else ""

    @property
    def unchecked(self) -> bool:
        """A model runs or ran the loop that is shown, so loopdeck has checked none of its work."""
        return bool(self._model.host or self._model.finished)

    def log(self, name: str, after: int) -> list[JournalRow]:
        """The journal's lines after the one numbered `after`. With no name, those of the newest loop."""
        return self._journal.entries(name or self._code.name, after)

    def check_readable(self, name: str) -> None:
        """Refuse a loop whose stored state is damaged, which a client would otherwise take for closed."""
        if name != self._code.name:
            if name not in self._journal.runs():
                raise Refusal(f"The journal has no loop named {name}. `loopdeck log` prints the newest.")
            self._journal.load(name)

    @command("loop.run")
    async def run(self, charter: str = "", overnight: bool = False) -> OpenedLoop:
        """Open the loop of a charter, by default the newest. `overnight` also reaches all that runs already."""
        async with self._opening:
            if self._model.host:
                name, agent = self._model.host.root.name, self.root_agent
                raise Refusal(
                    f"A model runs {name}. `loopdeck close-out` asks it to finish; `loopdeck close {agent}` ends it."
                )
            opened = await self._code.open(charter, lambda notices: self._begin(notices, overnight))
        if overnight and opened.how == "running":
            await self.overnight(True)
        elif overnight and opened.how == "started":
            for name in self._goals.running():
                await self._goals.control(name, ev.Overnight(time.time()))
        return opened

    @command("loop.launch")
    async def launch(self, file: str) -> OpenedLoop:
        """Have a model run a loop, from a launch file."""
        async with self._opening:
            if running := self.view():
                raise Refusal(f"{running.name} is still running. End it first with `loopdeck close-out`.")
            opened = await self._model.launch(file)
            if night := self._begin(opened.notices, False):
                await self._send(night, _overnight_words(night))
        return opened

    @command("loop.newest_launch")
    async def newest_launch(self) -> str:
        root = self._services.paths.root
        found = await asyncio.to_thread(layout.newest_launch, root)
        return str(found.relative_to(root)) if found else ""

    def _begin(self, notices: tuple[str, ...], overnight: bool) -> ev.Overnight | None:
        """A new loop takes the last one's place. Returns the overnight mode that it starts in, if any."""
        self._code.finished = self._model.finished = None
        self._unseen = [] if self._services.host.attached else list(notices)
        night, self.next_night, now = self.next_night, None, time.time()
        if overnight:
            return ev.Overnight(now)
        return replace(night, at=now) if night and (night.until is None or night.until > now) else None

    def _show_unseen(self, attached: bool) -> None:
        """`loopdeck run` prints a new loop's notices just before the deck covers them, so the deck repeats them."""
        while attached and self._unseen and self.view():
            self._services.notify(self._unseen.pop(0))

    @command("loop.pause")
    async def pause(self) -> list[str]:
        return await self._send_to_all(ev.Pause(time.time()), "pause")

    @command("loop.resume")
    async def resume(self) -> list[str]:
        return await self._send_to_all(ev.Resume(time.time()), "resume")

    @command("loop.emergency_stop")
    async def emergency_stop(self) -> list[str]:
        # A model is told and not interrupted, as it may be in the middle of a git write.
        return await self._send_to_all(ev.EmergencyStop(time.time()), "emergency stop")

    @command("loop.overnight")
    async def overnight(self, on: bool, until: FiniteFloat | None = None) -> list[str]:
        """When nothing runs, it holds for the next loop that this deck opens."""
        event, idle = ev.Overnight(time.time(), on, until), not (self.view() or self._goals.running())
        self.next_night = event if on and idle else None
        return [] if idle else await self._send_to_all(event, _overnight_words(event))

    @command("loop.close_out")
    async def close_out(self) -> None:
        await self._send(ev.CloseOut(time.time()), "close out")

    @command("loop.amend")
    async def amend(self, text: str, lanes: int | None = None) -> None:
        policy = None
        if lanes is not None and not self._model.host:
            if not 0 < lanes <= MAX_LANES:
                raise Refusal(f"A loop has from 1 to {MAX_LANES} lanes, not {lanes}.")
            policy = replace(self._code.running().state.policy, lanes=lanes)
        await self._send(ev.Amend(time.time(), text, policy), f"The owner amends the charter: {text}")

    @command("loop.reorder")
    async def reorder(self, task: str, position: Annotated[int, Field(ge=0)]) -> None:
        words = f"Move {task} to place {position + 1} among the ready tasks."
        await self._send(ev.Reorder(time.time(), task.upper(), position), words)

    @command("loop.hold")
    async def hold(self, task: str) -> None:
        await self._send(ev.Hold(time.time(), task.upper()), f"Hold {task} until the owner releases it.")

    @command("loop.park")
    async def park(self, task: str, why: str = "") -> None:
        await self._send(ev.ParkTask(time.time(), task.upper(), why), f"Park {task} as owner. {why}")

    @command("loop.retry")
    async def retry(self, task: str) -> None:
        await self._send(ev.Retry(time.time(), task.upper()), f"Put {task} back among the ready tasks.")

    async def comment(self, task: str, text: str) -> None:
        await self._code.running().command(ev.Commented(time.time(), task, text))

    async def _send(self, event: ev.Event, words: str) -> None:
        """loopdeck's own rules take the event. A model is typed the words instead."""
        if self._model.host:
            self._model.tell(event, words)
        else:
            await self._code.running().command(event)

    async def _send_to_all(self, event: ev.Event, words: str) -> list[str]:
        loop, goals = self.view(), self._goals.running()
        names, refusals = [loop.name, *goals] if loop else goals, []
        if not names:
            raise Refusal(NOTHING_RUNS)
        for name in names:
            try:
                await (self._goals.control(name, event) if name in goals else self._send(event, words))
            except Refusal as refusal:
                # One that refuses must not leave the others running.
                refusals.append(str(refusal))
        if refusals:
            raise Refusal(" ".join(refusals) + (" The rest have followed." if len(refusals) < len(names) else ""))
        return names


def _overnight_words(event: ev.Overnight) -> str:
    end = time.strftime(" until %H:%M", time.localtime(event.until)) if event.until else ""
    return f"overnight mode{end}" if event.on else "overnight off"
