"""Puts a task back on the board's To Do. This blocks."""

from __future__ import annotations

from pathlib import Path

from loopdeck.board.sources import task_source
from loopdeck.board.stages import TaskStage
from loopdeck.model.task import Board, NewTask, Task


def reopen(root: Path, board: Board, task: Task, note: str) -> str:
    """Says what was done."""
    if task in board.completed:
        # There a task counts as finished whatever its status says.
        made = task_source(root).add(NewTask(f"Reopen {task.named}", note), key=f"reopen:{task.id}:{note}")
        return f"{task.id} is among the completed tasks, so {made.id} takes it up again."
    unticked = range(1, len(task.criteria) + 1) if task.done else ()
    task_source(root).edit(task.id, status=TaskStage.TODO, remove_labels=["parked"], note=note, uncheck=unticked)
    return f"{task.id} is marked ready." if task.hold else f"{task.id} is To Do again."
