"""A board and its tasks, as they were read."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from loopdeck.model.frozen import frozen

_ID = re.compile(r"(?:([A-Z]+)-)?([0-9]{1,30}(?:\.[0-9]{1,30})*)")
_IDS_KEPT = 20_000
PARKED_LABEL = "parked"
"""Used instead of the status on a board that has none for it."""
WORK_IS_GONE = "Done, but its work is gone"
"""The status that a loop sees for a finished task whose commit was reverted or reset. It is never written."""


@lru_cache(maxsize=_IDS_KEPT)
def id_key(task_id: str, prefix: str = "") -> str:
    """The id in a form for comparing: `task-001`, `TASK-1` and, given the board's prefix, `1` are the same id."""
    spelled = task_id.strip().upper()
    if not (found := _ID.fullmatch(spelled)):
        return spelled
    number = ".".join(str(int(segment)) for segment in found[2].split("."))
    return f"{found[1] or prefix.upper()}-{number}"


@lru_cache(maxsize=_IDS_KEPT)
def id_order(task_id: str) -> tuple[tuple[int, ...], str]:
    """Sorts by numeric segment: 2, 2.2, 2.10, 10."""
    return tuple(int(number) for number in re.findall(r"[0-9]{1,30}", task_id)), task_id


def commands_proposed(text: str) -> str:
    """Mark each `Done when:` and `verify-cmd:` in an agent's text as proposed, so that loopdeck does not run it."""
    text = re.sub(r"(?i)(done[^\S\n]+when)(?=[*_]{0,2}[^\S\n]*:[*_]{0,2}[^\S\n]*`)", r"\1 (proposed)", text)
    return re.sub(r"(?i)(verify-cmd)(?=:)", r"\1 (proposed)", text)


@frozen
class Criterion:
    """A checklist item. It is addressed by its position, from 1."""

    text: str
    checked: bool = False


@frozen
class Task:
    id: str
    """Upper-case, padded as in its file."""
    title: str
    status: str = "To Do"
    priority: str = ""
    """Lower-case."""
    labels: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    """Each is spelled exactly like the `id` of the task that it names, so `==` works. The same holds for `parent`."""
    parent: str = ""
    milestone: str = ""
    type: str = ""
    ordinal: float | None = None
    description: str = ""
    criteria: tuple[Criterion, ...] = ()
    definition_of_done: tuple[Criterion, ...] = ()
    plan: str = ""
    notes: str = ""
    check: str = ""
    """The command of the task's `Done when:` line; several are joined by `&&`. Empty for a task in prose."""
    path: str = ""
    done: bool = False
    """The task has the board's last status, or its file is in `completed/`."""
    blockers: tuple[str, ...] = ()
    """The dependencies that are unfinished, missing or ambiguous."""
    comments: str = ""
    summary: str = ""
    details: tuple[tuple[str, str], ...] = ()
    """Everything else that is written on it, such as references or a due date, each with its name."""
    created: str = ""
    hold: str = ""
    """Why its source keeps it from being started."""
    issue: str = ""
    """`OWNER/NAME#N`, for a task that is an issue on a forge."""

    @property
    def ready(self) -> bool:
        """Ready by Backlog.md's rule. A loop has further conditions: see `Queued`."""
        return not (self.done or self.blockers or self.hold)

    @property
    def filing(self) -> tuple[tuple[str, str], ...]:
        """Where the owner has filed it, each value with its name. The label that loopdeck sets is left out."""
        return (
            ("Labels", ", ".join(label for label in self.labels if label.lower() != PARKED_LABEL)),
            ("Priority", self.priority),
            ("Type", self.type),
            ("Milestone", self.milestone),
            ("Part of", self.parent),
            ("Depends on", ", ".join(self.dependencies)),
        )

    @property
    def named(self) -> str:
        return f"{self.id} ({self.title})"


@frozen
class TaskOffer:
    """What the owner has to accept before a task can start. It is shown to the owner, and to no agent."""

    task: str
    reason: str
    commands: tuple[str, ...]
    text: str
    """The task's words if they are in doubt; empty if only its commands are."""
    digest: str


@frozen
class BoardProblem:
    path: str
    """Relative to the project's root."""
    message: str


@frozen
class BoardConfig:
    name: str = ""
    prefix: str = "task"
    statuses: tuple[str, ...] = ("To Do", "In Progress", "Done")
    default_status: str = "To Do"
    priorities: tuple[str, ...] = ("high", "medium", "low")
    padding: int = 0
    definition_of_done: tuple[str, ...] = ()
    check_active_branches: bool = True
    active_branch_days: int = 30


@frozen
class Board:
    folder: str
    config: BoardConfig
    tasks: tuple[Task, ...] = ()
    """The tasks in `tasks/`, finished ones included, sorted by id."""
    completed: tuple[Task, ...] = ()
    problems: tuple[BoardProblem, ...] = ()
    ambiguous: frozenset[str] = frozenset()
    """The `id_key` of each id that more than one file claims."""
    milestones: tuple[tuple[str, str], ...] = ()
    """Id and title."""
    offers: tuple[TaskOffer, ...] = ()
    stale: str = ""
    """Why the source cannot be reached, if the tasks are as they were last seen."""
    unsent: int = 0
    """Changes that the tasks already show, and that the source has not been told of."""

    @property
    def is_on_a_forge(self) -> bool:
        return "://" in self.folder

    def find(self, task_id: str) -> Task | None:
        key = id_key(task_id.removeprefix("#") if self.is_on_a_forge else task_id, self.config.prefix)
        return next((task for task in (*self.tasks, *self.completed) if id_key(task.id) == key), None)


class Queued(NamedTuple):
    """An unfinished task that a charter admits."""

    task: Task
    hold: str = ""
    """Why the task cannot start, in words for the owner; empty when it is ready."""
    waits_for: tuple[str, ...] = ()
    """The unfinished dependencies and subtasks."""
    started: bool = False
    """The board says that the task is in progress. That blocks it, except for the loop that started it."""
    parked: bool = False


@frozen
class NewTask:
    title: str
    description: str = ""
    criteria: tuple[str, ...] = ()
    check: str = ""
    labels: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    priority: str = ""
    parent: str = ""
    milestone: str = ""
