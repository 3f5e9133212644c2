"""The control socket's method for a model as root."""

from __future__ import annotations

from typing import Any

from loopdeck.deck.deck import Deck


def describe(deck: Deck) -> dict[str, Any]:
    """What `status --json` says of the loop's root."""
    return {"root": deck.loop.root_agent or None, "checked": not deck.loop.unchecked}


async def launch(deck: Deck, file: str) -> dict[str, Any]:
    opened = await deck.loop.launch(file)
    return {"name": opened.name, "agent": deck.loop.root_agent, "notices": opened.notices}


METHODS = {"loop.launch": launch}
