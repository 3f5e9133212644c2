"""Keeps the deck's landing queue in the store, and wakes each submitter when its turn or a gate slot has come."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from loopdeck.landing import queue as rules
from loopdeck.landing.state import LandingQueue
from loopdeck.loop.policy import Policy
from loopdeck.model.frozen import frozen
from loopdeck.store.database import Database
from loopdeck.store.documents import Document
from loopdeck.store.settings import Settings

QUEUE = Document("landing", LandingQueue)
KEY = "queue"


@frozen
class _Member:
    wake: Callable[[], None]
    gates_at_once: int


class StoredQueue:
    def __init__(self, db: Database, settings: Callable[[], Settings]) -> None:
        self._db, self._settings = db, settings
        # Each submitter says again where it stands, so a queue that cannot be read costs only their order.
        self._queue = QUEUE.get(db, KEY) or LandingQueue()
        self._submitters: dict[str, _Member | None] = {}
        """None for one that has stopped."""

    def join(self, policy: Policy, wake: Callable[[], None]) -> Callable[[], None]:
        """Returns how to be woken no more. After a restart, all submitters join before any takes a step."""

        def leave() -> None:
            # Its place stays: one that has ended has given it up, and one that stops with the deck comes back to it.
            if self._submitters[policy.name] is member:
                self._submitters[policy.name] = None

        member = self._submitters[policy.name] = _Member(wake, policy.gates_at_once)
        return leave

    def now(self) -> LandingQueue:
        # Only a loop knows whether its gates can run side by side.
        usual = max((each.gates_at_once for each in self._submitters.values() if each), default=1)
        return replace(rules.only(self._queue, self._submitters), slots=self._settings().loop.gates_at_once or usual)

    @contextmanager
    def storing(self, queue: LandingQueue) -> Iterator[None]:
        """One transaction for the queue, and for the submitter's state that the same step has led to."""
        changed = queue != self._queue
        with self._db.transaction():
            yield
            if changed:
                QUEUE.put(self._db, KEY, queue)
        self._queue = queue
        if changed:
            asyncio.get_running_loop().call_soon(self._wake_those_next)

    @asynccontextmanager
    async def gate_slot(self, name: str) -> AsyncIterator[None]:
        """For a gate that lands nothing. It waits in the same line, so that it does not disturb one that does."""

        def stand(*, running: int, waiting: bool) -> None:
            with self.storing(rules.with_wait_for_slot(rules.with_slots(self.now(), name, running), name, waiting)):
                pass

        woken = asyncio.Event()
        leave = self.join(Policy(name, ()), woken.set)
        try:
            stand(running=0, waiting=True)
            while rules.free_slots(self.now(), name) <= 0:
                await woken.wait()
                woken.clear()
            stand(running=1, waiting=False)
            yield
        finally:
            stand(running=0, waiting=False)
            leave()

    def _wake_those_next(self) -> None:
        for name in rules.next_up(self.now()):
            if member := self._submitters[name]:
                member.wake()
