"""The board, cut down to what the rules need."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from loopdeck.loop.events import BoardRead
from loopdeck.loop.values import Ticket
from loopdeck.model.charter import WaveRow
from loopdeck.model.loop import LaneRole
from loopdeck.model.reuse import Reused
from loopdeck.model.task import WORK_IS_GONE, Board, Queued, Task, id_key
from loopdeck.model.task_versions import origin, revision

_OWNERS = "needs-owner"


def board_read(
    at: float,
    board: Board,
    queue: Sequence[Queued],
    first_wave: Sequence[WaveRow] = (),
    guarded: Collection[str] = (),
    excluded_by: Callable[[Task], str] = lambda task: "",
    earlier: Reused[Ticket] | None = None,
) -> BoardRead:
    """`queue` is what the charter admits. Other open tasks follow it, since the loop may have filed or begun them."""
    seniors = {id_key(row.task) for row in first_wave if row.route == "senior"}
    guarded_keys = set(map(id_key, guarded))
    admitted = {entry.task.id for entry in queue}
    others = [
        Queued(task, task.hold or _hold(task.labels, task.blockers), task.blockers)
        for task in board.tasks
        if not task.done and task.id not in admitted
    ]

    def arguments(entry: Queued) -> tuple[object, ...]:
        task, key = entry.task, id_key(entry.task.id)
        facts = key in seniors, key in guarded_keys, task.id in admitted, excluded_by(task)
        return task, entry.hold, entry.waits_for, entry.started, entry.parked, *facts

    tickets = (earlier or ticket_maker()).each((entry.task.id, arguments(entry)) for entry in (*queue, *others))
    return BoardRead(at, tuple(tickets), tuple(task.id for task in (*board.tasks, *board.completed) if task.done))


def ticket_maker() -> Reused[Ticket]:
    """Given to each reading, it spares digesting the tasks that have not changed."""
    return Reused(_ticket)


def _ticket(
    task: Task,
    hold: str,
    waits_for: tuple[str, ...],
    started: bool,
    parked: bool,
    is_senior: bool,
    guarded: bool,
    admitted: bool,
    excluded_by: str,
) -> Ticket:
    return Ticket(
        id=task.id,
        title=task.title,
        check=task.check,
        criteria=tuple(criterion.text for criterion in task.criteria),
        role=LaneRole.SENIOR if is_senior else LaneRole.WORKER,
        guarded=guarded,
        hold=hold,
        waits_for=waits_for,
        started=started,
        parked=parked,
        admitted=admitted,
        verify_on=_verify_on(task.labels),
        revision=revision(task),
        origin=origin(task),
        gone=task.status == WORK_IS_GONE,
        excluded_by=excluded_by,
    )


def _verify_on(labels: Sequence[str]) -> str:
    """As `loopdeck verify` reads it: in any case, and the last counts."""
    return next((label.partition(":")[2] for label in reversed(labels) if label.lower().startswith("verify:")), "")


def _hold(labels: Sequence[str], blockers: Sequence[str]) -> str:
    if _OWNERS in map(str.casefold, labels):
        return "needs the owner"
    return f"needs {', '.join(blockers)}" if blockers else ""
