"""The board, cut down to what the rules need."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from loopdeck.loop.events import BoardRead
from loopdeck.loop.values import Ticket
from loopdeck.model.charter import WaveRow
from loopdeck.model.loop import LaneRole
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
    tickets = tuple(
        Ticket(
            id=entry.task.id,
            title=entry.task.title,
            check=entry.task.check,
            criteria=tuple(criterion.text for criterion in entry.task.criteria),
            role=LaneRole.SENIOR if id_key(entry.task.id) in seniors else LaneRole.WORKER,
            guarded=id_key(entry.task.id) in guarded_keys,
            hold=entry.hold,
            waits_for=entry.waits_for,
            started=entry.started,
            parked=entry.parked,
            admitted=entry.task.id in admitted,
            verify_on=_verify_on(entry.task.labels),
            revision=revision(entry.task),
            origin=origin(entry.task),
            gone=entry.task.status == WORK_IS_GONE,
            excluded_by=excluded_by(entry.task),
        )
        for entry in (*queue, *others)
    )
    return BoardRead(at, tickets, tuple(task.id for task in (*board.tasks, *board.completed) if task.done))


def _verify_on(labels: Sequence[str]) -> str:
    """As `loopdeck verify` reads it: in any case, and the last counts."""
    return next((label.partition(":")[2] for label in reversed(labels) if label.lower().startswith("verify:")), "")


def _hold(labels: Sequence[str], blockers: Sequence[str]) -> str:
    if _OWNERS in map(str.casefold, labels):
        return "needs the owner"
    return f"needs {', '.join(blockers)}" if blockers else ""
