"""The child processes on PTYs, by key. The keeper and the local host each hold one such set."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.processes import ProcessTree, marked, new_mark
from loopdeck.terminal.spawn import get_size, spawn_on_pty

REAP_PATIENCE_S = 5.0
BATCH_PATIENCE_S = 0.2
"""Trees wait at most this long for the batch before theirs, which may hold a process that is slow to end."""


@frozen
class Child:
    key: str
    pid: int
    fd: int
    """The PTY master, non-blocking. The host owns it and closes it in `end`."""
    cols: int
    rows: int
    exit_status: int | None
    """None while the process runs; minus the signal's number if a signal ended it."""


@dataclass(slots=True)
class _ChildEntry:
    pid: int
    fd: int
    tree: ProcessTree
    exit_status: int | None = None
    reaped: asyncio.Event = field(default_factory=asyncio.Event)
    ending: asyncio.Task[None] | None = None


class _TreeEnder:
    """Ends trees in batches, because finding even one takes a look at every process of the system."""

    def __init__(self) -> None:
        self._waiting: list[ProcessTree] = []
        self._batch: asyncio.Task[None] | None = None

    async def end(self, tree: ProcessTree) -> None:
        if not (self._batch and self._waiting):
            self._batch = asyncio.create_task(self._end_waiting(self._batch))
        self._waiting.append(tree)
        await asyncio.shield(self._batch)

    async def _end_waiting(self, before: asyncio.Task[None] | None) -> None:
        if before:
            await asyncio.wait([before], timeout=BATCH_PATIENCE_S)
        trees, self._waiting = self._waiting, []
        await asyncio.to_thread(ProcessTree.end_all, trees)


class Children:
    def __init__(self, on_exit: Callable[[str, int], None]) -> None:
        self._entries: dict[str, _ChildEntry] = {}
        self._on_exit = on_exit
        self._ender = _TreeEnder()

    async def spawn(
        self, key: str, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], cols: int, rows: int
    ) -> Child:
        while (old := self._entries.get(key)) is not None:
            if old.ending is None and old.exit_status is None:
                raise Refusal(f"{key} is running already. Close it first, or choose another name.")
            await self.end(key)
        mark = new_mark()
        pid, fd = spawn_on_pty(argv, cwd=cwd, env=marked(env, mark), cols=cols, rows=rows)
        self._entries[key] = _ChildEntry(pid, fd, ProcessTree(mark, pid))
        return Child(key, pid, fd, cols, rows, None)

    def list(self) -> list[Child]:
        return [
            Child(key, entry.pid, entry.fd, *get_size(entry.fd), entry.exit_status)
            for key, entry in self._entries.items()
            if entry.ending is None
        ]

    def reaped(self, pid: int, status: int) -> None:
        for key, entry in list(self._entries.items()):
            if entry.pid == pid and entry.exit_status is None:
                entry.exit_status = status
                entry.reaped.set()
                if entry.ending is None:
                    entry.tree.note_exit()
                    self._on_exit(key, status)

    async def end(self, key: str) -> None:
        if (entry := self._entries.get(key)) is not None:
            entry.ending = entry.ending or asyncio.create_task(self._end(key, entry))
            await asyncio.shield(entry.ending)

    async def end_all(self) -> None:
        await asyncio.gather(*map(self.end, list(self._entries)))

    async def _end(self, key: str, entry: _ChildEntry) -> None:
        try:
            await self._ender.end(entry.tree)
        finally:
            # Close before waiting, because on macOS a process cannot finish exiting while its last output is unread.
            os.close(entry.fd)
            waiting = asyncio.create_task(entry.reaped.wait())
            await asyncio.wait([waiting], timeout=REAP_PATIENCE_S)
            waiting.cancel()
            del self._entries[key]
