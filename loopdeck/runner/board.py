"""Follows the board as the owner edits it, and makes the loop's own edits."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import replace

from loopdeck.board.selection import queue
from loopdeck.board.sources import task_source
from loopdeck.board.stages import TaskStage
from loopdeck.formats.guarded import guarded_paths
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.tickets import board_read
from loopdeck.model.errors import Refusal
from loopdeck.model.task import Board, Task
from loopdeck.runner.record import Run

STAGES = {"todo": TaskStage.TODO, "started": TaskStage.STARTED, "parked": TaskStage.PARKED, "done": TaskStage.DONE}


class LiveBoard:
    def __init__(self, run: Run, feed: Callable[[ev.Event], None], notify: Callable[[str], None]) -> None:
        self._run, self._feed, self._notify = run, feed, notify
        self._source = task_source(run.root)
        # Held from reading to feeding, so that the loop never hears of a board older than its own last edit.
        self._lock = asyncio.Lock()
        self._told: ev.BoardRead | None = None
        self._trouble = ""

    async def task(self, task_id: str) -> Task:
        board = await self._run.in_thread(self._source.read)
        if task := board.find(task_id):
            return task
        raise Refusal(f"{task_id} is no longer on the board.")

    async def mark(self, effect: fx.MarkTask) -> None:
        run, stage = self._run, STAGES[effect.stage]
        async with self._lock:
            await run.in_thread(self._source.edit, effect.task, status=stage, note=effect.note, check=effect.ticks)
            await self._read()

    async def add(self, effect: fx.AddTask) -> None:
        run = self._run
        async with self._lock:
            await run.in_thread(self._source.add, effect.task, key=f"{run.record.id}:{effect.id}")
            await self._read()

    async def follow(self) -> None:
        await self._source.follow(self.refresh)

    async def refresh(self) -> Board | None:
        """While the board cannot be read, the loop goes on with what it last knew of it."""
        try:
            async with self._lock:
                return await self._read()
        except Refusal as refusal:
            if str(refusal) != self._trouble:
                self._trouble = str(refusal)
                self._notify(f"{self._run.name} cannot read the board: {refusal}")
                self._feed(ev.BoardUnreadable(time.time(), str(refusal)))
            return None

    async def _read(self) -> Board:
        board, event = await self._run.in_thread(self._event)
        self._trouble = ""
        if event != self._told:
            self._told = event
            self._feed(replace(event, at=time.time()))
        return board

    def _event(self) -> tuple[Board, ev.BoardRead]:
        charter, facts = self._run.charter, self._run.record.facts
        board = self._source.read()
        globs = (*charter.guarded_paths, *facts.guarded_paths)
        guarded = {task.id for task in board.tasks if facts.guarded}
        guarded |= {row.task for row in charter.first_wave if guarded_paths(re.findall(r"[^\s,;`]+", row.scope), globs)}
        return board, board_read(0, board, queue(board, charter), charter.first_wave, guarded=guarded)
