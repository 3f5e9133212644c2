"""Running and steering the loop, and reading its journal."""

from __future__ import annotations

import json
import os
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from loopdeck.cli.client import NoDeck, call, here
from loopdeck.model.clock import next_time
from loopdeck.model.errors import Refusal
from loopdeck.model.text import printable
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.keeper import lock

RESTART_PATIENCE_S = 180


@click.command()
@click.argument("charter", required=False, type=click.Path(path_type=Path))
@click.option("--headless", is_flag=True, help="Print progress, and exit at the closeout.")
@click.option("--overnight", is_flag=True, help="Ask nothing, from the start.")
def run(charter: Path | None, headless: bool, overnight: bool) -> None:
    """Run the newest charter's loop, or CHARTER's; one that was interrupted goes on from its journal.

    \b
    Examples:
      loopdeck run --overnight
      loopdeck run --headless codex/charter-2027-01-12-loop3.md
    """
    from loopdeck.cli.lifecycle import attach_deck, ensure_deck, stop_deck

    paths = here()
    started = ensure_deck(paths)
    try:
        opened = _call_again(paths, "loop.run", charter=str(charter.absolute()) if charter else "", overnight=overnight)
    except Refusal:
        if started and not any(call(paths, "status")[part] for part in ("agents", "loop")):
            stop_deck(paths)
        raise
    name = opened["name"]
    if opened["how"] == "closed":
        click.echo(f"{name} has closed out: {opened['closeout']}\n`loopdeck prepare` writes the next charter.")
        return
    # A new loop's notices are the first lines of its progress.
    for notice in () if headless and opened["how"] == "started" else opened["notices"]:
        click.echo(printable(notice))
    if headless:
        _follow(paths, name)
        click.echo(f"Closeout: {opened['closeout']}")
    elif os.isatty(0) and os.isatty(1):
        attach_deck(paths)
    else:
        click.echo(f"{name} is running. `loopdeck` shows it, and `loopdeck run --headless` follows it.")


def _follow(paths: DeckPaths, name: str) -> None:
    after, told = 0, set()
    try:
        while True:
            news = _call_again(paths, "loop.progress", name=name, after=after)
            for line in news["lines"]:
                click.echo(_line(line["at"], line["text"]))
                after = line["seq"]
            for item in (item for item in news["inbox"] if item["id"] not in told):
                what = " ".join(filter(None, (item["agent"], item["title"])))
                click.echo(_line(time.time(), f"Inbox {item['id']}: {what} (see `loopdeck status`)"))
            told = {item["id"] for item in news["inbox"]}
            if news["closed"]:
                return
    except KeyboardInterrupt:
        raise Refusal(f"{name} goes on in the background. `loopdeck close-out` ends it.") from None


def _call_again(paths: DeckPaths, method: str, **params: Any) -> Any:
    """Wait out a restart of the app, for as long as its keeper lives."""
    deadline = None
    while True:
        try:
            return call(paths, method, **params)
        except NoDeck:
            deadline = deadline or time.monotonic() + RESTART_PATIENCE_S
            if lock.holder(str(paths.lock)) is None:
                raise Refusal(
                    "The deck stopped before the closeout. `loopdeck run` goes on from the journal."
                ) from None
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def _line(at: float, text: str) -> str:
    return f"{datetime.fromtimestamp(at):%H:%M:%S}  " + printable(text).replace("\n", "\n" + " " * 10)


@click.command()
def pause() -> None:
    """Start nothing new in the loop or in any goal; work that is running settles."""
    click.echo(f"Paused: {', '.join(call(here(), 'loop.pause'))}. `loopdeck resume` ends the pause.")


@click.command()
def resume() -> None:
    """Let a paused loop and paused goals go on."""
    click.echo(f"Going on: {', '.join(call(here(), 'loop.resume'))}.")


@click.command("close-out")
def close_out() -> None:
    """Admit no more tasks, finish those in flight, and write the closeout."""
    call(here(), "loop.close_out")
    click.echo("The loop closes out once the work in flight has settled.")


@click.command("emergency-stop")
def emergency_stop() -> None:
    """Halt the loop and every goal now, and keep their work. A git write in flight is finished."""
    names = ", ".join(call(here(), "loop.emergency_stop"))
    click.echo(f"Halting: {names}. All work is kept; the loop's closeout and `loopdeck goals` say where.")


@click.command()
@click.option("--until", metavar="HH:MM", help="End at this local time; without it, until --off.")
@click.option("--off", is_flag=True, help="End it now; held questions return.")
def overnight(until: str | None, off: bool) -> None:
    """Ask nothing: routine questions take their recommendation, and permissions that were not granted are denied.

    \b
    Examples:
      loopdeck overnight --until 07:30
      loopdeck overnight --off
    """
    if off and until is not None:
        raise click.UsageError("Give --until or --off, not both.")
    try:
        end = None if until is None else next_time(until, datetime.now())
    except Refusal as refusal:
        raise click.BadParameter(str(refusal), param_hint="--until") from None
    running = call(here(), "loop.overnight", on=not off, until=end.timestamp() if end else None)
    state = "off" if off else f"on until {end:%a %H:%M}" if end else "on until `loopdeck overnight --off`"
    click.echo(f"Overnight is {state}." + ("" if running or off else " No loop runs yet; it holds for the next one."))


@click.command()
@click.argument("loop", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print every event too, as one JSON object a line.")
def log(loop: str | None, as_json: bool) -> None:
    """Print the journal of the newest loop, or of LOOP, such as loop3. It needs no deck.

    \b
    Example:
      loopdeck log loop3
    """
    from loopdeck.runner.journal import SAID, Journal
    from loopdeck.store.database import Database

    paths = here()
    if not paths.database.exists():
        click.echo("No loop has run here yet.", err=as_json)
        return
    with closing(Database(paths.database)) as db:
        journal = Journal(db)
        runs = journal.runs()
        if loop and loop not in runs:
            raise Refusal(f"The journal has no loop named {loop}. It has: {', '.join(runs) or 'none'}.")
        if not runs:
            click.echo("No loop has run here yet.", err=as_json)
            return
        entries = journal.entries(loop or runs[-1], events=as_json)
    for entry in entries:
        if as_json:
            data = {"text": entry.data} if entry.kind == SAID else json.loads(entry.data)
            click.echo(
                json.dumps({"seq": entry.seq, "loop": entry.run, "at": entry.at, "kind": entry.kind, "data": data})
            )
        else:
            click.echo(_line(entry.at, entry.data))
