"""Follows the board as the owner edits it, and makes the loop's own edits."""

from __future__ import annotations

import asyncio
import logging
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import watchfiles

from loopdeck.board.backlog import Stage, create_task, edit_task, read_board
from loopdeck.board.selection import queue
from loopdeck.formats.guarded import guarded_paths
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.tickets import board_read
from loopdeck.model.errors import Refusal
from loopdeck.model.task import Board, Task
from loopdeck.runner.record import Run

log = logging.getLogger(__name__)

STAGES = {"todo": Stage.TODO, "started": Stage.STARTED, "parked": Stage.PARKED, "done": Stage.DONE}
LOOK_ANYWAY_S = 30
"""A watch is lost without a word when its folder is replaced, and a network disk sends no events at all."""


class LiveBoard:
    def __init__(self, run: Run, feed: Callable[[ev.Event], None], notify: Callable[[str], None]) -> None:
        self._run, self._feed, self._notify = run, feed, notify
        # Held from reading to feeding, so that the loop never hears of a board older than its own last edit.
        self._lock = asyncio.Lock()
        self._told: ev.BoardRead | None = None
        self._trouble = ""

    async def task(self, task_id: str) -> Task:
        board = await self._run.off_loop(read_board, self._run.root)
        if task := board.find(task_id):
            return task
        raise Refusal(f"{task_id} is no longer on the board.")

    async def mark(self, effect: fx.MarkTask) -> None:
        run, stage = self._run, STAGES[effect.stage]
        async with self._lock:
            await run.off_loop(edit_task, run.root, effect.task, status=stage, note=effect.note, check=effect.ticks)
            await self._read()

    async def add(self, effect: fx.AddTask) -> None:
        run = self._run
        async with self._lock:
            await run.off_loop(create_task, run.root, effect.task, key=f"{run.record.id}:{effect.id}")
            await self._read()

    async def follow(self) -> None:
        while True:
            board = await self.refresh()
            try:
                await self._watch(Path(self._run.root, board.folder) if board else None)
            except (OSError, RuntimeError) as error:
                log.info("cannot watch the board: %s", error)
                await asyncio.sleep(LOOK_ANYWAY_S)

    async def _watch(self, folder: Path | None) -> None:
        if folder is None:
            await asyncio.sleep(LOOK_ANYWAY_S / 10)
            return
        # An edit between the last reading and the start of the watch would otherwise wait for the next one.
        catching_up = asyncio.create_task(self.refresh())
        waits = watchfiles.awatch(folder, step=200, rust_timeout=LOOK_ANYWAY_S * 1000, yield_on_timeout=True)
        try:
            async for _ in waits:
                await self.refresh()
        finally:
            catching_up.cancel()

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
        board, event = await self._run.off_loop(self._event)
        self._trouble = ""
        if event != self._told:
            self._told = event
            self._feed(replace(event, at=time.time()))
        return board

    def _event(self) -> tuple[Board, ev.BoardRead]:
        charter, facts = self._run.charter, self._run.record.facts
        board = read_board(self._run.root)
        globs = (*charter.guarded_paths, *facts.guarded_paths)
        guarded = {task.id for task in board.tasks if facts.guarded}
        guarded |= {row.task for row in charter.first_wave if guarded_paths(re.findall(r"[^\s,;`]+", row.scope), globs)}
        return board, board_read(0, board, queue(board, charter), charter.first_wave, guarded=guarded)
