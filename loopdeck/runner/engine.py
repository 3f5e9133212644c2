"""Runs one loop: its journal, its board, its limits and the files that people read."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from loopdeck.agents.fleet import Fleet
from loopdeck.background import was_set
from loopdeck.landing.proposals import PullReport, PullSeen
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.narration import narrate
from loopdeck.loop.pulls.tasks import is_told_of, marks_the_board
from loopdeck.loop.rules import step
from loopdeck.loop.state import Loop, Work
from loopdeck.loop.story import story_entries
from loopdeck.loop.view import view
from loopdeck.model.charter import Land
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import LoopView
from loopdeck.repo.spares import Spares
from loopdeck.runner import closing, files
from loopdeck.runner.board import LiveBoard
from loopdeck.runner.board_changes import BoardChange
from loopdeck.runner.cards import SOURCE
from loopdeck.runner.checks import log_of
from loopdeck.runner.driver import Driver
from loopdeck.runner.journal import Journal
from loopdeck.runner.landing_queue import StoredQueue
from loopdeck.runner.perform import LoopEffects
from loopdeck.runner.pulls.host import PullAuthor, PullHost
from loopdeck.runner.record import Run
from loopdeck.runner.usage_events import UsageEventSource
from loopdeck.store.database import StorageError

log = logging.getLogger(__name__)

QUEUE_ROWS_PER_S = 100
"""QUEUE.md is written whole, so one with more rows than this is written less often than it changes."""
FILES_REST_S = 0.5
"""A task takes a dozen steps in quick succession, and the files that people read need not show each."""


class LoopRunner(Driver[Loop]):
    def __init__(
        self,
        run: Run,
        state: Loop,
        journal: Journal,
        queue: StoredQueue,
        fleet: Fleet,
        notify: Callable[[str], None],
        pulls: PullHost,
    ) -> None:
        run = replace(run, spares=Spares(Path(run.record.worktrees, ".spares")))
        super().__init__(run, state, queue, fleet, notify, SOURCE)
        self._journal = journal
        self._viewed: tuple[Loop, LoopView] | None = None
        self._journalled_board: ev.BoardRead | None = None
        """The journal's newest reading, if that is certain."""
        self._unwritten: list[tuple[Loop, Work]] = []
        """Tasks in states that the files must not skip."""
        self._board = LiveBoard(run, state, fleet.inbox, self.feed, self.say)
        self._effects = LoopEffects(run, journal, self.lanes, self._board, self.say, pulls)
        self._usage_events = UsageEventSource(fleet.meter, run.record.id, lambda: self.state, self.feed, self.say)
        self._unsubscribe += [
            fleet.subscribe(self._lane_events.hear),
            fleet.meter.limits.changed.add(self._usage_events.tell_limits),
            fleet.meter.ledger.changed.add(self._usage_events.tell_spend),
        ]
        if state.policy.land is Land.PR:
            self._unsubscribe.append(pulls.join(PullAuthor(self._wants, self.feed, self._attends, self._marks)))

    def _wants(self, report: PullReport) -> bool:
        return is_told_of(self.state, report)

    def _attends(self, report: PullReport) -> bool:
        return self.state.tickets is None or report.shown.subject in self.state.works

    async def _marks(self, report: PullReport) -> bool:
        if not self.state.controls.closed:
            await self.command(PullSeen(time.time(), report))
        return marks_the_board(self.state, report.key, report.shown.subject)

    @property
    def loop(self) -> Loop:
        return self.state

    @property
    def halted(self) -> bool:
        stop_at = self.state.controls.stop_at
        return stop_at is not None and stop_at <= self.state.now

    def view(self) -> LoopView:
        """Made once for each state: many ask for it, and a large board makes it long."""
        if self._viewed is None or self._viewed[0] is not self.state:
            self._viewed = self.state, view(self.state)
        return self._viewed[1]

    def start(self, *, recovering: bool) -> None:
        """Call it once the fleet has been recovered. What the agents announce before that is kept until now."""
        self._tasks.start(self._begin(recovering))

    async def _begin(self, recovering: bool) -> None:
        await self._recover_repository()
        if recovering:
            self._report_restart()
        else:
            closing.withdraw_undone(self.lanes.fleet.inbox)
        self._usage_events.tell_limits()
        self._usage_events.tell_spend()
        await self._board.refresh()
        self._go_live()
        self._tasks.start(self._board.follow())
        self._tasks.start(self._keep_files())

    def say(self, line: str) -> None:
        super().say(line)
        try:
            self._journal.say(self.run.name, time.time(), [line])
        except StorageError as error:
            log.warning("%s", error)
        self.changed()

    def _drain(self) -> None:
        super()._drain()
        if self._live:
            self._usage_events.announce_wait()

    def _rules(self, event: ev.Event, queue: LandingQueue) -> tuple[Loop, LandingQueue, list[fx.Effect]]:
        return step(self.state, queue, event)

    def _step(self, event: ev.Event) -> None:
        before = self.state
        try:
            super()._step(event)
        except Exception:
            self._journalled_board = None
            raise
        self._unwritten += [(before, work) for work in files.losing_words(before, self.state)]
        if isinstance(event, ev.BoardRead):
            self._journalled_board = event

    def _store(self, event: ev.Event, state: Loop) -> None:
        before = self.state
        said, moves = narrate(before, event, state), story_entries(before, event, state, partial(log_of, self.run))
        last = self._journalled_board
        stored = BoardChange.between(last, event) if last and isinstance(event, ev.BoardRead) else event
        self._journal.commit(self.run.name, before, stored, state, said, moves)

    def _show_cards(self) -> None:
        self.cards.follow(self.state, self.trouble)
        for question in self._board.new_questions(self.state):
            self._tasks.start(self._board.announce(question))

    async def _perform(self, effect: fx.Effect, state: Loop, stop: threading.Event) -> ev.Result:
        ending = [running.task for running in self._running.values() if running.effect is not effect]
        if isinstance(effect, fx.WriteCloseout):
            if ending:
                await asyncio.wait(ending)
            async with self._effects.writing:
                await self._write_unwritten()
        return await self._effects.perform(effect, state, stop)

    async def _write_unwritten(self) -> None:
        while self._unwritten:
            try:
                await self.run.in_thread(files.write_returns, self.run, *self._unwritten.pop(0))
            except (Refusal, OSError) as error:
                log.warning("cannot write a lane's return: %s", error)

    async def _keep_files(self) -> None:
        written, queue_due = None, 0.0
        # The closeout is the last file of a run, and writes the others once more before itself.
        while not any(isinstance(each.effect, fx.WriteCloseout) for each in self._running.values()):
            if self.state.controls.closed:
                return
            if with_queue := time.monotonic() >= queue_due:
                rows = len(self.state.tickets or ())
                queue_due = time.monotonic() + (rows / QUEUE_ROWS_PER_S if rows > QUEUE_ROWS_PER_S else 0)
            async with self._effects.writing:
                await self._write_unwritten()
                stepped, state = self._stepped, self.state
                try:
                    await self.run.in_thread(files.write_run_directory, self.run, state, written, with_queue)
                    written = state
                except (Refusal, OSError) as error:
                    log.warning("cannot write the run directory: %s", error)
            await asyncio.sleep(FILES_REST_S)
            await (stepped.wait() if with_queue else was_set(stepped, queue_due - time.monotonic()))
