"""The control socket's methods for agents and the inbox."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from loopdeck.api.status import Json, agent_json
from loopdeck.deck.agents import Started
from loopdeck.deck.deck import Deck
from loopdeck.model.states import Autonomy, State


def _started(deck: Deck, started: Started) -> Json:
    return agent_json(started.view, str(deck.paths.root)) | {"warning": started.warning}


async def new(deck: Deck, name: str, autonomy: str | None, **options: Any) -> Json:
    return _started(deck, await deck.agents.new(name, autonomy=Autonomy(autonomy) if autonomy else None, **options))


async def shell(deck: Deck, name: str, command: list[str], worktree: bool) -> Json:
    return _started(deck, await deck.agents.shell(name, tuple(command), worktree=worktree))


async def revive(deck: Deck, name: str) -> Json:
    return _started(deck, await deck.agents.resume(name))


async def fork(deck: Deck, name: str, new_name: str) -> Json:
    return _started(deck, await deck.agents.fork(name, new_name))


async def send(deck: Deck, name: str, text: str) -> None:
    deck.agents.send(name, text)


async def answer(deck: Deck, id: str, option: str | None, text: str) -> None:
    await deck.answer(id, option, text)


async def capture(deck: Deck, name: str) -> str:
    return deck.agents.capture(name)


async def wait(deck: Deck, name: str, states: list[str], timeout_s: float | None) -> str:
    return await deck.agents.wait(name, tuple(map(State, states)), timeout_s)


async def close(deck: Deck, name: str, remove_worktree: bool) -> dict[str, list[str]]:
    dropped = deck.agents.unsent(name)
    await deck.agents.close(name, remove_worktree=remove_worktree)
    return dropped


async def unsent(deck: Deck) -> dict[str, list[str]]:
    return deck.agents.unsent()


async def command(deck: Deck, name: str, command: str) -> None:
    await deck.agents.command(name, command)


async def autonomy(deck: Deck, name: str, level: str) -> None:
    await deck.agents.set_autonomy(name, Autonomy(level))


async def chat(deck: Deck, name: str) -> list[Json]:
    return [asdict(entry) for entry in (await deck.agents.chat(name))[0]]


async def conversations(deck: Deck, provider: str) -> list[Json]:
    return [asdict(past) for past in await deck.agents.conversations(provider)]


_ALL: tuple[Callable[..., Awaitable[Any]], ...] = (
    *(new, shell, revive, fork, send, answer, capture, wait, close, unsent),
    *(command, autonomy, chat, conversations),
)
METHODS = {method.__name__: method for method in _ALL}
