"""Commands that read work and comment on it."""

from __future__ import annotations

import os
import re
import shutil
import sys
import textwrap
import time

import click

from loopdeck.cli.agents import agent_name
from loopdeck.cli.client import call, here
from loopdeck.model import figures
from loopdeck.model.comments import HeldComment
from loopdeck.model.story import MARKS
from loopdeck.model.text import printable

COLOURS = {"+": "green", "-": "red", "@": "cyan"}
LABEL_COLUMNS = 24


@click.command()
@click.argument("name", metavar="NAME|TASK")
@click.option("--stat", is_flag=True, help="Only list the files.")
def diff(name: str, stat: bool) -> None:
    """Show the work of an agent or a task. `batch` is the batch in flight.

    \b
    Examples:
      loopdeck diff login
      loopdeck diff PAN-4 --stat
    """
    found = call(here(), "review.diff", name=name, stat=stat)
    if not found["files"]:
        click.echo(f"{printable(found['title'])}: nothing has changed.", err=True)
    elif stat:
        for file in found["files"]:
            counts = "binary" if file["binary"] else f"+{file['added']} -{file['removed']}"
            path = " -> ".join(filter(None, (file["old_path"], file["path"])))
            click.echo(f"{file['status']} {counts:>13}  {printable(path)}")
    elif sys.stdout.isatty():
        rows = printable(found["patch"]).splitlines(keepends=True)
        styled = (click.style(row.rstrip("\n"), fg=COLOURS.get(row[0])) + "\n" for row in rows)
        click.echo_via_pager(rows if os.environ.get("NO_COLOR") else styled)
    else:
        # Byte for byte, so that other programs can read it as a patch.
        click.echo(os.fsencode(found["patch"]), nl=False)


@click.command()
@click.argument("name", metavar="NAME|TASK")
@click.argument("place", metavar="FILE[:LINE]")
@click.argument("text")
@click.option("--hold", is_flag=True, help="Collect it, to send with others by `loopdeck comments --send`.")
def comment(name: str, place: str, text: str, hold: bool) -> None:
    """Comment on a line of a diff. A task goes back to its lane with it.

    \b
    Examples:
      loopdeck comment PAN-4 pantry/units.py:12 "Grams are missing here"
      loopdeck comment login auth.py:40 "Check the expiry too" --hold
    """
    numbered = re.fullmatch(r"(.+):([0-9]{1,9})", place)
    path, line = (numbered[1], int(numbered[2])) if numbered else (place, 0)
    # A deck of 0.1.0 does not know `hold`.
    held = {"hold": True} if hold else {}
    click.echo(
        call(
            here(),
            "review.comment",
            name=name,
            path=path.removeprefix("./"),
            line=line,
            text=text,
            patience_s=None,
            **held,
        )
    )


@click.command()
@agent_name
@click.option("--send", is_flag=True, help="Send them as one message.")
@click.option("--drop", is_flag=True, help="Do not send them.")
@click.option("-m", "--message", default="", metavar="TEXT", help="With --send: words to add after them.")
def comments(name: str, send: bool, drop: bool, message: str) -> None:
    """List the comments that have collected for an agent, or send them.

    \b
    Example:
      loopdeck comments login --send -m "Then run the tests"
    """
    if send and drop:
        raise click.UsageError("Give --send or --drop, not both.")
    if message and not send:
        raise click.UsageError("--message goes with --send.")
    if send:
        click.echo(call(here(), "comments.send", name=name, closing=message))
        return
    held = [HeldComment(**each) for each in call(here(), "comments.list", name=name)]
    for each in held:
        click.echo(printable(f"{each.place}  {each.words}"))
    if not held:
        click.echo(f"No comments wait for {name}.", err=True)
    elif drop:
        call(here(), "comments.drop", name=name)
        click.echo("Dropped.", err=True)


@click.command()
@click.argument("task")
def story(task: str) -> None:
    """Tell a task's story: brief, rounds, proof, verdicts, cost and commit.

    \b
    Example:
      loopdeck story PAN-4
    """
    found = call(here(), "review.story", task=task)
    rows = [f"{found['task']} {found['title']}", *(f"{name:9}{value}" for name, value in found["facts"])]
    for entry in found["beats"]:
        when = time.strftime("%H:%M:%S ", time.localtime(entry["at"])) if entry["at"] else ""
        rows += [f"\n{when}{entry['heading']}", *filter(None, [textwrap.indent(entry["body"], "    ")])]
    click.echo(printable("\n".join(rows)))


@click.command()
def timeline() -> None:
    """Show what each lane of the newest loop did when."""
    found = call(here(), "review.timeline", width=max(shutil.get_terminal_size().columns - LABEL_COLUMNS, 24))
    rows = [("", found["axis"]), *((f"{task} {lanes}", cells) for task, lanes, cells in found["rows"])]
    for label, cells in rows:
        click.echo(printable(f"{label[: LABEL_COLUMNS - 2]:{LABEL_COLUMNS - 1}}{cells}".rstrip()))
    click.echo("  ".join(" ".join(mark) for mark in dict.fromkeys(MARKS.values())))


@click.command()
def gate_output() -> None:
    """Print what the loop's running gates and checks have printed so far."""
    outputs = call(here(), "review.outputs")
    for each in outputs:
        click.echo(printable(f"{each['title']}, for {figures.span(time.time() - each['since'])}\n{each['text']}"))
    if not outputs:
        click.echo("No gate is running.")


@click.command()
def news() -> None:
    """Say what has landed, parked and waits since you last left the deck."""
    found = call(here(), "review.news")
    click.echo(f"Since {figures.moment(found['since'], time.time())}{':' if found['parts'] else ', nothing is new.'}")
    for word, rows in found["parts"].items():
        click.echo(f"{len(rows)} {word}")
        for name, about in rows:
            click.echo(printable(f"  {name}  {' '.join(about.split())}"))
