"""What loopdeck needs of a place that keeps tasks."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Protocol

from loopdeck.board.stages import TaskStage
from loopdeck.model.task import Board, NewTask, Task


class TaskSource(Protocol):
    """Every method but `follow` blocks, and raises a `Refusal` that says what is wrong.

    A crash can make the loop repeat a change, so making one twice must be the same as making it once.
    """

    def exists(self) -> bool:
        """Whether it has been set up."""

    def set_up(self, prefix: str = "") -> Path:
        """Make an empty one whose ids start with `prefix`. Returns what that wrote."""

    def folder(self) -> Path | None:
        """Its files in the checkout, if it has any. No candidate may change them, and the closeout commits them."""

    def read(self) -> Board: ...

    def add(self, new: NewTask, *, key: str = "", by_owner: bool = False) -> Task:
        """With a key, the task made for that key, or an unfinished one of the same title, is returned instead."""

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
    ) -> bool:
        """Returns whether it changed. Criteria count from 1. Only words `by_owner` may set a command to be run."""

    async def follow(self, reread: Callable[[], Awaitable[Board | None]]) -> None:
        """Await `reread` at once, and whenever the tasks may have changed, until cancelled. None means a fault."""
