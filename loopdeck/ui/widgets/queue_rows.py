"""What the queue says of a loop's tasks."""

from __future__ import annotations

from functools import lru_cache

from textual.content import Content

from loopdeck.model.figures import span
from loopdeck.model.loop import LoopView, TaskView
from loopdeck.ui import look


def queue_rows(loop: LoopView | None, now: float) -> dict[str, Content]:
    """By task id. A task that a lane works on is in the list of agents instead."""
    if loop is None:
        return {}
    gated = {task: gate for gate in loop.gates if gate.batch for task in gate.tasks}
    rows = {}
    for task in loop.landing:
        gate = gated.get(task.id)
        rows[task.id] = _row("Landing", "$text-primary", task, f"gate {span(now - gate.since)}" if gate else task.note)
    for task in loop.ready:
        rows[task.id] = _row("Ready", "", task, "")
    for task in loop.hold:
        rows[task.id] = _row("Hold", look.MUTED, task, task.note)
    for task in loop.parked:
        rows[task.id] = _row("Parked", look.WARN, task, task.park.reason if task.park else task.note)
    for task in reversed(loop.landed):
        rows[task.id] = _row("Landed", look.GOOD, task, "")
    return rows


@lru_cache(1024)
def _row(section: str, style: str, task: TaskView, note: str) -> Content:
    about = look.joined([look.line(note, style), look.line(task.title, look.MUTED)])
    return look.joined([Content.styled(f"{section:7}", style), look.line(task.id), about], " ")
