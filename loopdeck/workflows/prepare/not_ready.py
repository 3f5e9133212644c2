"""The tasks that are not ready for an agent, which a charter leaves out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from loopdeck.board.selection import queue, selects
from loopdeck.model.charter import Charter
from loopdeck.model.frozen import frozen
from loopdeck.model.task import Board, Task

_LABEL = re.compile(
    r"((status|state|s) )?((needs?|awaiting|waiting (for|on)) (\w+ )?(triage|design|ux|info|information|discussion"
    r"|input|decision|spec|repro|reproduction|clarification|refinement|grooming)|triage( needed)?|untriaged"
    r"|blocked( .+)?|not ready|on hold|won ?t ?fix)"
)
_MAX_LISTED = 20


@frozen
class NotReady:
    task: Task
    label: str = ""
    """Empty for a task that has only a title."""

    def __str__(self) -> str:
        return f"{self.task.id} ({f'labelled {self.label}' if self.label else 'only a title'})"


def is_waiting_label(label: str) -> bool:
    return bool(_LABEL.fullmatch(re.sub(r"[\W_]+", " ", label.lower()).strip()))


def not_ready(board: Board | None, charter: Charter) -> list[NotReady]:
    """Of the tasks that the charter admits. Not one that its priorities ask for by its id or by that label."""
    return list(_find(board, charter)) if board else []


def _find(board: Board, charter: Charter) -> Iterator[NotReady]:
    asked_for = {each.value.lower() for each in charter.priorities if each.kind == "label"}
    for task in (item.task for item in queue(board, charter)):
        if any(each.kind == "id" and selects(board, each, task) for each in charter.priorities):
            continue
        # Its words are withheld until the owner accepts them, and then it has to be able to join the loop.
        if task.hold:
            continue
        if labels := [label for label in task.labels if is_waiting_label(label) and label.lower() not in asked_for]:
            yield NotReady(task, labels[0].lower())
        elif not any((task.description.strip(), task.criteria, task.plan.strip(), task.notes.strip(), task.check)):
            yield NotReady(task)


def leaving_out(board: Board | None, charter: Charter, tasks: list[NotReady]) -> Charter:
    """By label where it can be, so that a task joins the loop when its label comes off."""
    named = [each for each in charter.priorities if each.kind == "id"]
    wanted = [task for task in board.tasks if any(selects(board, each, task) for each in named)] if board else []
    spared = {label.lower() for task in wanted for label in task.labels} | {""}
    ids = (each.task.id for each in tasks if each.label in spared)
    labels = (each.label for each in tasks if each.label not in spared)
    return replace(
        charter,
        exclude_ids=tuple(dict.fromkeys((*charter.exclude_ids, *ids))),
        exclude_labels=tuple(dict.fromkeys((*charter.exclude_labels, *labels))),
    )


def listed(tasks: list[NotReady]) -> str:
    more = f" and {len(tasks) - _MAX_LISTED} more" if len(tasks) > _MAX_LISTED else ""
    return (
        f"Left out, as not ready for an agent: {', '.join(map(str, tasks[:_MAX_LISTED]))}{more}. "
        "To have one worked anyway, name it in the priorities as id:<ID>."
    )
