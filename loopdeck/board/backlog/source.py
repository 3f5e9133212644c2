"""Backlog.md as a `TaskSource`."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from loopdeck.background import WhenCancelled
from loopdeck.board.backlog import create_board, create_task, edit_task, find_board, read_board
from loopdeck.board.backlog.config import require
from loopdeck.board.backlog.rewrite import reorder_tasks, rewrite_task
from loopdeck.board.backlog.taskfile import parse_task
from loopdeck.model.task import Board, Task, TaskOffer
from loopdeck.text_file import FileFault, TextFile

log = logging.getLogger(__name__)

_BOOKKEEPING = ("tasks", "completed", "drafts", "archive", "milestones", ".locks", "config.yml", "config.yaml")
LOOK_ANYWAY_S = 30
"""Reread this often anyway: a watch ends silently if its folder is replaced, and network disks send no events."""


class BacklogSource:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.folder, self.read = partial(find_board, root), partial(read_board, root)
        self.add, self.edit = partial(create_task, root), partial(edit_task, root)
        self.rewrite, self.reorder = partial(rewrite_task, root), partial(reorder_tasks, root)

    def exists(self) -> bool:
        return self.folder() is not None

    def bookkeeping(self) -> list[Path]:
        folder = self.folder()
        return [folder / name for name in _BOOKKEEPING] if folder else []

    def parse(self, data: bytes) -> Task | None:
        try:
            return parse_task(TextFile.decode(data).lines(), require(self._root).read_config(), "")
        except FileFault:
            return None

    def set_up(self, prefix: str = "") -> Path:
        return create_board(self._root, prefix=prefix)

    def announce(self, task_id: str, text: str, key: str) -> None:
        """Nobody follows a file."""

    def accept(self, offers: Sequence[TaskOffer]) -> None:
        """The files are the owner's own, so nothing is ever offered."""

    async def follow(self, reread: Callable[[], Awaitable[Board | None]]) -> None:
        while True:
            if (board := await reread()) is None:
                await asyncio.sleep(LOOK_ANYWAY_S / 10)
                continue
            try:
                await _watch(self._root / board.folder, reread)
            except (OSError, RuntimeError) as error:
                log.info("cannot watch the board: %s", error)
                await asyncio.sleep(LOOK_ANYWAY_S)


async def _watch(folder: Path, reread: Callable[[], Awaitable[object]]) -> None:
    from watchfiles import awatch  # Imported late, so that commands that only read the board start faster.

    # Reread once now, to catch an edit made between the last reading and the start of the watch.
    catching_up = asyncio.ensure_future(reread())
    try:
        async for _ in awatch(
            folder, step=200, rust_timeout=LOOK_ANYWAY_S * 1000, yield_on_timeout=True, stop_event=WhenCancelled()
        ):
            await reread()
    finally:
        catching_up.cancel()
