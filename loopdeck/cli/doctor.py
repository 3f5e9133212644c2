"""`loopdeck doctor`."""

from __future__ import annotations

import json
import os
from dataclasses import asdict

import click

from loopdeck.agents import caveats, health, own_providers
from loopdeck.cli.client import here
from loopdeck.model.rehearsal import StepResult
from loopdeck.model.text import printable
from loopdeck.providers import registry
from loopdeck.repo import git_version
from loopdeck.sandbox.availability import TURNED_OFF, probe
from loopdeck.workflows.forge_check import check_repository

_WORDS = {StepResult.OK: "ready", StepResult.WARNING: "warning", StepResult.FAILED: "not ready"}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def doctor(as_json: bool) -> None:
    """Show each provider's state and version, whether loops get a sandbox, and what is missing.

    \b
    Example:
      loopdeck doctor --json
    """
    chosen = own_providers.load_settings(here())
    if chosen.provider:
        registry.get(chosen.provider)  # Refuses an unknown default now, and not at the first agent's start.
    found = health.check_all(chosen, os.environ)
    known = {name: caveats.find(chosen, os.environ, name, each, here().root) for name, each in found.items()}
    sandbox = TURNED_OFF if chosen.sandbox.off else probe(os.environ)
    git = git_version.find()
    forge = check_repository(here().root) if git.usable else []
    if as_json:
        providers = [{"name": name, **asdict(each), **asdict(known[name])} for name, each in found.items()]
        machine = {"sandbox": asdict(sandbox), "git": asdict(git)}
        click.echo(json.dumps({"providers": providers, **machine, "forge": list(map(asdict, forge))}))
        return
    width = max(map(len, ("sandbox", *found))) + 1
    for name, each in found.items():
        click.echo(printable(f"{name:{width}}{each.state.words:15}{each.version:10}{each.fix}".rstrip()))
        for warning in known[name].warnings():
            click.echo(printable(f"  warning: {warning}"))
    click.echo(printable(sandbox.warning or f"{'sandbox':{width}}{'ready':15}{sandbox.tool}"))
    if git.advice:
        click.echo(printable(f"{'git':{width}}{'warning' if git.usable else 'not ready':15}{git.advice}"))
    for step in forge:
        click.echo(printable(f"{step.name:{width}}{_WORDS[step.result]:15}{step.detail} {step.fix}".rstrip()))
