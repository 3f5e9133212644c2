"""`loopdeck board`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from loopdeck.board.backlog import find_board
from loopdeck.board.offers import grouped
from loopdeck.board.port import TaskSource
from loopdeck.board.sources import task_source
from loopdeck.cli.client import here, refuse_hosted
from loopdeck.model.task import Board, Task, id_key
from loopdeck.model.text import printable
from loopdeck.store.paths import find_root
from loopdeck.text_file import one_line


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print every task and problem as one JSON object.")
@click.option("--accept", is_flag=True, help="Show the issues' commands and strangers' texts that wait, and ask.")
def board(as_json: bool, accept: bool) -> None:
    """List the board, and what is wrong on it.

    \b
    Examples:
      loopdeck board
      loopdeck board --json | jq -r '.tasks[] | select(.ready) | .id'
    """
    root = find_root(Path.cwd())
    if not (root / ".git").exists():
        root = next((folder for folder in (root, *root.parents) if find_board(folder)), root)
    if accept:
        refuse_hosted(here())
        _ask_to_accept(task_source(root))
        return
    found = task_source(root).read()
    click.echo(json.dumps(_as_json(found)) if as_json else "\n".join(_as_lines(found)))


def _ask_to_accept(source: TaskSource) -> None:
    groups = grouped(source.read().offers)
    for group in groups:
        click.echo(printable(f"{group.text}\n\n{group.note}"))
        if click.confirm(group.title):
            source.accept(group.offers)
    if not groups:
        click.echo("Nothing waits for you to accept it.")


def _is_ready(found: Board, task: Task) -> bool:
    return task.ready and id_key(task.id) not in found.ambiguous


def _as_json(found: Board) -> dict[str, Any]:
    tasks = [
        {
            "id": task.id,
            "title": task.title,
            "status": task.status,
            "priority": task.priority or None,
            "labels": task.labels,
            "dependencies": task.dependencies,
            "ready": _is_ready(found, task),
        }
        for task in found.tasks
    ]
    return {"tasks": tasks, "problems": [{"path": item.path, "message": item.message} for item in found.problems]}


def _as_lines(found: Board) -> list[str]:
    columns: dict[str, list[Task]] = {status: [] for status in found.config.statuses}
    for task in found.tasks:
        columns.setdefault(task.status or "No status", []).append(task)
    width = max((len(task.id) for task in found.tasks), default=0)
    how = "label an issue `ready`" if found.is_on_a_forge else "with `loopdeck task --title TEXT`"
    lines = [] if found.tasks else [f"The board has no tasks. Add one in the deck, or {how}."]
    for status, tasks in columns.items():
        if tasks:
            lines.append(f"{one_line(status)} ({len(tasks)})")
            lines += [f"  {task.id:<{width}}  {_describe(task)}" for task in tasks]
    if found.problems:
        lines.append(f"Problems ({len(found.problems)})")
        lines += ["  " + one_line(f"{item.path}: {item.message}") for item in found.problems]
    return lines


def _describe(task: Task) -> str:
    needs = f"needs {', '.join(task.blockers)}" if task.blockers and not task.done else ""
    hold = "" if task.done else task.hold
    return one_line(" · ".join(filter(None, (task.title, task.priority, ", ".join(task.labels), needs, hold))))
