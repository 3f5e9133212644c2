"""What the statuses of a board mean to a loop."""

from __future__ import annotations

from enum import Enum

from loopdeck.model.task import BoardConfig


class TaskStage(Enum):
    """What a status means, with the names that boards give it."""

    TODO = ("todo", "ready", "open", "new", "backlog")
    STARTED = ("inprogress", "doing", "started", "active", "wip")
    PARKED = ("parked", "blocked", "onhold")
    DONE = ("done", "completed", "complete", "finished")


def _squeezed(status: str) -> str:
    return "".join(filter(str.isalnum, status.lower()))


def status_for(stage: TaskStage, config: BoardConfig) -> str:
    """The board's own name for a stage; empty when it has none."""
    known = {_squeezed(status): status for status in config.statuses}
    if named := next((known[name] for name in stage.value if name in known), ""):
        return named
    if (
        stage is TaskStage.STARTED
        and len(config.statuses) == 3
        and _squeezed(config.statuses[1]) not in TaskStage.PARKED.value
    ):
        return config.statuses[1]
    return {TaskStage.TODO: config.default_status, TaskStage.DONE: config.statuses[-1]}.get(stage, "")


def stage_of(status: str, config: BoardConfig) -> TaskStage | None:
    """The stage of a status; None for one such as `In Review`, or an `Ideas` column before `To Do`."""
    if status == config.statuses[-1]:
        return TaskStage.DONE
    if status in ("", config.default_status):
        return TaskStage.TODO
    if own := next((stage for stage in TaskStage if status_for(stage, config) == status), None):
        return own
    name = _squeezed(status)
    return next((stage for stage in TaskStage if name in stage.value[: 2 if stage is TaskStage.TODO else None]), None)
