"""The rules for writing and rewriting a task, which hold for every source."""

from __future__ import annotations

from dataclasses import fields

from loopdeck.board.done_when import check_lines
from loopdeck.board.selection import only_task
from loopdeck.model.errors import Refusal
from loopdeck.model.task import Board, BoardConfig, NewTask, Task
from loopdeck.text_file import one_line, without_controls

MAX_TITLE_CHARS = 500


def require_valid(new: NewTask, config: BoardConfig) -> None:
    if not 0 < len(one_line(new.title)) <= MAX_TITLE_CHARS:
        raise Refusal(f"A task needs a title of 1 to {MAX_TITLE_CHARS} characters. Put the rest in its description.")
    if "\n" in new.check.strip() or without_controls(new.check) != new.check or "````" in new.check:
        raise Refusal("A check is one line of plain text. Join commands with &&, or put them in a script.")
    if new.priority.strip().lower() not in ("", *config.priorities):
        raise Refusal(f"The board has no priority {new.priority!r}. It has: {', '.join(config.priorities)}.")


def as_written(task: Task) -> NewTask:
    """The parts of a task that the owner edits. The check is taken out of the description and the criteria."""
    lines = task.description.split("\n")
    checks = {index for index, _ in check_lines(lines)}
    kept = [line for index, line in enumerate(lines) if index not in checks and (line or index - 1 not in checks)]
    return NewTask(
        title=task.title,
        description="\n".join(kept).strip("\n"),
        criteria=tuple(item.text for item in task.criteria if not check_lines([item.text])),
        check=task.check,
        labels=task.labels,
        dependencies=task.dependencies,
        priority=task.priority,
        parent=task.parent,
        milestone=task.milestone,
    )


def changed_fields(task: Task, before: NewTask, after: NewTask) -> set[str]:
    """The names of the fields to write. Refuses if someone else has changed one of them since `before` was read."""
    now, changed = as_written(task), set()
    for name in (field.name for field in fields(NewTask)):
        if getattr(after, name) in (getattr(before, name), getattr(now, name)):
            continue
        if getattr(now, name) != getattr(before, name):
            raise Refusal(f"Someone changed the {name} of {task.id} while you edited it. Open the task again.")
        changed.add(name)
    return changed


def dependencies_for(board: Board, task: Task, names: tuple[str, ...]) -> list[str]:
    """The ids as the board spells them. Refuses a new one that is unknown, or that waits for `task` itself."""
    found = []
    for name in names:
        if name not in task.dependencies:
            name = only_task(board, name).id
            if name == task.id:
                raise Refusal(f"{task.id} cannot depend on itself.")
            if _waits_for(board, name, task.id):
                raise Refusal(f"{task.id} cannot depend on {name}, because {name} waits for {task.id}.")
        found.append(name)
    return list(dict.fromkeys(found))


def _waits_for(board: Board, first: str, wanted: str) -> bool:
    needs = {task.id: task.dependencies for task in board.tasks}
    seen, waiting = set(), [first]
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += needs.get(name, ())
    return wanted in seen
