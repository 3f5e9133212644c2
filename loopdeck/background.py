"""Tasks and callbacks whose failure must be logged, and must not take anything else down."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Generic, ParamSpec

log = logging.getLogger(__name__)
P = ParamSpec("P")


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and task.exception():
            log.error("%r failed", task.get_coro(), exc_info=task.exception())

    async def cancel(self) -> None:
        others = self._running - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)


class Listeners(Generic[P]):
    def __init__(self) -> None:
        self._callbacks: list[Callable[P, object]] = []

    def add(self, callback: Callable[P, object]) -> Callable[[], None]:
        """Returns a function that removes the callback."""
        self._callbacks.append(callback)
        return lambda: self._callbacks.remove(callback) if callback in self._callbacks else None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for callback in tuple(self._callbacks):
            try:
                callback(*args, **kwargs)
            except Exception:
                log.exception("%r failed", callback)


class WhenCancelled(threading.Event):
    """Counts as set once the task that made it is cancelled.

    It is the `stop_event` for `watchfiles.awatch`, whose cancellation otherwise waits until its thread times out.
    """

    def __init__(self) -> None:
        super().__init__()
        self._task = asyncio.current_task()

    def is_set(self) -> bool:
        return super().is_set() or bool(self._task and self._task.cancelling())


async def was_set(event: asyncio.Event, timeout_s: float | None) -> bool:
    try:
        async with asyncio.timeout(timeout_s):
            return await event.wait()
    except TimeoutError:
        return False
