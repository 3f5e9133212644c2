"""Hosts a loop that a model runs, from its launch to its closeout."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from loopdeck.background import Tasks
from loopdeck.deck.code_root import OpenedLoop
from loopdeck.deck.services import Services
from loopdeck.loop import events as ev
from loopdeck.model.inbox import InboxItem
from loopdeck.model.loop import LoopView
from loopdeck.model.reading import Choice
from loopdeck.workflows.model_root.cards import SOURCE
from loopdeck.workflows.model_root.host import RootHost, load_root
from loopdeck.workflows.model_root.opening import open_root
from loopdeck.workflows.model_root.state import ModelRootState
from loopdeck.workflows.syncing import sync


class ModelRoot:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.host: RootHost | None = None
        self.finished: LoopView | None = None
        self._tasks = Tasks()
        services.inbox.handle(SOURCE, self._answer)

    def listen(self) -> None:
        if root := load_root(self._services.db):
            self._host(root)

    def start(self) -> None:
        if self.host:
            self.host.start()

    async def stop(self) -> None:
        await self._tasks.cancel()
        if self.host:
            await self.host.stop()

    async def launch(self, file: str) -> OpenedLoop:
        services, repository = self._services, self._services.paths.root
        services.reload_settings()
        names = (f"root-{number}" if number else "root" for number in range(len(services.fleet.views()) + 1))
        name = next(name for name in names if services.fleet.view(name) is None)
        path = repository / os.path.expanduser(file)
        root, spec, notices = await asyncio.to_thread(open_root, repository, path, name, services.host.environment())
        host = self._host(root)
        try:
            await services.fleet.start(spec)
        finally:
            # Also when the agent could not start: the host then finds it missing, and ends the loop.
            host.start()
        return OpenedLoop(root.name, "started", Path(root.closeout), tuple(notices), root.agent)

    def tell(self, event: ev.Event, words: str) -> None:
        """Type the owner's command to the model, and remember what it means for the loop's state."""
        assert self.host
        if isinstance(event, ev.Overnight):
            self.host.tell(words, overnight=event.on, overnight_until=event.until)
        elif isinstance(event, ev.CloseOut | ev.EmergencyStop):
            self.host.tell(words, closing=True)
        else:
            self.host.tell(words)

    def _host(self, root: ModelRootState) -> RootHost:
        services = self._services
        host = self.host = RootHost(root, services.paths.root, services.db, services.fleet)
        self.finished = None
        host.changed.add(services.changed)
        host.ended.add(lambda last: self._ended(host.root, last))
        return host

    def _ended(self, root: ModelRootState, last: LoopView | None) -> None:
        self.host, self.finished = None, last
        if last:
            self._services.notify(f"{root.name} has ended. Its report is {root.closeout}")
            self._tasks.start(self._sync())
        self._services.changed()

    async def _sync(self) -> None:
        services = self._services
        if trouble := await asyncio.to_thread(sync, services.paths, services.settings(), services.host.environment()):
            services.notify(trouble)

    async def _answer(self, item: InboxItem, choice: Choice) -> None:
        if self.host:
            await self.host.answer(item, choice)
