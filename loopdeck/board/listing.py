"""The whole board as the owner reads it: in groups, in the order in which a loop would take its tasks."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.board.port import TaskSource
from loopdeck.board.rewriting import as_written
from loopdeck.board.selection import only_task, queue
from loopdeck.model.charter import NEEDS_OWNER, Charter
from loopdeck.model.errors import Refusal
from loopdeck.model.listing import ListedTask, TaskGroup
from loopdeck.model.task import Board, Queued, id_order

_EVERY_TASK = Charter("", 0, ())


def listing(board: Board) -> list[ListedTask]:
    by_path = {(task.id, task.path): task for task in board.tasks}
    # No charter admits a task with this label, but it has its place in the order.
    unlabelled = (
        replace(task, labels=tuple(label for label in task.labels if label.lower() != NEEDS_OWNER))
        for task in board.tasks
    )
    rows = []
    for item in queue(replace(board, tasks=tuple(unlabelled)), _EVERY_TASK):
        task = by_path.pop((item.task.id, item.task.path))
        group = _group(item)
        hold = item.hold or ("only you can do it" if task.labels != item.task.labels else "")
        rows.append(ListedTask(task, as_written(task), group, hold if group is TaskGroup.TODO else ""))
    done = sorted((*by_path.values(), *board.completed), key=lambda task: id_order(task.id), reverse=True)
    rows += [ListedTask(task, as_written(task), TaskGroup.DONE) for task in done]
    return sorted(rows, key=lambda row: list(TaskGroup).index(row.group))


def _group(item: Queued) -> TaskGroup:
    return TaskGroup.PARKED if item.parked else TaskGroup.STARTED if item.started else TaskGroup.TODO


def move(source: TaskSource, task_id: str, other_id: str, *, before: bool) -> str:
    """Put a task next to another. Says what else had to change, if anything. This blocks."""
    board = source.read()
    task, other = only_task(board, task_id), only_task(board, other_id)
    waiting = [row.task for row in listing(board) if row.group is TaskGroup.TODO]
    if task == other or task not in waiting or other not in waiting:
        raise Refusal("Only tasks that are still to do have an order. Name two different ones.")
    # Priority goes before the order, so only tasks of one priority can change places.
    order = [each.id for each in waiting if each.priority == other.priority and each != task]
    order.insert(order.index(other.id) + (0 if before else 1), task.id)
    source.reorder(order)
    if task.priority == other.priority:
        return ""
    source.rewrite(task.id, as_written(task), replace(as_written(task), priority=other.priority))
    return f"{task.id} now has {other.priority or 'no'} priority, like {other.id}."
