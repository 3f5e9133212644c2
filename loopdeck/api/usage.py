"""The control socket's part in limits and usage."""

from __future__ import annotations

import time
from dataclasses import asdict
from typing import Any

from loopdeck.deck.deck import Deck
from loopdeck.model.figures import window_json
from loopdeck.model.limits import current


def limits(deck: Deck) -> list[dict[str, Any]]:
    """The `limits` of `status --json`. An expired reading is left out, like one that was never taken."""
    return [window_json(window) for window in current(deck.usage.windows(), time.time())]


async def catch_up(deck: Deck) -> list[dict[str, Any]]:
    """Bring the ledger up to date for a command that reads it, and give the windows."""
    await deck.usage.catch_up()
    return [asdict(window) for window in deck.usage.windows()]
