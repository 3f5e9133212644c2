"""Tasks that land now and are shown to work later: a `verify:<date>` label and a `verify-cmd:` note."""

from __future__ import annotations

import re
from datetime import date

from loopdeck.model.frozen import frozen
from loopdeck.model.task import Board, Task
from loopdeck.text_file import split_lines, uncode, unfenced

LABEL, NOTE = "verify:", "verify-cmd:"
_COMMAND = re.compile(rf"\s*(?:[-*+]\s+)?{NOTE}\s*(\S.*)", re.I)


@frozen
class DeferredCheck:
    task: Task
    labels: tuple[str, ...]
    on: date | None
    """None when the label holds no date."""
    command: str

    def is_due(self, today: date) -> bool:
        return self.on is not None and self.on <= today


def labels_of(task: Task) -> tuple[str, ...]:
    return tuple(label for label in task.labels if label.lower().startswith(LABEL))


def read_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        return None


def noted_commands(text: str) -> list[str]:
    """The command of each `verify-cmd:` line."""
    return [uncode(found[1].strip()) for _, line in unfenced(split_lines(text)) if (found := _COMMAND.fullmatch(line))]


def command_of(task: Task) -> str:
    """The newest `verify-cmd:`, or else the task's own check."""
    commands = [*noted_commands(task.description), *noted_commands(task.notes)]
    return commands[-1] if commands else task.check


def awaited(board: Board) -> list[DeferredCheck]:
    """The finished tasks that are still waiting to be verified."""
    return [
        DeferredCheck(task, labels, read_date(labels[-1][len(LABEL) :]), command_of(task))
        for task in (*board.tasks, *board.completed)
        if task.done and (labels := labels_of(task))
    ]
