"""Follows the board as the owner edits it, and makes the loop's own edits."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from loopdeck.agents.inbox import Inbox
from loopdeck.board.port import TaskSource
from loopdeck.board.selection import queue
from loopdeck.board.sources import task_source
from loopdeck.board.stages import TaskStage
from loopdeck.formats.brief import render_task
from loopdeck.formats.guarded import guarded_paths
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.state import Loop
from loopdeck.loop.tickets import board_read, ticket_maker
from loopdeck.model.charter import excluded_label
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Question
from loopdeck.model.task import Board, Task
from loopdeck.model.task_versions import edited_note, origin, revision
from loopdeck.runner import closing
from loopdeck.runner.landed import BoardAgainstGit, Landings
from loopdeck.runner.record import Run

STAGES = {"todo": TaskStage.TODO, "started": TaskStage.STARTED, "parked": TaskStage.PARKED, "done": TaskStage.DONE}


class LiveBoard:
    def __init__(
        self, run: Run, state: Loop, inbox: Inbox, feed: Callable[[ev.Event], None], notify: Callable[[str], None]
    ) -> None:
        self._run, self._inbox, self._feed, self._notify = run, inbox, feed, notify
        self._source = task_source(run.root, run.tracker)
        self._landings = Landings(run.git, run.record.target, self._source)
        # Held from reading to feeding, so that the loop never hears of a board older than its own last edit.
        self._lock = asyncio.Lock()
        self._told: ev.BoardRead | None = None
        known = (*(work.ticket for work in state.works.values()), *(state.tickets or {}).values())
        self._revisions = {ticket.id: ticket.revision for ticket in known}
        """What the loop last heard of each task."""
        self._compared: BoardAgainstGit | None = None
        self._tickets = ticket_maker()
        self._read_as: tuple[Board, ev.BoardRead] | None = None
        self._announced: set[str] = set()
        self._is_closed = False
        self._trouble = ""

    async def task(self, task_id: str) -> Task:
        """The loop hears of this reading too, so it knows of every text that a lane is given."""
        async with self._lock:
            board = await self._read()
        if task := board.find(task_id):
            return task
        raise Refusal(f"{task_id} is no longer on the board.")

    async def description(self, task_id: str) -> str:
        """As it was last read. Empty for a task that has left the board."""
        board = self._compared.board if self._compared else await self.refresh()
        return task.description if board and (task := board.find(task_id)) else ""

    async def mark(self, effect: fx.MarkTask) -> None:
        async with self._lock:
            try:
                await self._run.in_thread(write_mark, self._source, effect, self._run.name)
            finally:
                await self._read()

    async def close(self) -> BoardAgainstGit | None:
        """Compare the board with git a last time, and write down what differs."""
        await self.refresh()
        async with self._lock:
            self._is_closed = True
            try:
                if self._compared:
                    await self._run.in_thread(self._landings.write_down, self._compared, self._run.name)
            except Refusal as refusal:
                self._notify(f"{self._run.name} cannot correct the board: {refusal}")
        if self._compared and self._compared.board.stale:
            closing.show_undone(self._inbox, self._run, "The forge has not been told", self._compared.about_unsent)
        return self._compared

    async def add(self, effect: fx.AddTask) -> None:
        run = self._run
        async with self._lock:
            await run.in_thread(self._source.add, effect.task, key=f"{run.record.id}:{effect.id}")
            await self._read()

    def new_questions(self, state: Loop) -> list[Question]:
        new = [question for question in state.questions.values() if question.id not in self._announced]
        self._announced |= {question.id for question in new}
        return new

    async def announce(self, question: Question) -> None:
        advice = f"\n\nIt recommends: {question.recommendation}" if question.recommendation else ""
        text = f"The agent on this asks: {question.text}{advice}\n\nThe answer is given in loopdeck, not here."
        try:
            await self._run.in_thread(
                self._source.announce, question.task, text, f"{self._run.record.id}:{question.id}"
            )
        except Refusal as refusal:
            self._notify(f"The question on {question.task} was not posted: {refusal}")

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
        compared, event = await self._run.in_thread(self._event)
        board, self._trouble = compared.board, ""
        if self._is_closed:
            return board
        self._report(compared)
        if event is not self._told and event != self._told:
            self._told = event
            changed = {each.id for each in event.tickets if self._revisions.get(each.id, "") not in ("", each.revision)}
            self._revisions |= {ticket.id: ticket.revision for ticket in event.tickets}
            edited = {task.id: render_task(task) for task in board.tasks if task.id in changed}
            self._feed(replace(event, at=time.time(), edited=edited))
        return board

    def _report(self, compared: BoardAgainstGit) -> None:
        before, self._compared = self._compared, compared
        if (stale := compared.board.stale) and not (before and before.board.stale):
            self._notify(f"{stale} {self._run.name} goes on with the issues as last seen, and tells the forge later.")
        if before is None or before.about_gone != compared.about_gone:
            closing.show_undone(self._inbox, self._run, "Landed work is gone", "\n".join(compared.about_gone))
            for line in compared.about_gone:
                self._notify(line)
        # A task that this loop is about to mark Done is no news.
        if before is None:
            for line in compared.about_unmarked:
                self._notify(line)

    def _event(self) -> tuple[BoardAgainstGit, ev.BoardRead]:
        charter, facts = self._run.charter, self._run.record.facts
        compared = self._landings.compare(self._source.read())
        board = compared.board
        if self._read_as and self._read_as[0] is board:
            return compared, self._read_as[1]
        globs = (*charter.guarded_paths, *facts.guarded_paths)
        guarded = {task.id for task in board.tasks if facts.guarded}
        guarded |= {row.task for row in charter.first_wave if guarded_paths(re.findall(r"[^\s,;`]+", row.scope), globs)}
        excluded_by = partial(excluded_label, charter)
        event = board_read(0, board, queue(board, charter), charter.first_wave, guarded, excluded_by, self._tickets)
        self._read_as = board, event
        return compared, event


def write_mark(source: TaskSource, effect: fx.MarkTask, loop: str) -> None:
    edit = partial(source.edit, effect.task)
    is_plain = effect.stage != "done" and effect.revision
    # The usual case needs no reading of its own: the task is still the one that the loop knows.
    if is_plain and edit(status=STAGES[effect.stage], note=effect.note, if_revision=effect.revision):
        return
    task = source.read().find(effect.task)
    if task and effect.origin not in ("", origin(task)) and effect.revision != revision(task):
        return
    if effect.stage != "done":
        edit(status=STAGES[effect.stage], note=effect.note)
    elif task and effect.note in task.notes:
        # This is a repeat after a crash, and the owner may have reopened the task since.
        return
    elif not edit(status=TaskStage.DONE, note=effect.note, check=effect.ticks, if_revision=effect.revision):
        if task and task.done:
            edit(note=effect.note)
        else:
            edit(status=TaskStage.TODO, note=f"{effect.note}\n{edited_note(loop)}")
