"""Who is the parent of the agents, and what stands between the app and the owner's terminal."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, Protocol

from loopdeck.terminal.children import Child, Children

__all__ = ["Child", "Host", "LocalHost", "Quit"]

Quit = Literal["stop", "restart", "lost"]
"""Why the app has to finish: the owner stops the deck, the app alone is replaced, or the deck ends without anyone's
say-so: the system shuts down, the keeper has died, or the window of a deck with no keeper has closed."""


class Host(Protocol):
    keeper_pid: int | None
    attached: bool
    """Whether a terminal shows the app."""

    async def spawn(
        self, key: str, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], cols: int, rows: int
    ) -> Child:
        """Raises a Refusal if it cannot start or `key` is running. An exited child of that key is ended first."""

    async def children(self) -> list[Child]:
        """All that were not ended, exited ones included: what an app adopts when it starts."""

    async def end(self, key: str) -> None:
        """End the whole process tree and nothing else, close the fd and forget the key. Stop reading the fd first."""

    def on_exit(self, callback: Callable[[str, int], None]) -> None:
        """Hear the key and status of a child that exits other than by `end`."""

    def environment(self) -> Mapping[str, str]:
        """The owner's, refreshed by each attach."""

    def on_attach(self, callback: Callable[[bool], None]) -> None:
        """True: a terminal needs the modes and a full repaint, as it is new or has missed output. False: it left."""

    def ready(self) -> None:
        """Say that the control socket answers."""

    def detach(self) -> None:
        """Give the owner their terminal back. With no keeper that stops the deck."""

    def stop(self) -> None:
        """Ask for the end of the deck and its agents; `wait_quit` then returns."""

    async def wait_quit(self) -> Quit:
        """Returns when the app should finish what it is writing, `close` the host and exit."""

    async def close(self) -> None:
        """The local host ends its children; the keeper's only lets go of them."""


class LocalHost:
    """The app itself is the parent, so the agents end with it."""

    keeper_pid: int | None = None
    attached = True

    def __init__(self) -> None:
        self._children = Children(self._announce_exit)
        self._exit_callbacks: list[Callable[[str, int], None]] = []
        self._quitting = asyncio.Event()
        self._why: Quit = "stop"

    async def spawn(
        self, key: str, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], cols: int, rows: int
    ) -> Child:
        child = await self._children.spawn(key, argv, cwd=os.fspath(cwd), env=env, cols=cols, rows=rows)
        # A thread each, because reaping on SIGCHLD would take the exits of git and the gates too.
        threading.Thread(target=self._reap, args=(child.pid, asyncio.get_running_loop()), daemon=True).start()
        return child

    async def children(self) -> list[Child]:
        return self._children.list()

    async def end(self, key: str) -> None:
        await self._children.end(key)

    def on_exit(self, callback: Callable[[str, int], None]) -> None:
        self._exit_callbacks.append(callback)

    def environment(self) -> Mapping[str, str]:
        return dict(os.environ)

    def on_attach(self, callback: Callable[[bool], None]) -> None:
        """The terminal never changes."""

    def ready(self) -> None:
        """Nobody waits to be told."""

    def detach(self) -> None:
        self.stop()

    def stop(self) -> None:
        self.quit("stop")

    def quit(self, why: Quit) -> None:
        if not self._quitting.is_set():
            self._why = why
            self._quitting.set()

    async def wait_quit(self) -> Quit:
        await self._quitting.wait()
        return self._why

    async def close(self) -> None:
        await self._children.end_all()

    def _reap(self, pid: int, loop: asyncio.AbstractEventLoop) -> None:
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(self._children.reaped, pid, status)

    def _announce_exit(self, key: str, status: int) -> None:
        for callback in self._exit_callbacks:
            callback(key, status)
