"""One run of the app, seen from the keeper: its PTY, its stderr and its link."""

from __future__ import annotations

import asyncio
import os
import select
import signal
import socket
import time
import tty
from collections.abc import Callable
from contextlib import ExitStack, suppress

from loopdeck.model.version import PROTOCOL
from loopdeck.terminal.keeper.link import Link, ignore
from loopdeck.terminal.keeper.log import KeeperLog
from loopdeck.terminal.keeper.modes import masked
from loopdeck.terminal.keeper.wire import CHUNK, KEEPER_VARIABLE, QUIT_GRACE_S
from loopdeck.terminal.spawn import set_size, spawn_on_pty

MAX_UNREAD_INPUT = 1 << 20
LAST_WORDS_BYTES = 4096
LAST_READS = 16


class AppRun:
    def __init__(self, argv: list[str], cwd: str, size: tuple[int, int], lock_fd: int, log: KeeperLog) -> None:
        self._loop = asyncio.get_running_loop()
        with ExitStack() as on_failure, ExitStack() as always:
            ours, theirs = socket.socketpair()
            on_failure.enter_context(ours)
            always.enter_context(theirs)
            self._stderr, their_stderr = os.pipe()
            on_failure.callback(os.close, self._stderr)
            always.callback(os.close, their_stderr)
            inherited = [theirs.fileno(), lock_fd]

            def prepare() -> None:
                tty.setraw(0)
                os.dup2(their_stderr, 2)
                for fd in inherited:
                    os.set_inheritable(fd, True)

            env = {**os.environ, KEEPER_VARIABLE: ":".join(map(str, [PROTOCOL, *inherited]))}
            cols, rows = size
            self.pid, self._pty = spawn_on_pty(
                argv, cwd=cwd, env=env, cols=cols, rows=rows, pass_fds=[*inherited, their_stderr], prepare=prepare
            )
            on_failure.pop_all()
        self.link = Link(ours)
        self.on_output: Callable[[bytes], None] = ignore
        self.on_room: Callable[[bool], None] = ignore
        self.started_at = time.monotonic()
        self.exit_status: asyncio.Future[int] = self._loop.create_future()
        self.was_ready = False
        self.quitting = False
        self.refusal = ""
        self._log = log
        self._last_words = b""
        self._input = bytearray()
        self._deadline: asyncio.TimerHandle | None = None
        os.set_blocking(self._stderr, False)
        self._loop.add_reader(self._pty, self._read_screen)
        self._loop.add_reader(self._stderr, self._read_stderr)

    @property
    def serving(self) -> bool:
        return self.was_ready and not self.quitting and not self.exit_status.done()

    @property
    def last_words(self) -> str:
        lines = self._last_words.decode(errors="replace").strip().splitlines()
        return masked(lines[-1].strip()[:300]) if lines else ""

    def resize(self, cols: int, rows: int) -> None:
        set_size(self._pty, cols, rows)

    def type(self, data: bytes) -> None:
        waiting = bool(self._input)
        self._input += data
        if not waiting and self._write():
            self._loop.add_writer(self._pty, self._write_later)
        if len(self._input) > MAX_UNREAD_INPUT:
            self.on_room(False)

    def forget_input(self) -> None:
        """Drop unread input, so that keys meant for an earlier screen cannot answer a later one."""
        self._input.clear()

    def quit(self, why: str) -> None:
        self.quitting = True
        self.link.send({"op": "quit", "why": why})
        self._signal(signal.SIGCONT)
        self._deadline = self._deadline or self._loop.call_later(QUIT_GRACE_S, self._kill)

    def close(self) -> None:
        """Read the app's last messages and output after it has exited, and close its descriptors."""
        for _ in range(LAST_READS):
            if self.link.channel.closed or not select.select([self.link.channel.socket], [], [], 0)[0]:
                break
            self.link.read()
        self.link.close()
        for _ in range(LAST_READS):
            self._read_stderr()
        if self._deadline:
            self._deadline.cancel()
        self._loop.remove_writer(self._pty)
        for fd in (self._pty, self._stderr):
            self._loop.remove_reader(fd)
            os.close(fd)
        self.on_room(True)

    def _kill(self) -> None:
        self._log.note(f"the app has not finished within {QUIT_GRACE_S} s; killing it")
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        # Only signal an unreaped process, whose pid cannot have been reused.
        if not self.exit_status.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _read(self, fd: int) -> bytes:
        try:
            data = os.read(fd, CHUNK)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        if not data:
            self._loop.remove_reader(fd)
        return data

    def _read_screen(self) -> None:
        if data := self._read(self._pty):
            self.on_output(data)

    def _read_stderr(self) -> None:
        if data := self._read(self._stderr):
            self._log.write(data)
            self._last_words = (self._last_words + data)[-LAST_WORDS_BYTES:]

    def _write(self) -> bool:
        """Returns whether input is left."""
        try:
            del self._input[: os.write(self._pty, self._input[:CHUNK])]
        except BlockingIOError:
            pass
        except OSError:
            self._input.clear()
        return bool(self._input)

    def _write_later(self) -> None:
        if not self._write():
            self._loop.remove_writer(self._pty)
            self.on_room(True)
