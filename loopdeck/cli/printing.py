"""What several commands print about an agent."""

from __future__ import annotations

from typing import Any

import click

from loopdeck.cli.client import here


def report_unsent(messages: dict[str, list[str]]) -> None:
    for name, texts in messages.items():
        for text in texts:
            click.echo(f"Not sent to {name}: {text}", err=True)


def report_start(agent: dict[str, Any]) -> None:
    if agent["warning"]:
        click.echo(agent["warning"], err=True)
    click.echo(f"Started {agent['name']} ({agent['provider']}) in {agent['worktree'] or here().root}")
