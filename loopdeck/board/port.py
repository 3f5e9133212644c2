"""What loopdeck needs of a place that keeps tasks."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from loopdeck.board.stages import TaskStage
from loopdeck.model.task import Board, NewTask, Task, TaskOffer


class TaskSource(Protocol):
    """Every method but `follow` blocks, and raises a `Refusal` that says what is wrong.

    A crash can make the loop repeat a change, so making one twice must be the same as making it once.
    """

    def exists(self) -> bool:
        """Whether the source has been set up for this repository."""

    def set_up(self, prefix: str = "") -> Path:
        """Create an empty source whose task ids start with `prefix`. Returns the path that was written."""

    def folder(self) -> Path | None:
        """Return its folder in the checkout, if it has one. The closeout offers to commit what changed there."""

    def bookkeeping(self) -> list[Path]:
        """Return the paths that no candidate may change: tasks and settings, but not the project's documents."""

    def read(self) -> Board: ...

    def parse(self, data: bytes) -> Task | None:
        """Read an earlier version of a task's file. Returns None if that is not a task."""

    def add(self, new: NewTask, *, key: str = "", by_owner: bool = False) -> Task:
        """Add a task. With a `key`, return the task made for that key, or an open one of the same title, if any."""

    def edit(
        self,
        task_id: str,
        *,
        status: TaskStage | None = None,
        note: str = "",
        check: Iterable[int] = (),
        uncheck: Iterable[int] = (),
        add_labels: Iterable[str] = (),
        remove_labels: Iterable[str] = (),
        by_owner: bool = False,
        if_revision: str = "",
    ) -> bool:
        """Returns whether the task changed. Criteria count from 1. Only a note `by_owner` may set a command to run.

        With `if_revision`, a task that has another `task_versions.revision` is left as it is.
        """

    def rewrite(self, task_id: str, before: NewTask, after: NewTask) -> Task:
        """The owner's edit: write the fields in which `after` differs from `before`, and leave the rest alone.

        `before` is `rewriting.as_written` of the task that the owner opened. `board/rewriting.py` has the rules.
        """

    def reorder(self, task_ids: Sequence[str]) -> None:
        """Make the `ordinal` of these tasks rise in this order. A source that keeps no order refuses, and says so."""

    def announce(self, task_id: str, text: str, key: str) -> None:
        """Show the text once to those who follow the task, if the source has such people. No lane is given it."""

    def accept(self, offers: Sequence[TaskOffer]) -> None:
        """The owner has seen these of `Board.offers`, and agrees. One that has changed since is refused."""

    async def follow(self, reread: Callable[[], Awaitable[Board | None]]) -> None:
        """Await `reread` now and whenever the tasks may have changed, until cancelled. It returns None on a failure."""
