"""Commands for an agent's conversation."""

from __future__ import annotations

import json
import textwrap
import time

import click

from loopdeck.cli.agents import AUTONOMY, agent_name
from loopdeck.cli.client import call, here
from loopdeck.cli.printing import report_start
from loopdeck.cli.starting import call_or_start
from loopdeck.model.figures import instant
from loopdeck.model.text import printable


@click.command()
@agent_name
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def chat(name: str, as_json: bool) -> None:
    """Print an agent's conversation: messages, tool calls and diffs.

    \b
    Example:
      loopdeck chat login | less
    """
    entries = call(here(), "chat", name=name)
    if as_json:
        dated = [entry | {"at": instant(entry["at"]), "subagent": entry["subagent"] or None} for entry in entries]
        click.echo(json.dumps({"entries": dated}))
        return
    for entry in entries:
        heading = " · ".join(filter(None, (entry["subagent"], entry["tool"] or entry["kind"])))
        body = "\n".join(filter(None, (entry["text"], entry["diff"])))
        click.echo(printable(f"{heading}:\n{textwrap.indent(body, '  ')}"))


@click.command()
@click.option("--provider", default="", metavar="P", help="List only this provider's.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def conversations(provider: str, as_json: bool) -> None:
    """List this folder's past conversations. `new --resume ID` goes on with one. Starts the deck.

    \b
    Example:
      loopdeck conversations --provider codex
    """
    found = call_or_start("conversations", provider=provider.lower())
    if as_json:
        click.echo(
            json.dumps({"conversations": [past | {"updated_at": instant(past["updated_at"])} for past in found]})
        )
        return
    width = max([7, *(len(past["provider"]) for past in found)])
    for past in found:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(past["updated_at"]))
        title = " ".join(past["title"].split())[:80]
        click.echo(printable(f"{when}  {past['provider']:{width}} {past['id']}  {title}"))
    if not found:
        click.echo("This folder has no past conversations.")


@click.command()
@agent_name
@click.argument("new_name")
def fork(name: str, new_name: str) -> None:
    """Start a read-only agent on a copy of another's conversation.

    \b
    Example:
      loopdeck fork login second-look
    """
    report_start(call(here(), "fork", name=name, new_name=new_name))


@click.command()
@agent_name
def interrupt(name: str) -> None:
    """Stop an agent's running turn. Exits 1 if it is in none.

    \b
    Example:
      loopdeck interrupt login
    """
    call(here(), "command", name=name, command="interrupt")


@click.command()
@agent_name
def compact(name: str) -> None:
    """Have an idle agent summarise its conversation, to free context.

    \b
    Example:
      loopdeck compact login
    """
    call(here(), "command", name=name, command="compact")


@click.command()
@agent_name
@click.argument("level", type=AUTONOMY)
def autonomy(name: str, level: str) -> None:
    """Change what a running agent may do without asking.

    \b
    Example:
      loopdeck autonomy login edit
    """
    call(here(), "autonomy", name=name, level=level)
