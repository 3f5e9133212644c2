"""Ordered writes to a non-blocking descriptor, from the event loop."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable

_WRITE_BYTES = 1 << 16


class Writer:
    def __init__(self, fd: int, on_drained: Callable[[], None] = lambda: None) -> None:
        self._loop = asyncio.get_running_loop()
        self._fd = fd
        self._on_drained = on_drained
        self._waiting = bytearray()
        self._closed = False

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def write(self, data: bytes) -> None:
        if self._closed:
            return
        if self._waiting:
            self._waiting += data
        elif (sent := self._send(data)) < len(data):
            self._waiting += data[sent:]
            self._loop.add_writer(self._fd, self._send_waiting)

    def close(self) -> bytes:
        """Stop writing, and return what was not sent. The descriptor stays open."""
        unsent, self._closed = bytes(self._waiting), True
        if unsent:
            self._waiting.clear()
            self._loop.remove_writer(self._fd)
        return unsent

    def _send_waiting(self) -> None:
        del self._waiting[: self._send(bytes(self._waiting[:_WRITE_BYTES]))]
        if not self._waiting:
            self._loop.remove_writer(self._fd)
            self._on_drained()

    def _send(self, data: bytes) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)  # The reader has gone, so drop the bytes.
