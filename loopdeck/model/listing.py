"""The board as it is shown."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen
from loopdeck.model.task import Board, NewTask, Task


class TaskGroup(StrEnum):
    STARTED = "In progress"
    TODO = "To do"
    PARKED = "Parked"
    DONE = "Done"


@frozen
class ListedTask:
    task: Task
    written: NewTask
    """The parts of it that the owner edits."""
    group: TaskGroup
    hold: str = ""
    """Why a loop would not start it now."""

    def matches(self, words: str) -> bool:
        """Whether each of the words is somewhere in the task."""
        task = self.task
        parts = (task.id, task.title, task.status, task.priority, *task.labels, task.description, task.notes)
        text = "\n".join((*parts, *(item.text for item in task.criteria))).casefold()
        return all(word in text for word in words.casefold().split())


@frozen
class ListedBoard:
    board: Board
    rows: list[ListedTask]
