"""`loopdeck board`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from loopdeck.board.backlog import find_board, read_board
from loopdeck.model.task import Board, Task, id_key
from loopdeck.store.paths import find_root
from loopdeck.text_file import one_line


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print every task and problem as one JSON object.")
def board(as_json: bool) -> None:
    """List the Backlog.md board, and the files on it that cannot be read.

    \b
    Examples:
      loopdeck board
      loopdeck board --json | jq -r '.tasks[] | select(.ready) | .id'
    """
    root = find_root(Path.cwd())
    if not (root / ".git").exists():
        root = next((folder for folder in (root, *root.parents) if find_board(folder)), root)
    found = read_board(root)
    click.echo(json.dumps(_as_json(found)) if as_json else "\n".join(_as_lines(found)))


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
    lines = [] if found.tasks else ["The board has no tasks. Add one in the deck, or with `backlog task create`."]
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
    return one_line(" · ".join(filter(None, (task.title, task.priority, ", ".join(task.labels), needs))))
