"""What the queue says of a loop's tasks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from textual.content import Content

from loopdeck.model.figures import span
from loopdeck.model.loop import LoopView, TaskView
from loopdeck.model.pulls import PullView
from loopdeck.ui import look
from loopdeck.ui.widgets.pull_rows import check_marks, pull_look


class _TaskRow(NamedTuple):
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
        self._drawn: dict[_TaskRow, Content] = {}

    def of(self, loop: LoopView | None, pulls: Mapping[str, PullView], now: float) -> dict[str, Content]:
        """By task id. A task that a lane works on is in the list of agents instead."""
        self._drawn = {row: self._drawn.get(row) or row.drawn() for row in (_rows(loop, now) if loop else ())}
        rows = {row.task.id: content for row, content in self._drawn.items()}
        if not pulls:
            return rows
        # A pull request goes on after its loop, so it speaks for its task, and is listed without one too.
        landing = {task.id for task in loop.landing} if loop else set()
        elsewhere = {lane.task for lane in loop.lanes} | rows.keys() if loop else set()
        wanted = (name for name, pull in pulls.items() if name in landing or not (pull.has_ended or name in elsewhere))
        first = {name: _pull_row(pulls[name]) for name in wanted}
        return first | {name: content for name, content in rows.items() if name not in first}


def _pull_row(pull: PullView) -> Content:
    style = pull_look(pull)[1]
    about = look.joined([check_marks(pull), look.line(pull.note, style), look.line(pull.title, look.MUTED)])
    return look.joined([Content.styled(f"{pull.name:7}", style), look.line(pull.subject), about], " ")


def _rows(loop: LoopView, now: float) -> Iterator[_TaskRow]:
    gated = {task: gate for gate in loop.gates if gate.batch for task in gate.tasks}
    for task in loop.landing:
        gate = gated.get(task.id)
        yield _TaskRow(
            "testing" if gate else "landing", "$text-primary", task, span(now - gate.since) if gate else task.note
        )
    for task in loop.ready:
        yield _TaskRow("next", "", task)
    for task in loop.hold:
        yield _TaskRow("waits", look.MUTED, task, task.note)
    for task in loop.parked:
        yield _TaskRow("stopped", look.WARN, task, task.park.blocker if task.park else task.note)
    for task in reversed(loop.landed):
        yield _TaskRow("landed", look.GOOD, task)
