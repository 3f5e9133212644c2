"""Reads a model root's run directory as a loop's view. The files are free Markdown, and any may be missing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from loopdeck.board.sources import task_source
from loopdeck.formats import rundir
from loopdeck.formats.closeout import is_closeout, read_closeout
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Decision, LaneRole, LaneView, LoopView, Park, ParkReason, Phase, Question, TaskView
from loopdeck.model.runfiles import DecisionRow, TaskRow
from loopdeck.model.task import Task
from loopdeck.text_file import MAX_BYTES
from loopdeck.workflows.model_root.state import ModelRootState

CLOCK_GRAIN_S = 2
"""A file's time can be this much coarser than the clock."""


def _board(repository: Path) -> tuple[Task, ...]:
    try:
        board = task_source(repository).read()
    except Refusal:
        return ()
    return (*board.tasks, *board.completed)


def done_on_board(repository: Path) -> tuple[str, ...]:
    return tuple(task.id for task in _board(repository) if task.done)


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(MAX_BYTES).decode("utf-8-sig", errors="replace")
    return ""


def read_view(repository: Path, root: ModelRootState) -> LoopView:
    """This blocks. Its state is `closed` once the closeout counts, and `running` before."""
    board = _board(repository)
    titles = {task.id: task.title for task in board}
    queue_text = _text(root.folder / "QUEUE.md")
    queue, decisions = rundir.parse_queue(queue_text), rundir.parse_decisions(_text(root.folder / "DECISIONS.md"))
    lanes = {
        row.lane: LaneView(
            row.lane, row.task, row.title or titles.get(row.task, ""), LaneRole.WORKER, row.agent, row.worktree,
            Phase.WORKING, "listed", root.started_at,
        )
        for row in rundir.parse_lanes(_text(root.folder / "LANES.md"))
    }  # fmt: skip
    finished = [TaskRow(task.id, task.title) for task in board if task.done and task.id not in root.done_before]
    landed = _tasks([*rundir.rows_under(queue_text, ("landed", "done")), *finished], titles)
    moving = {row.task for row in (*queue.ready, *queue.landing)} | {lane.task for lane in lanes.values()}
    parks = [_parked_by(row) for row in decisions if row.task and row.kind.lower().startswith("park")]
    parked = _tasks([*rundir.rows_under(queue_text, ("park",)), *parks], titles, moving | {task.id for task in landed})
    settled = {task.id for task in (*landed, *parked)}
    questions = rundir.parse_questions(_text(root.folder / "QUESTIONS.md"))
    view = LoopView(
        name=root.name,
        state="running",
        cap=max(root.cap, len(lanes)),
        busy=len(lanes),
        lanes=tuple(lanes.values()),
        ready=_tasks(queue.ready, titles, settled),
        hold=_tasks(queue.hold, titles, settled),
        landing=_tasks(queue.landing, titles, settled),
        landed=landed,
        parked=parked,
        questions=tuple(Question(row.id, row.task, row.text, row.recommendation) for row in questions),
        decisions=tuple(Decision(row.id, row.at or 0, row.kind, row.text, row.task, row.ratify) for row in decisions),
    )
    closed = is_closeout(Path(root.closeout), root.number, since=root.started_at - CLOCK_GRAIN_S)
    return _closed(view, Path(root.closeout)) if closed else view


def _parked_by(row: DecisionRow) -> TaskRow:
    return TaskRow(row.task, row.title, (*row.kind.split()[1:], row.text))


def _tasks(rows: Iterable[TaskRow], titles: Mapping[str, str], without: Iterable[str] = ()) -> tuple[TaskView, ...]:
    tasks: dict[str, TaskView] = {}
    for row in rows:
        tasks.setdefault(row.task, TaskView(row.task, row.title or titles.get(row.task, ""), " · ".join(row.details)))
    return tuple(task for task in tasks.values() if task.id not in without)


def _closed(view: LoopView, path: Path) -> LoopView:
    closeout, reasons = read_closeout(path), {reason.value: reason for reason in ParkReason}
    landed = tuple(TaskView(row.task, row.title, commit=row.sha) for row in closeout.landed)
    parked = tuple(
        TaskView(row.task, row.title, row.blocker, park=Park(reason, row.blocker, row.resume) if reason else None)
        for row in closeout.parked
        for reason in [reasons.get(row.reason)]
    )
    settled = {task.id for task in (*landed, *parked)}
    ready, hold = (tuple(task for task in tasks if task.id not in settled) for tasks in (view.ready, view.hold))
    return replace(
        view, state="closed", busy=0, lanes=(), ready=ready, hold=hold, landing=(), landed=landed, parked=parked
    )
