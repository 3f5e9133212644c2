"""Backlog.md as a `TaskSource`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from loopdeck.board.backlog import create_board, create_task, edit_task, find_board, read_board
from loopdeck.board.backlog.config import require
from loopdeck.board.backlog.rewrite import reorder_tasks, rewrite_task
from loopdeck.board.backlog.taskfile import parse_task
from loopdeck.model.task import Board, Task, TaskOffer
from loopdeck.text_file import FileFault, TextFile

_BOOKKEEPING = ("tasks", "completed", "drafts", "archive", "milestones", ".locks", "config.yml", "config.yaml")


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
        # Imported late, so that commands that only read the board start faster.
        from loopdeck.board.backlog.watching import follow_board

        await follow_board(self._root, reread)
