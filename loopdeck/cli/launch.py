"""`loopdeck launch`."""

from __future__ import annotations

from pathlib import Path

import click

from loopdeck.cli.client import call, here
from loopdeck.cli.starting import deck_for_work, show_deck
from loopdeck.model.text import printable


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def launch(file: Path) -> None:
    """Host a model as the root of a loop, and show its run directory.

    FILE's first line is `cmd: <the agent's command>`, and the rest is the root's first message. The model works
    under your own contract file; loopdeck does not check or land this work.

    \b
    Example:
      loopdeck launch codex/launch-2027-01-12-loop3.txt
    """
    from loopdeck.formats.launch import read_launch

    paths = here()
    read_launch(file)
    with deck_for_work(paths):
        hosted = call(paths, "loop.launch", file=str(file.absolute()))
    for notice in hosted["notices"]:
        click.echo(printable(f"Warning: {notice}"), err=True)
    click.echo(
        f"The model in the pane {hosted['agent']} runs {hosted['name']}. loopdeck does not check or land this work."
    )
    show_deck(paths)
