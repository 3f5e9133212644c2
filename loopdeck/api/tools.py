"""The control socket's methods for hand-offs, notes and the stdio bridge."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from loopdeck.api.status import Json, agent_json
from loopdeck.deck.deck import Deck


async def hand_off(deck: Deck, name: str, **fields: Any) -> Json:
    receiver = await deck.tools.hand_off(name, **fields)
    return agent_json(deck.agents.view(receiver), str(deck.paths.root)) | {"warning": ""}


async def notes(deck: Deck, query: str) -> list[Json]:
    return [asdict(note) for note in deck.tools.notes.find(query)]


async def forget_note(deck: Deck, key: str) -> None:
    deck.tools.notes.forget(key)


async def admit_guest(deck: Deck, name: str) -> tuple[str, str]:
    return deck.tools.admit(name)


_ALL: tuple[Callable[..., Awaitable[Any]], ...] = (hand_off, notes, forget_note, admit_guest)
METHODS = {method.__name__: method for method in _ALL}
