"""Passes readings of the usage limits between machines that use the same accounts.

On one machine the decks share them by themselves, with or without a hub.
"""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from dataclasses import asdict

from loopdeck.background import Tasks
from loopdeck.hub.hub import Hub
from loopdeck.hub.machine import ask
from loopdeck.hub.seen import SeenDeck
from loopdeck.model.errors import Refusal
from loopdeck.model.limits import figures_of, key_of, newest
from loopdeck.model.usage import UsageWindow


async def share_limits(hub: Hub) -> None:
    """Until it is cancelled."""
    changed, tasks = asyncio.Event(), Tasks()
    told: dict[str, list[UsageWindow]] = {}
    stop_listening = hub.subscribe(changed.set)
    try:
        while True:
            changed.clear()
            decks = [deck for deck in hub.decks() if deck.live and deck.machine.same_accounts]
            # What a deck was told is remembered, because it ignores a reading that lies in its future.
            before, told = told, {deck.key: _news_for(deck, decks) for deck in decks}
            for deck in decks:
                if told[deck.key] and told[deck.key] != before.get(deck.key):
                    tasks.start(_tell(deck, told[deck.key]))
            await changed.wait()
    finally:
        stop_listening()
        await tasks.cancel()


def _news_for(deck: SeenDeck, decks: list[SeenDeck]) -> list[UsageWindow]:
    others = [each for each in decks if each.machine is not deck.machine and each.accounts == deck.accounts]
    known = {key_of(window): figures_of(window) for window in deck.has.limits.values()}
    latest = newest((window for each in (deck, *others) for window in each.has.limits.values()), time.time())
    return [window for window in latest if figures_of(window) != known.get(key_of(window))]


async def _tell(deck: SeenDeck, windows: list[UsageWindow]) -> None:
    with suppress(Refusal):  # A deck that has been lost is told again when it is back.
        await ask(deck.machine, deck.id, "usage.learn", windows=[asdict(window) for window in windows])
