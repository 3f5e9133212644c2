"""A Terminal on a real PTY, with the test in the program's place."""

import os
import tty
from contextlib import contextmanager, suppress

from loopdeck.terminal.terminal import Terminal
from tests.support import eventually


class Program:
    def __init__(self, cols, rows, **options):
        self.master, self.fd = os.openpty()
        tty.setraw(self.fd)
        os.set_blocking(self.fd, False)
        self.terminal = Terminal(self.master, cols, rows, **options)
        self._received = b""

    def write(self, text):
        data = text.encode()
        while data:
            with suppress(BlockingIOError):
                data = data[os.write(self.fd, data) :]
            self.terminal.drain()

    def received(self):
        with suppress(BlockingIOError):
            while data := os.read(self.fd, 65536):
                self._received += data
        return self._received

    async def gets(self, expected):
        """Exactly this has come since the last call."""
        await eventually(lambda: len(self.received()) >= len(expected), lambda: repr(self._received[-300:]))
        received, self._received = self._received, b""
        assert received == expected

    def close(self):
        self.terminal.close()
        os.close(self.master)
        os.close(self.fd)


@contextmanager
def program(cols=40, rows=10, **options):
    made = Program(cols, rows, **options)
    try:
        yield made
    finally:
        made.close()
