"""Commands that work in an agent's folder."""

from __future__ import annotations

import os
import shlex

import click

from loopdeck.cli.agents import agent_name
from loopdeck.cli.client import call, here
from loopdeck.model.editor import editor_command
from loopdeck.model.errors import Refusal
from loopdeck.model.text import printable


@click.command()
@agent_name
@click.argument("file", default="", required=False)
def edit(name: str, file: str) -> None:
    """Open your editor, in this terminal, on an agent's worktree or on a FILE in it.

    \b
    Example:
      loopdeck edit login src/auth.py
    """
    folder = call(here(), "beside.folder", name=name)
    try:
        os.chdir(folder)
        os.execvpe("sh", editor_command(os.environ, file), {**os.environ, "PWD": folder})
    except OSError as error:
        raise Refusal(f"Cannot open the editor in {folder}: {error.strerror}.") from error


@click.command()
@agent_name
@click.argument("command", nargs=-1)
@click.option("--timeout", type=click.FloatRange(min=0), default=120, metavar="S", help="How long to wait for a port.")
def dev(name: str, command: tuple[str, ...], timeout: float) -> None:
    """Run the project's dev command in an agent's worktree, and print its address.

    It runs in the pane NAME-dev until you close that. COMMAND is remembered, unless the setting `dev` gives one.

    \b
    Examples:
      loopdeck dev login 'npm run dev -- --port $PORT'
      loopdeck dev totals
    """
    line = command[0] if len(command) == 1 else shlex.join(command)
    pane = call(here(), "beside.dev", beside=name, command=line)["name"]
    click.echo(f"It runs in the pane {pane}.", err=True)
    address = call(here(), "beside.dev_address", name=pane, timeout_s=timeout)
    if address["note"]:
        click.echo(printable(address["note"]), err=True)
    click.echo(address["url"])
