"""Runs one loop: each event goes through the rules into the journal, and only then do its effects begin."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from loopdeck.agents.background import Listeners, Tasks, was_set
from loopdeck.agents.fleet import Fleet
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.rules import step
from loopdeck.loop.state import Loop
from loopdeck.model.errors import Refusal
from loopdeck.runner import files
from loopdeck.runner.board import LiveBoard
from loopdeck.runner.cards import Cards
from loopdeck.runner.chronicle import beats
from loopdeck.runner.journal import Journal
from loopdeck.runner.lanes import Lanes
from loopdeck.runner.metering import Metering
from loopdeck.runner.narration import narrate
from loopdeck.runner.perform import Hands
from loopdeck.runner.record import Run
from loopdeck.runner.sightings import Sightings
from loopdeck.store.database import StorageError

log = logging.getLogger(__name__)

SLICE_S = 20.0
"""Sleep stands still while a laptop is suspended, so the wall clock is read at least this often."""
FULL_DISK = ("No space left on device", "Disk quota exceeded")


@dataclass(frozen=True, slots=True)
class _Running:
    effect: fx.Effect
    task: asyncio.Task[None]
    stop: threading.Event


class Runner:
    def __init__(self, run: Run, state: Loop, journal: Journal, fleet: Fleet, notify: Callable[[str], None]) -> None:
        self.run, self.state = run, state
        self.trouble = ""
        """Why the loop stands still: it does nothing that it cannot write down first."""
        self.changed: Listeners[[]] = Listeners()
        self.lanes = Lanes(run, fleet)
        self._journal, self._notify = journal, notify
        self._board = LiveBoard(run, self.feed, self.say)
        self._hands = Hands(run, journal, self.lanes, self._board, self.say)
        self._sightings = Sightings(self.lanes, self.feed)
        self._waiting: deque[ev.Event] = deque()
        self._running: dict[str, _Running] = {}
        self._tasks = Tasks()
        self.cards = Cards(run, fleet.inbox, self._tasks)
        self._stepped = asyncio.Event()
        self._begun = asyncio.Event()
        self._live = False
        self._metering = Metering(fleet.meter, run.record.id, lambda: self.state, self.feed, self.say)
        later = asyncio.get_running_loop().call_soon
        self._unsubscribe = [
            fleet.subscribe(self._sightings.hear),
            fleet.meter.limits.changed.add(self._metering.tell_limits),
            fleet.meter.ledger.changed.add(self._metering.tell_spend),
            fleet.inbox.subscribe(lambda: later(self._sightings.look_at_dialogs)),
        ]

    def start(self, *, recovering: bool) -> None:
        """Call it once the fleet has been recovered. What the agents announce before that is kept until now."""
        self._tasks.start(self._begin(recovering))

    async def _begin(self, recovering: bool) -> None:
        try:
            await self.run.off_loop(self.run.git.settle)
            await self.run.off_loop(self.run.checkouts(threading.Event()).end_orphans)
        except (Refusal, OSError) as error:
            self.say(f"{self.run.name} cannot look over the repository: {error}")
        if recovering:
            self._waiting.appendleft(ev.Restarted(time.time()))
            starts = fx.StartLane | fx.StartReviewer
            unstarted = {job.effect.lane for job in self.state.jobs.values() if isinstance(job.effect, starts)}
            self._sightings.roll_call(set(self.state.lanes) - unstarted)
        self._metering.tell_limits()
        self._metering.tell_spend()
        await self._board.refresh()
        self._live = True
        self._begun.set()
        self._drain()
        for work in (self._board.follow(), self._keep_time(), self._keep_files()):
            self._tasks.start(work)

    async def stop(self) -> None:
        """End commands, and wait for git. What is unanswered stays in the journal, and is done after a restart."""
        self._live = False
        for unsubscribe in self._unsubscribe:
            unsubscribe()
        for running in self._running.values():
            running.stop.set()
        await self._tasks.cancel()
        await asyncio.to_thread(self.run.threads.shutdown, cancel_futures=True)

    def feed(self, event: ev.Event) -> None:
        if not isinstance(event, ev.LaneEvent) or event.lane in self.state.lanes:
            self._waiting.append(event)
            if not self.trouble:
                self._drain()

    async def begun(self) -> bool:
        """Wait a while for it to have read the board."""
        return await was_set(self._begun, SLICE_S)

    async def command(self, event: ev.Event) -> None:
        """Follow one of the owner's commands, or refuse it."""
        if not await self.begun():
            raise Refusal(f"{self.run.name} is waiting for a git command of the last deck. Try again shortly.")
        self._drain()
        if self.trouble or not self._live:
            raise Refusal(self.trouble or f"{self.run.name} has stopped.")
        self._step(event)

    def say(self, line: str) -> None:
        self._notify(line)
        try:
            self._journal.say(self.run.name, time.time(), [line])
        except StorageError as error:
            log.warning("%s", error)
        self.changed()

    def _drain(self) -> None:
        while self._live and self._waiting:
            event = self._waiting.popleft()
            try:
                self._step(event)
            except StorageError as error:
                self._waiting.appendleft(event)
                self._stand_still(error)
                break
            except Refusal as refusal:
                log.info("%r was refused: %s", event, refusal)
            except Exception as error:
                log.exception("the rules failed on %r", event)
                self.say(f"loopdeck has a bug in its loop ({error!r}). The details are in {self.run.paths.log}.")
        if self._live:
            self._metering.announce_wait()
        self._wake()

    def _stand_still(self, error: StorageError) -> None:
        if not self.trouble:
            self.trouble = f"{self.run.name} is paused. {error}"
            self._waiting.appendleft(ev.Pause(time.time(), str(error)))
            self._notify(self.trouble)
            self.cards.follow(self.state, self.trouble)
            self.changed()

    def _step(self, event: ev.Event) -> None:
        before = self.state
        state, effects = step(before, event)
        self._journal.commit(
            self.run.name, event, state, narrate(before, event, state), beats(self.run, before, event, state)
        )
        self.state, self.trouble = state, ""
        for effect in effects:
            stop = threading.Event()
            self._running[effect.id] = _Running(effect, self._tasks.start(self._carry_out(effect, state, stop)), stop)
        self._call_off(state)
        self.cards.follow(self.state, self.trouble)
        self._wake()
        self.changed()

    def _call_off(self, state: Loop) -> None:
        """End the commands that the rules no longer want. They never withdraw a git write."""
        halted = state.controls.stop_at is not None and state.controls.stop_at <= state.now
        for id, running in list(self._running.items()):
            # These two may be in the middle of a long `setup`.
            if id not in state.jobs or (halted and isinstance(running.effect, fx.StartLane | fx.Compose)):
                running.stop.set()
                if isinstance(running.effect, fx.WatchCi):
                    running.task.cancel()
            if running.task.done():
                del self._running[id]

    def _wake(self) -> None:
        self._stepped.set()
        self._stepped = asyncio.Event()

    async def _carry_out(self, effect: fx.Effect, state: Loop, stop: threading.Event) -> None:
        ending = [running.task for running in self._running.values() if running.effect is not effect]
        if ending and isinstance(effect, fx.WriteCloseout):
            await asyncio.wait(ending)
        while True:
            try:
                result = await self._hands.perform(effect, state, stop)
            except (Refusal, OSError) as error:
                result = ev.Failed(time.time(), effect.id, str(error))
            except Exception as error:
                log.exception("cannot carry out %r", effect)
                reason = f"loopdeck has a bug here ({error!r}). The details are in {self.run.paths.log}."
                result = ev.Failed(time.time(), effect.id, reason)
            reason = result.reason if isinstance(result, ev.Failed) else ""
            if not (any(words in reason for words in FULL_DISK) and await self._room_is_made(reason)):
                if effect.id in self.state.jobs:
                    self.feed(result)
                return

    async def _room_is_made(self, reason: str) -> bool:
        """A full disk is no fault of a task's, so it pauses the loop and parks nothing. False if the loop closes."""
        if not self.state.controls.paused:
            self._notify(f"{self.run.name} is paused: the disk is full. Make room, then run `loopdeck resume`.")
            self.feed(ev.Pause(time.time(), f"The disk is full. {reason}"))
        while (self.state.controls.paused or self.trouble) and not self.state.controls.closing:
            await self._stepped.wait()
        return not self.state.controls.closing

    async def _keep_time(self) -> None:
        while True:
            due = None if self.trouble else self.state.wake_at
            left_s = SLICE_S if due is None else due - time.time()
            # Never at once: a rule that asked for a time in the past would spin.
            if await was_set(self._stepped, min(max(left_s, 0.05), SLICE_S)):
                continue
            if self.trouble:
                self._drain()
            elif due is not None and time.time() >= due:
                self.feed(ev.Tick(time.time()))

    async def _keep_files(self) -> None:
        written = None
        # The closeout is the last file of a run, and writes the others once more before itself.
        while not any(isinstance(each.effect, fx.WriteCloseout) for each in self._running.values()):
            if self.state.controls.closed:
                return
            stepped, state = self._stepped, self.state
            try:
                async with self._hands.writing:
                    await self.run.off_loop(files.write_run_directory, self.run, state, written)
                written = state
            except (Refusal, OSError) as error:
                log.warning("cannot write the run directory: %s", error)
            await stepped.wait()
