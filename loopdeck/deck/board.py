"""Reading and changing the board. Every call to the source runs in a thread, since it may wait for a network."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from loopdeck.board import listing
from loopdeck.board.port import TaskSource
from loopdeck.board.reopening import reopen
from loopdeck.board.selection import only_task
from loopdeck.board.sources import task_source
from loopdeck.deck.loop import DeckLoop
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.model.errors import Refusal
from loopdeck.model.listing import ListedBoard
from loopdeck.model.task import Board, NewTask, Task


class DeckBoard:
    def __init__(self, services: Services, loop: DeckLoop) -> None:
        self._services, self._loop, self._root = services, loop, services.paths.root

    async def _source(self) -> TaskSource:
        return await asyncio.to_thread(task_source, self._root)

    @command("board")
    async def read(self) -> Board | None:
        """None when the repository has none yet."""
        source = await self._source()
        return await asyncio.to_thread(lambda: source.read() if source.exists() else None)

    @command("board.list")
    async def listed(self) -> ListedBoard | None:
        board = await self.read()
        return ListedBoard(board, await asyncio.to_thread(listing.listing, board)) if board else None

    async def follow(self, show: Callable[[ListedBoard | Refusal | None], object]) -> None:
        """Call `show` with the board, or with why it cannot be read, now and after each change, until cancelled."""
        source = await self._source()

        async def reread() -> Board | None:
            try:
                found = await self.listed()
            except Refusal as refusal:
                show(refusal)
                return None
            show(found)
            return found.board if found else None

        await source.follow(reread)

    @command("board.create")
    async def create(self, prefix: str = "") -> str:
        folder = await asyncio.to_thread((await self._source()).set_up, prefix)
        self._services.changed()
        return str(folder)

    @command("board.add_task")
    async def add(self, new: NewTask) -> Task:
        task = await asyncio.to_thread((await self._source()).add, new, by_owner=True)
        self._services.changed()
        return task

    @command("board.rewrite")
    async def rewrite(self, task: str, before: NewTask, after: NewTask) -> Task:
        """`before` is the task as the owner opened it, so that another's edit meanwhile is not overwritten."""
        return await asyncio.to_thread((await self._source()).rewrite, task, before, after)

    @command("board.move")
    async def move(self, task: str, other: str, before: bool) -> str:
        """Put a task before or after another. Says what else had to change, if anything."""
        said = await asyncio.to_thread(listing.move, await self._source(), task, other, before=before)
        # A running loop keeps its first tasks, and those that were moved in its queue, ahead of the board's order.
        loop = None if self._loop.unchecked else self._loop.view()
        ready = [each.id for each in loop.ready] if loop else []
        if task in ready and other in ready:
            ready.remove(task)
            with suppress(Refusal):
                await self._loop.reorder(task, ready.index(other) + (0 if before else 1))
        return said

    @command("board.reopen")
    async def reopen(self, task: str) -> str:
        """Make a parked or finished task one that is to do."""
        loop = self._loop.view()
        if loop and any(each.id == task for each in loop.parked):
            await self._loop.retry(task)
            return f"{loop.name} takes {task} up again."
        board = await asyncio.to_thread((await self._source()).read)
        found = only_task(board, task)
        return await asyncio.to_thread(reopen, self._root, board, found, "" if found.hold else "Reopened by the owner.")
