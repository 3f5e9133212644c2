"""`loopdeck launch`."""

from __future__ import annotations

import os
from pathlib import Path

import click

from loopdeck.cli.client import call, here
from loopdeck.model.errors import Refusal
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
    from loopdeck.cli.lifecycle import attach_deck, ensure_deck, stop_deck
    from loopdeck.protocol.launch import read_launch

    paths = here()
    read_launch(file)
    started = ensure_deck(paths)
    try:
        hosted = call(paths, "loop.launch", file=str(file.absolute()))
    except Refusal:
        if started and not any(call(paths, "status")[part] for part in ("agents", "loop")):
            stop_deck(paths)
        raise
    for notice in hosted["notices"]:
        click.echo(printable(f"Warning: {notice}"), err=True)
    click.echo(
        f"The model in the pane {hosted['agent']} runs {hosted['name']}. loopdeck does not check or land this work."
    )
    if os.isatty(0) and os.isatty(1):
        attach_deck(paths)
