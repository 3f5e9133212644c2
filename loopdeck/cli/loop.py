"""Running the loop, and reading its journal as it grows or afterwards."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from loopdeck.cli.client import NoDeck, call, here
from loopdeck.cli.events import RESTART_PATIENCE_S, Change, DeckStopped, follow, pause_for_restart, require_stream
from loopdeck.cli.rehearse import offer_rehearsal
from loopdeck.cli.starting import deck_for_work, show_deck
from loopdeck.model.changes import Topic
from loopdeck.model.errors import Refusal
from loopdeck.model.figures import instant
from loopdeck.model.text import printable
from loopdeck.store.paths import DeckPaths


@click.command()
@click.argument("charter", required=False, type=click.Path(path_type=Path))
@click.option("--headless", is_flag=True, help="Print progress, and exit at the closeout.")
@click.option("--overnight", is_flag=True, help="Ask nothing, from the start.")
def run(charter: Path | None, headless: bool, overnight: bool) -> None:
    """Run the newest charter's loop, or CHARTER's; one that was interrupted goes on from its journal.

    At a terminal it first offers, for a few seconds, to rehearse a charter that has not been rehearsed.

    \b
    Examples:
      loopdeck run --overnight
      loopdeck run --headless codex/charter-2027-01-12-loop3.md
    """
    paths, path = here(), str(charter.absolute()) if charter else ""
    with deck_for_work(paths):
        if headless:
            require_stream(paths)
        else:
            offer_rehearsal(paths, path)
        opened = _open(paths, path, overnight)
    name = opened["name"]
    if opened["how"] == "closed":
        click.echo(f"{name} has closed out: {opened['closeout']}\n`loopdeck prepare` writes the next charter.")
        return
    # A new loop's notices are the first lines of its progress.
    for notice in () if headless and opened["how"] == "started" else opened["notices"]:
        click.echo(printable(notice))
    if headless:
        _print_progress(paths, name)
        click.echo(f"Closeout: {opened['closeout']}")
    elif not show_deck(paths):
        click.echo(f"{name} is running. `loopdeck` shows it, and `loopdeck run --headless` follows it.")


def _open(paths: DeckPaths, charter: str, overnight: bool) -> Any:
    """Ask again if the app restarts meanwhile. That is safe, as a loop that runs already is only reported."""
    deadline = None
    while True:
        try:
            return call(paths, "loop.run", charter=charter, overnight=overnight)
        except NoDeck:
            deadline = deadline or time.monotonic() + RESTART_PATIENCE_S
            if time.monotonic() > deadline:
                raise
            pause_for_restart(paths)


def follow_loop(paths: DeckPaths, name: str) -> Iterator[Change]:
    """All of a loop's log, and each inbox item once, until the loop has closed."""
    running, told = False, set()
    for change in follow(paths, [Topic.LOG, Topic.INBOX, Topic.LOOP], loop=name, after=0):
        topic, key, value = change["topic"], change["key"], change["value"]
        if topic == Topic.LOG:
            yield change
        elif topic == Topic.INBOX and value and key not in told:
            told.add(key)
            yield change
        elif topic == Topic.DECK:
            running = False
        elif topic == Topic.LOOP and key == name and value and value["state"] != "closed":
            running = True
        elif (topic == Topic.LOOP and key == name) or (topic == Topic.READY and not running):
            return


def _print_progress(paths: DeckPaths, name: str) -> None:
    try:
        for change in follow_loop(paths, name):
            value = change["value"]
            if change["topic"] == Topic.LOG:
                click.echo(_line(datetime.fromisoformat(value["at"]).timestamp(), value["text"]))
            else:
                what = " ".join(filter(None, (value["agent"], value["title"])))
                click.echo(_line(time.time(), f"Inbox {value['id']}: {what} (see `loopdeck status`)"))
    except DeckStopped:
        raise Refusal("The deck stopped before the closeout. `loopdeck run` goes on from the journal.") from None
    except KeyboardInterrupt:
        raise Refusal(f"{name} goes on in the background. `loopdeck close-out` ends it.") from None


def _line(at: float, text: str) -> str:
    return f"{datetime.fromtimestamp(at):%H:%M:%S}  " + printable(text).replace("\n", "\n" + " " * 10)


@click.command()
@click.argument("loop", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print every event too, as one JSON object a line.")
def log(loop: str | None, as_json: bool) -> None:
    """Print the journal of the newest loop, or of LOOP, such as loop3. It needs no deck.

    \b
    Example:
      loopdeck log loop3
    """
    from loopdeck.runner.journal import Journal
    from loopdeck.store.database import Database

    paths = here()
    if not paths.database.exists():
        click.echo("No loop has run here yet.", err=as_json)
        return
    with closing(Database(paths.database, read_only=True)) as db:
        journal = Journal(db)
        runs = journal.runs()
        if loop and loop not in runs:
            raise Refusal(f"The journal has no loop named {loop}. It has: {', '.join(runs) or 'none'}.")
        if not runs:
            click.echo("No loop has run here yet.", err=as_json)
            return
        name = loop or runs[-1]
        entries = journal.with_events(name) if as_json else journal.entries(name)
    for entry in entries:
        if as_json:
            head = {"seq": entry.seq, "loop": entry.run, "at": instant(entry.at), "kind": entry.kind}
            click.echo(json.dumps(head | {"data": entry.fields()}))
        else:
            click.echo(_line(entry.at, entry.data))
