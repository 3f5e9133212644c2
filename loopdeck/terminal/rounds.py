"""Reads the terminals that nobody is waiting for together, since waking up for a frame costs more than parsing it."""

from __future__ import annotations

import asyncio
import selectors
import time
from collections.abc import Callable

ROUND_S = 0.015

RoundReader = Callable[[float], None]
"""Called when there is output to read, with the earliest time at which that can have come."""


class ReadingRounds:
    """While there is output, it is read every `ROUND_S`. While there is none, nothing wakes up."""

    def __init__(self) -> None:
        self._selector: selectors.BaseSelector | None = None
        self._timer: asyncio.TimerHandle | None = None

    def add(self, fd: int, reader: RoundReader) -> None:
        if self._selector is None:
            self._selector = selectors.DefaultSelector()
            self._wait_for_output()
        self._selector.register(fd, selectors.EVENT_READ, reader)

    def remove(self, fd: int) -> None:
        assert self._selector
        self._selector.unregister(fd)
        if not self._selector.get_map():
            if self._timer:
                self._timer.cancel()
            self._loop.remove_reader(self._fd)
            self._selector.close()
            self._selector = self._timer = None

    @property
    def _fd(self) -> int:
        """Readable whenever one of the terminals is. Both epoll and kqueue have such a descriptor."""
        return self._selector.fileno()  # type: ignore[union-attr, no-any-return]

    def _wait_for_output(self) -> None:
        self._loop, self._timer = asyncio.get_running_loop(), None
        self._loop.add_reader(self._fd, self._wake)

    def _wake(self) -> None:
        self._loop.remove_reader(self._fd)
        self._read(time.monotonic())

    def _read(self, since: float) -> None:
        assert self._selector
        now, ready = time.monotonic(), self._selector.select(0)
        if not ready:
            self._wait_for_output()
            return
        self._timer = self._loop.call_later(ROUND_S, self._read, now)
        for key, _ in ready:
            key.data(max(since, now - ROUND_S))
