"""`loopdeck task`. It needs no deck."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import click

from loopdeck.cli.client import here, refuse_hosted
from loopdeck.model.task import NewTask, Task
from loopdeck.model.text import printable


@click.command()
@click.argument("id", required=False)
@click.option("--find", metavar="WORDS", help="List the tasks that have all of these words.")
@click.option("--title", metavar="TEXT", help="Without ID, this adds a task.")
@click.option("--description", metavar="TEXT", help="What is wanted, and why.")
@click.option("--criterion", "criteria", metavar="TEXT", multiple=True, help="Repeat it for each.")
@click.option("--check", metavar="CMD", help="A command that fails now, and passes once the task is done.")
@click.option("--needs", "dependencies", metavar="ID", multiple=True, help="A task that must land first. Repeat it.")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="Repeat it for each.")
@click.option("--priority", metavar="NAME", help="One of the board's, such as high.")
@click.option("--before", metavar="ID", help="Move it ahead of that task.")
@click.option("--after", metavar="ID", help="Move it behind that task.")
def task(id: str | None, find: str | None, before: str | None, after: str | None, **given: Any) -> None:
    """Show, find, add, change or move a task on the board.

    An option replaces what the task has there, and an empty value clears it. The first task makes the board.

    \b
    Examples:
      loopdeck task PAN-4
      loopdeck task --find 'import fractions'
      loopdeck task --title 'Parse fractions' --check 'make test T=fractions' --needs PAN-2
      loopdeck task PAN-4 --priority high --before PAN-3
    """
    from loopdeck.board import listing
    from loopdeck.board.rewriting import as_written
    from loopdeck.board.selection import only_task
    from loopdeck.board.sources import task_source

    changes: dict[str, Any] = {
        name: tuple(filter(None, value)) if isinstance(value, tuple) else value
        for name, value in given.items()
        if value not in (None, ())
    }
    other = before or after
    if (before and after) or (find is not None and (id or changes or other)):
        raise click.UsageError("--find goes alone, and a task moves either --before or --after another.")
    if find is None and not id and "title" not in changes:
        raise click.UsageError("Name a task, give a --title to add one, or --find some.")
    paths = here()
    source = task_source(paths.root)
    if find is not None:
        for row in listing.listing(source.read()):
            if row.matches(find):
                click.echo(printable(f"{row.task.id}  {row.task.title} · {row.task.status}"))
        return
    if changes or other:
        # An agent must not set a check, which runs with the owner's rights.
        refuse_hosted(paths)
    if not id and not source.exists():
        click.echo(printable(f"Made a board in {source.set_up()}"), err=True)
    found = only_task(source.read(), id) if id else source.add(NewTask(**changes), by_owner=True)
    if id and changes:
        found = source.rewrite(found.id, as_written(found), replace(as_written(found), **changes))
    if other and (said := listing.move(source, found.id, other, before=bool(before))):
        click.echo(printable(said), err=True)
    click.echo(printable(_as_text(only_task(source.read(), found.id))))


def _as_text(task: Task) -> str:
    needs = f"needs {', '.join(task.dependencies)}" if task.dependencies else ""
    facts = " · ".join(filter(None, (task.status, task.priority, ", ".join(task.labels), needs)))
    criteria = "\n".join(f"[{'x' if item.checked else ' '}] {item.text}" for item in task.criteria)
    return "\n\n".join(filter(None, (f"{task.id}  {task.title}\n{facts}", task.description, criteria, task.notes)))
