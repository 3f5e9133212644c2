"""The commands that reach every deck: `hub`, its far end `relay`, and what `status` and `answer` need of them."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from loopdeck import processes
from loopdeck.cli.loading import loading
from loopdeck.hub.machine import Machine
from loopdeck.model.errors import Refusal
from loopdeck.model.request import require_utf8
from loopdeck.store.paths import make_private, state_home

if TYPE_CHECKING:
    from loopdeck.store.settings import Settings

# Most imports are late: `relay` needs neither the settings nor the interface, and `status --all` no interface.


@click.command()
def hub() -> None:
    """Show every deck of yours as one, here and on the hosts in `[hub] hosts`, and answer their cards."""
    settings = _owner_settings()
    if not (os.isatty(0) and os.isatty(1)):
        raise Refusal("The hub needs a terminal. Without one, use `loopdeck status --all` and `answer --deck`.")
    with loading():
        from loopdeck.hub.drafts import HubDrafts
        from loopdeck.ui.hub.app import HubOptions, show_hub

    make_private(state_home())
    drafts, log = HubDrafts(state_home() / "hub-drafts.json"), state_home() / "hub.log"
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s", handlers=[logging.FileHandler(log, delay=True)])
    options = HubOptions(drafts, log, settings.theme, settings.keys, settings.notify.bell, settings.notify.desktop)
    asyncio.run(show_hub(_machines(settings), options))


@click.command()
def relay() -> None:
    """Serve this machine's decks on stdio. A hub on another machine runs this through ssh."""
    from loopdeck.hub.relay import serve_stdio

    if os.isatty(0):
        raise Refusal("`relay` is for a hub on another machine to run. `loopdeck hub` shows your decks.")
    asyncio.run(serve_stdio())


def survey_decks(
    found: Callable[[dict[str, Any]], object], is_sound: Callable[[dict[str, Any]], bool]
) -> list[dict[str, Any]]:
    """Every deck, in the order of the hosts. `found` gets each as soon as its machine has replied."""
    from loopdeck.hub.scripts import survey

    machines, entries = _machines(_owner_settings()), []

    async def gather() -> None:
        async for more in survey(machines, is_sound):
            for entry in more:
                entries.append(entry)
                found(entry)

    asyncio.run(gather())
    hosts = [machine.host for machine in machines]
    return sorted(entries, key=lambda entry: hosts.index(entry["host"] or ""))


def answer_in_deck(deck: str, **answer: Any) -> None:
    from loopdeck.hub.scripts import answer_in

    require_utf8(answer)
    asyncio.run(answer_in(_machines(_owner_settings()), deck, **answer))


def _owner_settings() -> Settings:
    """Agents are refused here, since a deck on another machine cannot tell who is behind an ssh."""
    from loopdeck.store.settings import load_own

    if processes.is_hosted(os.getpid(), state_home() / "decks"):
        raise Refusal(processes.OWNER_ONLY)
    return load_own()


def _machines(settings: Settings) -> list[Machine]:
    from loopdeck.hub.remote import machines

    return machines(settings.hub)
