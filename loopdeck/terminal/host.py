"""The host starts and owns the agents' processes, and connects the app to the owner's terminal."""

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
"""Why the app has to exit.

`stop`: the owner stops the deck. `restart`: only the app is replaced. `lost`: the system shuts down, the keeper has
died, or the window of a deck with no keeper has closed.
"""


class Host(Protocol):
    keeper_pid: int | None
    attached: bool
    """Whether a terminal shows the app."""

    async def spawn(
        self, key: str, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], cols: int, rows: int
    ) -> Child:
        """Raises `Refusal` if the program cannot start or `key` is running.

        An exited child of that key is ended first.
        """

    async def children(self) -> list[Child]:
        """Every child that `end` was not called for, exited ones included. A new app adopts these."""

    async def end(self, key: str) -> None:
        """End the whole process tree and nothing else, close the fd and forget the key. Stop reading the fd first."""

    def on_exit(self, callback: Callable[[str, int], None]) -> None:
        """Call `callback` with the key and status of each child that exits by itself."""

    def environment(self) -> Mapping[str, str]:
        """The owner's environment, refreshed at each attach."""

    def on_attach(self, callback: Callable[[bool], None]) -> None:
        """Call `callback` with True when a terminal needs a full repaint, and with False when it detaches."""

    def ready(self) -> None:
        """Report that the app is up and its control socket answers."""

    def detach(self) -> None:
        """Give the owner their terminal back. With no keeper that stops the deck."""

    def stop(self) -> None:
        """Ask for the end of the deck and its agents; `wait_quit` then returns."""

    async def wait_quit(self) -> Quit:
        """Returns when the app should finish what it is writing, `close` the host and exit."""

    async def close(self) -> None:
        """The local host ends its children. Under a keeper they keep running."""


class LocalHost:
    """The host without a keeper: the app itself is the parent, so the agents end with it."""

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
        # One thread per child, because reaping on SIGCHLD would also take the exit statuses of git and the gates.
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
        """Nothing to do: without a keeper the terminal never changes."""

    def ready(self) -> None:
        """Nothing to do: without a keeper no other process waits for the app."""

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
        with suppress(RuntimeError):  # The event loop may have closed.
            loop.call_soon_threadsafe(self._children.reaped, pid, status)

    def _announce_exit(self, key: str, status: int) -> None:
        for callback in self._exit_callbacks:
            callback(key, status)
