"""`loopdeck doctor`."""

from __future__ import annotations

import json
import os
from dataclasses import asdict

import click

from loopdeck.agents import health
from loopdeck.cli.client import here
from loopdeck.model.text import printable
from loopdeck.providers import registry
from loopdeck.store import settings


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def doctor(as_json: bool) -> None:
    """Show each provider's state and version, and what it needs.

    \b
    Example:
      loopdeck doctor --json
    """
    chosen = settings.load(here()).settings
    health.check_names(chosen)
    if chosen.provider:
        registry.get(chosen.provider)  # A default that names no provider would show only at the first start.
    found = health.check_all(chosen, os.environ)
    if as_json:
        click.echo(json.dumps({"providers": [{"name": name, **asdict(each)} for name, each in found.items()]}))
        return
    for name, each in found.items():
        click.echo(printable(f"{name:8}{each.state.words:15}{each.version:10}{each.fix}".rstrip()))
