"""The `loopdeck` command. Each subcommand is imported only when it is used, so that `status` starts at once."""

from __future__ import annotations

import importlib
import io
import os
import sys
from typing import Any

import click

from loopdeck import __version__
from loopdeck.cli.catalogue import COMMANDS, EVERYDAY, GROUPS
from loopdeck.cli.standin import offer_standin
from loopdeck.model.errors import Refusal
from loopdeck.model.text import printable


class CommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, line = COMMANDS[cmd_name]
        command: click.Command = getattr(importlib.import_module(f"loopdeck.cli.{module}"), cmd_name.replace("-", "_"))
        command.short_help = line
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        rest = {title: [name for name in group if name not in EVERYDAY] for title, group in GROUPS.items()}
        for title, names in {"Every day": list(EVERYDAY), **rest}.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), COMMANDS[name][1]) for name in names])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            raise click.ClickException(printable(str(refusal))) from refusal


@click.group(cls=CommandGroup, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--foreground", is_flag=True, help="Run without the keeper: closing the deck ends its agents.")
@click.version_option(__version__, prog_name="loopdeck")
@click.pass_context
def loopdeck(ctx: click.Context, foreground: bool) -> None:
    """Run many coding agents from one terminal.

    With no command, opens the deck of this repository, or attaches to it if it runs already.

    \b
    Examples:
      loopdeck demo
      loopdeck new login --prompt "Fix the login redirect"
      loopdeck prepare --gate 'make test' && loopdeck run
      loopdeck new --help
    """
    offer_standin()
    if ctx.invoked_subcommand is None:
        from loopdeck.cli.lifecycle import open_deck

        open_deck(foreground=foreground)
    elif foreground:
        raise click.UsageError("--foreground opens the deck, so it takes no command. Give that in another terminal.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Titles and paths may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    try:
        loopdeck(prog_name="loopdeck")
    except OSError as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        if os.environ.get("LOOPDECK_DEBUG"):
            raise
        sys.exit(f"Error: loopdeck has a bug here ({error!r}). With LOOPDECK_DEBUG=1 it shows where.")
