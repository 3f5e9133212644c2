"""The control socket's method for `prepare --scout`."""

from __future__ import annotations

from loopdeck.api.status import Json
from loopdeck.deck.deck import Deck


async def scout(deck: Deck, aim: str, provider: str, tasks: list[str]) -> list[Json]:
    return [row.model_dump() for row in await deck.prepare.triage(aim, provider, tasks)]


METHODS = {"scout": scout}
