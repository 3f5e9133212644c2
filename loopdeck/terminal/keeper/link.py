"""A `Channel` that is read and written by the running event loop."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable

from loopdeck.terminal.keeper.wire import Channel, Message


def ignore(*_: object) -> None:
    pass


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.channel = Channel(connection)
        self.on_message: Callable[[Message], None] = ignore
        self.on_bytes: Callable[[bytes], None] = ignore
        self.on_drained: Callable[[], None] = ignore
        self.on_closed: Callable[[], None] = ignore
        self._loop = asyncio.get_running_loop()
        self._fd = connection.fileno()
        self._open = True
        self.listen(True)

    def listen(self, wanted: bool) -> None:
        if self._open and wanted:
            self._loop.add_reader(self._fd, self.read)
        elif self._open:
            self._loop.remove_reader(self._fd)

    def send(self, item: Message | bytes, fd: int | None = None) -> None:
        waiting = self.channel.backlog
        self.channel.send(item, fd)
        if self.channel.backlog and not waiting:
            self._loop.add_writer(self._fd, self._write)

    def finish(self, last: Message) -> None:
        """Send a last message and ignore further input. The other end closes the connection once it has read it."""
        self.on_message = self.on_bytes = self.on_drained = self.on_closed = ignore
        self.channel.drop_bytes()
        self.listen(True)
        self.send(last)

    def read(self) -> None:
        if not self._open:
            return
        for item in self.channel.receive():
            if isinstance(item, bytes):
                self.on_bytes(item)
            else:
                self.on_message(item)
        if self.channel.closed:
            self.close()

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._fd)
            self._loop.remove_writer(self._fd)
            self.channel.close()
            self.on_closed()

    def _write(self) -> None:
        self.channel.flush()
        if not self.channel.backlog:
            self._loop.remove_writer(self._fd)
            self.on_drained()
