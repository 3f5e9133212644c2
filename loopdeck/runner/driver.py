"""Drives a loop, goal or merge: each event goes through the rules into the store, and only then do effects begin."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, Generic, TypeVar

from loopdeck.agents.fleet import Fleet
from loopdeck.background import Listeners, Tasks, was_set
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.state import Loop
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo.admission import secrets
from loopdeck.runner.cards import InboxCards
from loopdeck.runner.landing_queue import StoredQueue
from loopdeck.runner.lane_events import LaneEventSource
from loopdeck.runner.lanes import LaneAgents
from loopdeck.runner.record import Run
from loopdeck.runner.workspaces import MachineFault
from loopdeck.store.database import StorageError

log = logging.getLogger(__name__)

S = TypeVar("S")
SLICE_S = 20.0
"""Sleep stands still while a laptop is suspended, so the wall clock is read at least this often."""
BEGIN_PATIENCE_S = 15.0
"""Shorter than the time in which an agent's tool call has to be answered."""
FULL_DISK = ("No space left on device", "Disk quota exceeded")


@frozen
class RunningEffect:
    effect: fx.Effect
    task: asyncio.Task[None]
    stop: threading.Event


class Driver(ABC, Generic[S]):
    def __init__(
        self, run: Run, state: S, queue: StoredQueue, fleet: Fleet, notify: Callable[[str], None], source: str
    ) -> None:
        """`source` begins the keys of its inbox items."""
        self.run, self.state = run, state
        self.trouble = ""
        """Why it stands still: it does nothing that it cannot write down first."""
        self.changed: Listeners[[]] = Listeners()
        self.lanes = LaneAgents(run, fleet)
        self._notify, self._queue = notify, queue
        self._waiting: deque[ev.Event] = deque()
        self._running: dict[str, RunningEffect] = {}
        self._tasks = Tasks()
        self._lane_events = LaneEventSource(self.lanes, self.feed, self._tasks, lambda: self.loop.controls.overnight)
        self.cards = InboxCards(run, fleet.inbox, self._tasks, source)
        self._stepped, self._begun = asyncio.Event(), asyncio.Event()
        self._live = False
        later = asyncio.get_running_loop().call_soon
        self._unsubscribe = [fleet.inbox.subscribe(lambda: later(self._lane_events.look_at_dialogs))]
        self._unsubscribe.append(queue.join(self.loop.policy, lambda: self.feed(ev.Tick(time.time()))))

    @property
    @abstractmethod
    def loop(self) -> Loop:
        """The part of the state that has the lanes, the effects and the controls."""

    @property
    @abstractmethod
    def halted(self) -> bool:
        """No lane is wanted any more."""

    @abstractmethod
    def _rules(self, event: ev.Event, queue: LandingQueue) -> tuple[S, LandingQueue, list[fx.Effect]]: ...

    @abstractmethod
    def _store(self, event: ev.Event, state: S) -> None:
        """Store the state that the event has led to."""

    @abstractmethod
    async def _perform(self, effect: fx.Effect, state: S, stop: threading.Event) -> ev.Result: ...

    @abstractmethod
    def _show_cards(self) -> None: ...

    def say(self, line: str) -> None:
        self._notify(line)

    async def _recover_repository(self) -> None:
        """Wait for the git writes of a deck that was killed, and end its gates."""
        try:
            await self.run.in_thread(self.run.git.settle)
            await self.run.in_thread(self.run.checkouts(threading.Event()).end_orphans)
        except (Refusal, OSError) as error:
            self.say(f"{self.run.name} cannot look over the repository: {error}")

    def _report_restart(self) -> None:
        self._waiting.appendleft(ev.Restarted(time.time()))
        starts = fx.StartLane | fx.StartReviewer | fx.StartTrial
        unstarted = {job.effect.lane for job in self.loop.jobs.values() if isinstance(job.effect, starts)}
        self._lane_events.report_missing(self._launches() - unstarted)

    def _launches(self) -> set[str]:
        """The loop's lanes and trials."""
        return {*self.loop.lanes, *(held.agent for held in self.loop.start_ups.values() if held.agent)}

    def _go_live(self) -> None:
        self._live = True
        self._begun.set()
        self._drain()
        self._tasks.start(self._keep_time())

    async def stop(self) -> None:
        """End commands, and wait for git. What is unanswered stays in the store, and is done after a restart."""
        self._live = False
        for unsubscribe in self._unsubscribe:
            unsubscribe()
        for running in self._running.values():
            running.stop.set()
        await self._tasks.cancel()
        await asyncio.to_thread(self.run.threads.shutdown, cancel_futures=True)

    def feed(self, event: ev.Event) -> None:
        if not isinstance(event, ev.LaneEvent) or event.lane in self._launches():
            self._waiting.append(event)
            if not self.trouble:
                self._drain()

    async def begun(self) -> bool:
        """Wait a while for it to take events."""
        return await was_set(self._begun, BEGIN_PATIENCE_S)

    async def command(self, event: ev.Event) -> None:
        """Follow the owner's command or an agent's call, or refuse it."""
        if not await self.begun():
            raise Refusal(f"{self.run.name} is waiting for a git command of the last deck. Try again shortly.")
        self._drain()
        if self.trouble or not self._live:
            raise Refusal(self.trouble or f"{self.run.name} has stopped.")
        self._step(_without_secrets(event) if isinstance(event, ev.LaneEvent) else event)

    def _drain(self) -> None:
        while self._live and self._waiting:
            event = self._waiting.popleft()
            try:
                self._step(event)
            except StorageError as error:
                self._waiting.appendleft(event)
                self._pause_for_storage(error)
                break
            except Refusal as refusal:
                log.info("%r was refused: %s", event, refusal)
            except Exception as error:
                log.exception("the rules failed on %r", event)
                self.say(f"loopdeck has a bug in its rules ({error!r}). The details are in {self.run.paths.log}.")
        self._wake()

    def _pause_for_storage(self, error: StorageError) -> None:
        if not self.trouble:
            self.trouble = f"{self.run.name} is paused. {error}"
            self._waiting.appendleft(ev.Pause(time.time(), str(error)))
            self._notify(self.trouble)
            self._show_cards()
            self.changed()

    def _step(self, event: ev.Event) -> None:
        state, queue, effects = self._rules(event, self._queue.now())
        with self._queue.storing(queue):
            self._store(event, state)
        self.state, self.trouble = state, ""
        for effect in effects:
            stop = threading.Event()
            self._running[effect.id] = RunningEffect(
                effect, self._tasks.start(self._carry_out(effect, state, stop)), stop
            )
        self._call_off()
        self._show_cards()
        self._wake()
        self.changed()

    def _call_off(self) -> None:
        """End the commands that the rules no longer want. They never withdraw a git write."""
        for id, running in list(self._running.items()):
            may_be_in_setup = isinstance(running.effect, fx.StartLane | fx.Rebase | fx.Compose)
            if id not in self.loop.jobs or (self.halted and may_be_in_setup):
                running.stop.set()
                if isinstance(running.effect, fx.WatchCi | fx.WatchTarget):
                    running.task.cancel()
            if running.task.done():
                del self._running[id]

    def _wake(self) -> None:
        self._stepped.set()
        self._stepped = asyncio.Event()

    async def _carry_out(self, effect: fx.Effect, state: S, stop: threading.Event) -> None:
        while True:
            try:
                result = await self._perform(effect, state, stop)
            except (Refusal, OSError) as error:
                result = ev.Failed(time.time(), effect.id, str(error), isinstance(error, MachineFault))
            except Exception as error:
                log.exception("cannot carry out %r", effect)
                reason = f"loopdeck has a bug here ({error!r}). The details are in {self.run.paths.log}."
                result = ev.Failed(time.time(), effect.id, reason)
            reason = result.reason if isinstance(result, ev.Failed) else ""
            if not (any(words in reason for words in FULL_DISK) and await self._wait_for_disk_space(reason)):
                if effect.id in self.loop.jobs:
                    self.feed(result)
                return

    async def _wait_for_disk_space(self, reason: str) -> bool:
        """A full disk is no fault of a task's, so it pauses the run and parks nothing. False if the run ends."""
        if not self.loop.controls.paused:
            self._notify(f"{self.run.name} is paused: the disk is full. Make room, then run `loopdeck resume`.")
            self.feed(ev.Pause(time.time(), f"The disk is full. {reason}"))
        while not (self.loop.controls.closing or self.halted):
            if not (self.loop.controls.paused or self.trouble):
                return True
            await self._stepped.wait()
        return False

    async def _keep_time(self) -> None:
        while True:
            due = None if self.trouble else self.loop.wake_at
            left_s = SLICE_S if due is None else due - time.time()
            # Never at once: a rule that asked for a time in the past would spin.
            if await was_set(self._stepped, min(max(left_s, 0.05), SLICE_S)):
                continue
            if self.trouble:
                self._drain()
            elif due is not None and time.time() >= due:
                self.feed(ev.Tick(time.time()))


def _without_secrets(call: ev.LaneEvent) -> ev.LaneEvent:
    """An agent's words go on to the journal, cards, the board and reviewers."""
    words = {field.name: getattr(call, field.name) for field in fields(call) if field.name != "lane"}
    hidden: dict[str, Any] = {name: secrets.hidden(text) for name, text in words.items() if isinstance(text, str)}
    return replace(call, **hidden)
