"""`loopdeck report` and `loopdeck verify`. Only the options that use the journal start a deck."""

from __future__ import annotations

import json
import threading
from dataclasses import asdict
from pathlib import Path

import click

from loopdeck.cli.client import here, refuse_hosted
from loopdeck.model.errors import Refusal
from loopdeck.model.morning import CloseoutReport
from loopdeck.model.text import printable


@click.command()
@click.option("--ratify", metavar="ID", multiple=True, help="Keep a ruling, or take a question's recommendation.")
@click.option("--reopen", nargs=2, metavar="ID TEXT", help="Overrule a ruling. Its task is To Do again.")
@click.option("--answer", nargs=2, metavar="ID TEXT", help="Answer a question. Its task is unparked.")
@click.option("--page", is_flag=True, help="Print what needs you now, and what landed with its evidence.")
@click.option("--retry", metavar="TASK", help="Put a parked task back to do.")
@click.option("--allow", metavar="WHAT", multiple=True, help="With --retry: allow this, as --page words it.")
@click.option("--push", is_flag=True, help="Push what the loop could not.")
@click.option("--json", "as_json", is_flag=True, help="Print the closeout as one JSON object.")
def report(
    ratify: tuple[str, ...],
    reopen: tuple[str, str] | None,
    answer: tuple[str, str] | None,
    page: bool,
    retry: str | None,
    allow: tuple[str, ...],
    push: bool,
    as_json: bool,
) -> None:
    """Show the newest closeout, or settle its rulings and questions.

    \b
    Examples:
      loopdeck report
      loopdeck report --ratify D1 --ratify D4
      loopdeck report --reopen D2 'Keep both recipes'
      loopdeck report --retry PAN-44 --allow 'host packages.example.com'
    """
    from loopdeck.workflows import closeout_answers

    if allow and not retry:
        raise click.UsageError("--allow needs --retry.")
    paths = here()
    root, worded = paths.root, [pair for pair in (reopen, answer) if pair]
    if ratify or worded:
        refuse_hosted(paths)
    for entry in ratify:
        click.echo(printable(closeout_answers.ratify(root, closeout_answers.newest_report(root), entry)), err=as_json)
    for entry, text in worded:
        click.echo(
            printable(closeout_answers.overrule(root, closeout_answers.newest_report(root), entry, text)), err=as_json
        )
    if page or retry or push:
        from loopdeck.cli.morning_page import use_page

        use_page(paths, show=page, retry=retry or "", allow=allow, push=push, as_json=as_json)
    elif as_json:
        click.echo(json.dumps(_as_json(closeout_answers.newest_report(root))))
    elif not (ratify or worded):
        click.echo(printable(_as_text(closeout_answers.newest_report(root))))


def _as_json(found: CloseoutReport) -> dict[str, object]:
    ratify = [
        asdict(entry.row) | {"ruling": entry.is_ruling, "settled": asdict(entry.settled) if entry.settled else None}
        for entry in found.entries
    ]
    return {"path": found.path, **asdict(found.closeout), "ratify": ratify}


def _as_text(found: CloseoutReport) -> str:
    from loopdeck.text_file import read_document

    lines = [read_document(Path(found.path)).text.rstrip(), ""]
    lines += [f"{each.row.id} is {each.settled.word}: {each.settled.text}" for each in found.entries if each.settled]
    if waiting := [entry.row.id for entry in found.entries if not entry.settled]:
        lines.append(f"To settle with --ratify ID, --reopen ID TEXT or --answer ID TEXT: {' '.join(waiting)}")
    return "\n".join([*lines, f"{found.headline}. {found.path}"])


@click.command()
@click.argument("tasks", nargs=-1)
@click.option("--on", "when", metavar="DATE", help="Run nothing: leave TASKS' evidence for YYYY-MM-DD, or for 7d.")
@click.option("--check", "command", metavar="CMD", default="", help="With --on: the command; else the task's check.")
def verify(tasks: tuple[str, ...], when: str | None, command: str) -> None:
    """Run the evidence-later checks that are due, and reopen the tasks that fail. Exits 1 if any does.

    Named TASKS are checked whatever their date.

    \b
    Examples:
      loopdeck verify PAN-4 --on 7d --check 'just verify-import'
      loopdeck verify
    """
    from loopdeck.store import settings
    from loopdeck.workflows import verification

    if (when is not None and not tasks) or (command and when is None):
        raise click.UsageError("--on needs a task, and --check needs --on.")
    paths = here()
    refuse_hosted(paths)
    if when is not None:
        for task in tasks:
            click.echo(printable(verification.defer(paths.root, task, when, command)))
        return

    def say(step: str) -> None:
        click.echo(printable(f"{step}…"), err=True)

    results = []
    for result in verification.verify(paths, settings.load(paths).settings, tasks, say=say, stop=threading.Event()):
        click.echo(printable(result.line))
        results.append(result)
    if bad := [each.task for each in results if each.result in ("failed", "unusable")]:
        raise Refusal(f"Not verified: {', '.join(bad)}.")
    if not results:
        click.echo("No finished task awaits evidence.")
