"""The deck's loop, whichever root it has. To a model, each of the owner's commands is typed as words."""

from __future__ import annotations

import asyncio
import os
import time
from pathlib import Path

from loopdeck.agents.background import Tasks
from loopdeck.deck.loop import DeckLoop, Opened
from loopdeck.deck.parts import Parts
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Item
from loopdeck.model.loop import LoopView
from loopdeck.model.reading import Choice
from loopdeck.protocol import layout
from loopdeck.runner.root.cards import SOURCE
from loopdeck.runner.root.host import RootHost, load_root
from loopdeck.runner.root.opening import open_root
from loopdeck.runner.root.state import Root
from loopdeck.runner.syncing import sync


class AnyLoop(DeckLoop):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._model: RootHost | None = None
        self._by_a_model: LoopView | None = None
        self._tasks = Tasks()
        parts.inbox.handle(SOURCE, self._answer_root)

    @property
    def root_agent(self) -> str:
        """The name of the model's pane; empty when no model is the root."""
        return self._model.root.agent if self._model else ""

    @property
    def unchecked(self) -> bool:
        """The loop that is shown is a model's, so all that it says of its work is that model's word."""
        return bool(self._model or (self.finished and self.finished is self._by_a_model))

    def listen(self) -> None:
        super().listen()
        if root := load_root(self._parts.db, self._parts.notify):
            self._host_root(root)

    def start(self) -> None:
        super().start()
        if self._model:
            self._model.start()

    async def stop(self) -> None:
        await self._tasks.cancel()
        if self._model:
            await self._model.stop()
        await super().stop()

    def view(self) -> LoopView | None:
        return self._model.view() if self._model else super().view()

    def folder(self) -> Path:
        return self._model.root.folder if self._model else super().folder()

    async def newest_launch(self) -> str:
        found = await asyncio.to_thread(layout.newest_launch, self._parts.paths.root)
        return str(found.relative_to(self._parts.paths.root)) if found else ""

    async def launch(self, file: str) -> Opened:
        parts, repository = self._parts, self._parts.paths.root
        async with self._opening:
            if running := self.view():
                raise Refusal(f"{running.name} is still running. End it first with `loopdeck close-out`.")
            parts.reload_settings()
            names = (f"root-{number}" if number else "root" for number in range(len(parts.fleet.views()) + 1))
            name = next(name for name in names if parts.fleet.view(name) is None)
            path = repository / os.path.expanduser(file)
            root, spec, notices = await asyncio.to_thread(open_root, repository, path, name, parts.host.environment())
            host = self._host_root(root)
            try:
                await parts.fleet.start(spec)
            finally:
                # If there is no agent, its first look finds that and ends it.
                host.start()
            self._unseen = [] if parts.host.attached else list(notices)
            if night := self._take_next_night():
                await self.overnight(True, night.until)
        return Opened(root.name, "started", Path(root.closeout), tuple(notices))

    def _show_unseen(self, attached: bool) -> None:
        while attached and self._model and self._unseen:
            self._parts.notify(self._unseen.pop(0))
        super()._show_unseen(attached)

    def _host_root(self, root: Root) -> RootHost:
        parts = self._parts
        host = self._model = RootHost(root, parts.paths.root, parts.db, parts.fleet)
        self.finished = None
        host.changed.add(parts.changed)
        host.ended.add(lambda last: self._root_ended(host.root, last))
        return host

    def _root_ended(self, root: Root, last: LoopView | None) -> None:
        self._model, self.finished, self._by_a_model = None, last, last
        if last:
            self._parts.notify(f"{root.name} has closed out: {root.closeout}")
            self._tasks.start(self._sync())
        self._parts.changed()

    async def _sync(self) -> None:
        parts = self._parts
        if trouble := await asyncio.to_thread(sync, parts.paths, parts.settings(), parts.host.environment()):
            parts.notify(trouble)

    async def _answer_root(self, item: Item, choice: Choice) -> None:
        if self._model:
            await self._model.answer(item, choice)

    async def _open(self, charter_path: str, overnight: bool) -> Opened:
        if self._model:
            name, agent = self._model.root.name, self.root_agent
            raise Refusal(
                f"A model runs {name}. `loopdeck close-out` asks it to finish; `loopdeck close {agent}` ends it."
            )
        return await super()._open(charter_path, overnight)

    def _told(self, words: str, **changes: object) -> bool:
        """Type to the model, if one is the root. A control opens its message, as the protocol asks."""
        if self._model:
            self._model.tell(words, **changes)
        return self._model is not None

    async def pause(self) -> None:
        if not self._told("pause"):
            await super().pause()

    async def resume(self) -> None:
        if not self._told("resume"):
            await super().resume()

    async def close_out(self) -> None:
        if not self._told("close out", closing=True):
            await super().close_out()

    async def emergency_stop(self) -> None:
        # The model is not interrupted: it may be in the middle of a git write.
        if not self._told("emergency stop", closing=True):
            await super().emergency_stop()

    async def overnight(self, on: bool, until: float | None = None) -> None:
        end = time.strftime(" until %H:%M", time.localtime(until)) if until else ""
        words = f"overnight mode{end}" if on else "overnight off"
        if not self._told(words, overnight=on, overnight_until=until):
            await super().overnight(on, until)

    async def amend(self, text: str, lanes: int | None = None) -> None:
        if not self._told(f"The owner amends the charter: {text}"):
            await super().amend(text, lanes)

    async def reorder(self, task: str, position: int) -> None:
        if not self._told(f"Move {task} to place {position + 1} among the ready tasks."):
            await super().reorder(task, position)

    async def hold(self, task: str) -> None:
        if not self._told(f"Hold {task} until the owner releases it."):
            await super().hold(task)

    async def park(self, task: str, why: str = "") -> None:
        if not self._told(f"Park {task} as owner. {why}"):
            await super().park(task, why)

    async def retry(self, task: str) -> None:
        if not self._told(f"Put {task} back among the ready tasks."):
            await super().retry(task)
