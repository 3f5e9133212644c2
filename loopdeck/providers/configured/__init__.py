"""Any other CLI, as the settings describe it."""

from __future__ import annotations

import shutil
from dataclasses import replace
from functools import partial

from loopdeck.model.provider import Health, Readiness
from loopdeck.providers.configured import pane, turns
from loopdeck.providers.configured.definition import CliDefinition
from loopdeck.providers.ports import Install, Provider


def configured_provider(cli: CliDefinition) -> Provider:
    """Raises `Refusal` if one of its commands cannot be used."""
    cli.check()
    provider = Provider(
        name=cli.name,
        label=cli.name,
        program=cli.command[0],
        detect=partial(_detect, cli),
        launch=partial(pane.launch, cli),
        screen=pane.screen_port(cli),
        login=cli.login,
        levels=frozenset(cli.autonomy),
        cannot_work_alone=partial(turns.cannot_work_alone, cli),
    )
    return replace(provider, by_turns=turns.provider(cli, provider)) if cli.turn.command else provider


def _detect(cli: CliDefinition, install: Install) -> Health:
    """Runs nothing, since an unknown CLI might take `--version` for a prompt."""
    for command in filter(None, (cli.command, cli.turn.command, cli.turn.read_only)):
        if not shutil.which(program := cli.program_of(command, install), path=install.env.get("PATH")):
            fix = f"There is no `{program}` to run. Install it, or correct `providers.{cli.name}` in the settings."
            return Health(Readiness.MISSING, fix=fix)
    return Health(Readiness.READY)
