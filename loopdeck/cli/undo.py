"""`loopdeck undo`."""

from __future__ import annotations

import os

import click

from loopdeck.cli.client import call, here
from loopdeck.cli.events import require_stream
from loopdeck.cli.merge import follow_merge
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergeOutcome
from loopdeck.model.text import printable


@click.command()
@click.argument("task")
@click.option("--why", default="", metavar="TEXT", help="Goes into the commit, and onto the task for the next agent.")
@click.option("--gate", default="", metavar="CMD", help="A test command. The repository's own gate runs as well.")
@click.option("-m", "--message", default="", metavar="TEXT", help="The commit's subject, if a hook wants another.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before the gate runs.")
def undo(task: str, why: str, gate: str, message: str, yes: bool) -> None:
    """Revert a landed task, if the gate passes without it, and put it back to do. Nothing is pushed.

    \b
    Example:
      loopdeck undo PAN-9 --why 'It rounds refunds the wrong way'
    """
    from loopdeck.cli.lifecycle import ensure_deck

    ensure_deck(paths := here())
    plan = call(paths, "undo.plan", task=task)
    plan |= {name: text for name, text in (("gate", gate), ("message", message)) if text.strip()}
    what = plan["undo"] = plan["undo"] | {"why": why.strip()}
    if not plan["gate"]:
        raise Refusal("No test command was found in this repository. Give the gate, as in --gate 'make test'.")
    rows = [f"Revert {what['commit'][:10]} on {plan['target']}: {what['task']} ({what['title']})."]
    rows += [f"! {each}" for each in plan["cautions"].splitlines()]
    commands = dict.fromkeys(filter(None, (plan["setup"], plan["gate"], plan["required"])))
    click.echo(printable("\n".join([*rows, "First this has to pass without it:", *(f"$ {each}" for each in commands)])))
    if not yes:
        if not os.isatty(0):
            raise Refusal("Nothing was run. If that is right, add --yes.")
        click.confirm("Undo it?", abort=True)
    require_stream(paths)
    ended = follow_merge(paths, plan["agent"], call(paths, "review.merge_start", plan=plan))
    if ended["outcome"] != MergeOutcome.MERGED:
        raise Refusal(printable(f"{what['task']} is not undone. {ended['said']}\n{ended['evidence']}".strip()))
    click.echo(printable(ended["said"]))
