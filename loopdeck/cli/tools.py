"""The owner's commands around the agents' tools."""

from __future__ import annotations

import json
import os
import shlex
from typing import Any

import click

from loopdeck.cli.agents import agent_name
from loopdeck.cli.client import call, here
from loopdeck.cli.printing import report_start
from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.errors import Refusal
from loopdeck.model.text import printable


@click.command()
@agent_name
@click.option("--provider", required=True, metavar="P", help="The receiver's provider.")
@click.option(
    "--expected",
    type=click.Choice(["review", "implement", "answer"], case_sensitive=False),
    default="review",
    show_default=True,
    help="What the receiver is to do.",
)
@click.option("--goal", default="", metavar="TEXT", help="Default: NAME's task or first prompt.")
@click.option("--notes", default="", metavar="TEXT", help="What else the receiver should know.")
@click.option("--file", "files", multiple=True, metavar="PATH", help="A file that matters, besides the changed ones.")
@click.option("--reply-to", default="", metavar="WHO", help="An agent, or owner. Default: NAME; owner for implement.")
def hand_off(name: str, **fields: Any) -> None:
    """Start a fresh agent on NAME's work, with a summary and the diff.

    To review or answer, it only reads. To implement, it takes over the worktree, and NAME can only read.

    \b
    Example:
      loopdeck hand-off login --provider codex --notes "Mind the redirect"
    """
    report_start(call(here(), "hand_off", name=name, **fields))


@click.command()
@click.argument("words", nargs=-1)
@click.option("--forget", metavar="KEY", help="Remove this note.")
def notes(words: tuple[str, ...], forget: str | None) -> None:
    """Read the notes that agents have kept for this repository, or those that have WORDS.

    \b
    Examples:
      loopdeck notes database
      loopdeck notes --forget test-database
    """
    if forget is not None:
        call(here(), "forget_note", key=forget)
        return
    found = call(here(), "notes", query=" ".join(words))
    click.echo("\n\n".join(f"{note['key']} ({note['author']})\n{note['text']}" for note in found) or "No notes.")


@click.command()
@click.argument("provider", required=False)
@click.option("-y", "--yes", is_flag=True, help="Approve the command without being asked.")
def register(provider: str | None, yes: bool) -> None:
    """Add the deck's tools to PROVIDER's own set-up, once you approve the command that does it.

    agy needs this. So does an agent that you run outside the deck, as in an IDE. With no PROVIDER, this prints the
    entry for any other MCP client.

    \b
    Example:
      loopdeck register agy
    """
    from loopdeck.agents import own_providers, registering

    settings = own_providers.load_settings(here())
    if provider is None:
        program, *args = registering.bridge_command("ide")
        names = ", ".join(registering.providers())
        click.echo(f"Name a provider ({names}), or give another MCP client this entry:", err=True)
        click.echo(json.dumps({"mcpServers": {"loopdeck": {"command": program, "args": args}}}, indent=2))
        return
    if AGENT_MARK in os.environ:
        raise Refusal("Only the owner changes a provider's set-up. Run this in a terminal of your own.")
    command = registering.command(settings, os.environ, provider.lower())
    click.echo(f"This changes the provider's own settings, for every repository:\n\n  {shlex.join(command)}\n")
    if not yes and not click.confirm("Run it?"):
        raise Refusal("Nothing was changed.")
    click.echo(printable(registering.run(command, os.environ)) or "Added.")
