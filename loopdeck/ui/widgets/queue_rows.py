"""What the queue says of a loop's tasks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from textual.content import Content

from loopdeck.model.figures import span
from loopdeck.model.loop import LoopView, TaskView
from loopdeck.ui import look


class _Row(NamedTuple):
    section: str
    style: str
    task: TaskView
    note: str = ""

    def drawn(self) -> Content:
        about = look.joined([look.line(self.note, self.style), look.line(self.task.title, look.MUTED)])
        return look.joined([Content.styled(f"{self.section:7}", self.style), look.line(self.task.id), about], " ")


class QueueRows:
    """Draws only the rows that have changed since the last time, and keeps no others."""

    def __init__(self) -> None:
        self._drawn: dict[_Row, Content] = {}

    def of(self, loop: LoopView | None, now: float) -> dict[str, Content]:
        """By task id. A task that a lane works on is in the list of agents instead."""
        self._drawn = {row: self._drawn.get(row) or row.drawn() for row in (_rows(loop, now) if loop else ())}
        return {row.task.id: content for row, content in self._drawn.items()}


def _rows(loop: LoopView, now: float) -> Iterator[_Row]:
    gated = {task: gate for gate in loop.gates if gate.batch for task in gate.tasks}
    for task in loop.landing:
        gate = gated.get(task.id)
        yield _Row(
            "testing" if gate else "landing", "$text-primary", task, span(now - gate.since) if gate else task.note
        )
    for task in loop.ready:
        yield _Row("next", "", task)
    for task in loop.hold:
        yield _Row("waits", look.MUTED, task, task.note)
    for task in loop.parked:
        yield _Row("stopped", look.WARN, task, task.park.blocker if task.park else task.note)
    for task in reversed(loop.landed):
        yield _Row("landed", look.GOOD, task)
