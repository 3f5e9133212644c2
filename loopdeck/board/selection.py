"""Which tasks a charter admits, and in what order."""

from __future__ import annotations

import math
import re

from loopdeck.board.chains import chain_lengths
from loopdeck.board.stages import TaskStage, stage_of
from loopdeck.model.charter import Charter, Selector, excluded_label
from loopdeck.model.errors import Refusal
from loopdeck.model.task import PARKED_LABEL, Board, Queued, Task, id_key, id_order
from loopdeck.text_file import one_line


def only_task(board: Board, task_id: str) -> Task:
    task = board.find(task_id)
    if task is None:
        raise Refusal(f"The board has no readable task {one_line(task_id)}. `loopdeck board` lists tasks and problems.")
    if id_key(task.id) in board.ambiguous:
        raise Refusal(f"More than one file has the id {task.id}. `loopdeck board` names them; give one a new id.")
    return task


def selects(board: Board, selector: Selector, task: Task) -> bool:
    wanted = selector.value.casefold()
    match selector.kind:
        case "label":
            return wanted in map(str.casefold, task.labels)
        case "milestone":
            title = next((title for key, title in board.milestones if key.casefold() == task.milestone.casefold()), "")
            # `milestone:M7` also means a milestone titled "M7: billing".
            names = (task.milestone, title, re.split(r"[\s:]", title or task.milestone)[0])
            return bool(task.milestone) and wanted in map(str.casefold, names)
        case "status":
            # A started or parked task still matches a to-do status, or the loop would drop the tasks that it starts.
            named = next((name for name in board.config.statuses if name.casefold() == wanted), selector.value)
            moved = stage_of(task.status, board.config) in (TaskStage.STARTED, TaskStage.PARKED) or not task.status
            return task.status.casefold() == wanted or (moved and stage_of(named, board.config) is TaskStage.TODO)
        case "priority":
            return task.priority == wanted
        case "type":
            return task.type == wanted
        case "id":
            return id_key(task.id) == id_key(selector.value, board.config.prefix)
    return selector.kind == "all"


def _places(board: Board, charter: Charter, tasks: list[Task]) -> list[tuple[int, Task]]:
    """The admitted tasks, each with its place: the first wave's rows, then the selectors."""
    excluded = {id_key(name) for name in charter.exclude_ids}
    wave = {id_key(row.task): index for index, row in reversed(list(enumerate(charter.first_wave)))}
    selectors = charter.priorities or (Selector("all", ""),)
    numbered, placed = list(enumerate(selectors, len(charter.first_wave))), []
    for task in tasks:
        if (key := id_key(task.id)) in excluded or excluded_label(charter, task):
            continue
        if key in wave:
            placed.append((wave[key], task))
            continue
        for place, selector in numbered:
            if selector.kind == "all" or selects(board, selector, task):
                placed.append((place, task))
                break
    return placed


def queue(board: Board, charter: Charter) -> list[Queued]:
    """The unfinished tasks that the charter admits, best first."""
    config = board.config
    stages = {status: stage_of(status, config) for status in {task.status for task in board.tasks}}
    # Use the stage, not `task.done`: with `Wontfix` after `Done`, Backlog.md would have a loop redo Done tasks.
    unfinished = [task for task in board.tasks if stages[task.status] is not TaskStage.DONE]
    finished = {task.id for task in board.tasks if stages[task.status] is TaskStage.DONE}
    known = {task.id for task in board.tasks}
    subtasks: dict[str, list[str]] = {}
    for task in unfinished:
        subtasks.setdefault(task.parent, []).append(task.id)
    named_statuses = {one.value.casefold() for one in charter.priorities if one.kind == "status"}
    behind, priorities = chain_lengths(unfinished), config.priorities

    def order(placed: tuple[int, Task]) -> tuple[object, ...]:
        place, task = placed
        urgency = priorities.index(task.priority) if task.priority in priorities else len(priorities)
        ordinal = math.inf if task.ordinal is None else task.ordinal
        return place, urgency, ordinal, -behind[task.id], id_order(task.id)

    def queued(task: Task) -> Queued:
        stage = stages[task.status]
        is_free = not (task.blockers or task.hold or board.ambiguous or task.id in subtasks)
        if is_free and stage is TaskStage.TODO and PARKED_LABEL not in map(str.lower, task.labels):
            return Queued(task)
        needs = [name for name in task.blockers if name not in finished or id_key(name) in board.ambiguous]
        children = subtasks.get(task.id, [])
        parked = stage is TaskStage.PARKED or PARKED_LABEL in map(str.lower, task.labels)
        holds = (
            id_key(task.id) in board.ambiguous and "two files have this id",
            parked and "parked",
            task.hold or None,
            needs and "needs " + ", ".join(name if name in known else f"{name}, not on the board" for name in needs),
            children and f"has open subtasks: {', '.join(children)}",
            stage is TaskStage.STARTED and "in progress elsewhere",
            stage is None and task.status.casefold() not in named_statuses and f"its status is {task.status}",
        )
        hold = next((text for text in holds if isinstance(text, str)), "")
        return Queued(task, hold, (*needs, *children), started=stage is TaskStage.STARTED, parked=parked)

    return [queued(task) for _, task in sorted(_places(board, charter, unfinished), key=order)]
