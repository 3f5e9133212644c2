"""Steering the running loop's tasks, and amending its charter."""

from __future__ import annotations

import click

from loopdeck.cli.client import call, here


@click.command()
@click.argument("task")
@click.argument("place", type=click.IntRange(min=1), default=1)
def reorder(task: str, place: int) -> None:
    """Move a task that has not started to PLACE among the ready ones; by default to the front.

    \b
    Examples:
      loopdeck reorder PAN-7
      loopdeck reorder PAN-7 3
    """
    call(here(), "loop.reorder", task=task, position=place - 1)
    click.echo(f"{task.upper()} has moved. `loopdeck status` shows the queue.")


@click.command()
@click.argument("task")
def hold(task: str) -> None:
    """Keep a task from starting in this loop, until `retry` releases it.

    \b
    Example:
      loopdeck hold PAN-7
    """
    call(here(), "loop.hold", task=task)
    click.echo(f"{task.upper()} is held. `loopdeck retry {task.upper()}` releases it.")


@click.command()
@click.argument("task")
@click.argument("why", default="")
def park(task: str, why: str) -> None:
    """End a task's lane and keep its work. WHY goes on the board and in the closeout.

    \b
    Example:
      loopdeck park PAN-4 "Waits for the new schema"
    """
    call(here(), "loop.park", task=task, why=why)
    click.echo(f"{task.upper()} is parked, with any work that it has. `loopdeck retry {task.upper()}` takes it up.")


@click.command()
@click.argument("task")
def retry(task: str) -> None:
    """Release a held task, or start a parked one again in its worktree.

    \b
    Example:
      loopdeck retry PAN-4
    """
    call(here(), "loop.retry", task=task)
    click.echo(f"{task.upper()} is back in the queue.")


@click.command()
@click.argument("text", default="")
@click.option("--lanes", type=click.IntRange(min=1), metavar="N", help="From now on, work this many tasks at once.")
def amend(text: str, lanes: int | None) -> None:
    """Amend the running charter. TEXT becomes a decision, and is in every brief from now on.

    \b
    Examples:
      loopdeck amend 'Add no new dependencies.'
      loopdeck amend --lanes 2
    """
    if lanes:
        text += f" The cap on lanes is {lanes}."
    if not (text := text.strip()):
        raise click.UsageError("Give the amendment in words, or --lanes.")
    call(here(), "loop.amend", text=text, lanes=lanes)
    click.echo("The amendment is recorded.")
