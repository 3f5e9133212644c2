"""One look at every deck, or one answer to any, for `status --all` and `answer --deck`."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any

from loopdeck.hub.machine import GARBLED, ITSELF, ListedDeck, Machine, NotRunning, ask, listed, on_host, send_answer
from loopdeck.model.errors import Refusal
from loopdeck.store.paths import find_root

PATIENCE_S = 20
NO_REPLY = f"It did not reply within {PATIENCE_S} s."
Entry = dict[str, Any]
"""A deck, or a machine that cannot be reached, as `status --all --json` prints it."""


async def survey(machines: Sequence[Machine], is_sound: Callable[[Entry], bool]) -> AsyncIterator[list[Entry]]:
    """Each machine's entries, as soon as they are there. A deck whose entry is not sound counts as unreachable."""
    for entries in asyncio.as_completed([_machine_entries(machine, is_sound) for machine in machines]):
        yield await entries


async def _machine_entries(machine: Machine, is_sound: Callable[[Entry], bool]) -> list[Entry]:
    try:
        async with machine.connected():
            decks = sorted(await _decks(machine), key=lambda deck: (deck.name.lower(), deck.id))
            return list(filter(None, await asyncio.gather(*(_deck_entry(machine, deck, is_sound) for deck in decks))))
    except Refusal as refusal:
        return [_entry(machine, None, str(refusal))]


async def _decks(machine: Machine) -> list[ListedDeck]:
    return [deck for deck in listed(await _ask(machine, ITSELF, "decks")) if deck.may_run]


async def _ask(machine: Machine, deck: str, method: str) -> Any:
    try:
        return await asyncio.wait_for(ask(machine, deck, method), PATIENCE_S)
    except TimeoutError as error:
        raise Refusal(NO_REPLY) from error


async def _deck_entry(machine: Machine, deck: ListedDeck, is_sound: Callable[[Entry], bool]) -> Entry | None:
    try:
        status = await _ask(machine, deck.id, "status")
        parts = {part: status[part] for part in ("agents", "inbox", "loop", "limits")}
        entry = _entry(machine, deck, "") | parts | {"repo": status["deck"]["root"]}
        return entry if is_sound(entry) else _entry(machine, deck, GARBLED)
    except NotRunning:
        return None
    except Refusal as refusal:
        return _entry(machine, deck, str(refusal))
    except (KeyError, TypeError):
        return _entry(machine, deck, GARBLED)


def _entry(machine: Machine, deck: ListedDeck | None, problem: str) -> Entry:
    return {
        "deck": on_host(machine, deck.id) if deck else None,
        "host": machine.host or None,
        "repo": (deck.repo or None) if deck else None,
        "reachable": not problem,
        "problem": problem or None,
        "agents": [],
        "inbox": [],
        "loop": None,
        "limits": [],
    }


async def answer_in(machines: Sequence[Machine], name: str, **answer: Any) -> None:
    """`name` is a deck's id, or its repository's name or path, after `HOST:` if it is not on this machine."""
    by_host = {machine.host: machine for machine in machines}
    host, colon, rest = name.partition(":")
    machine, name = (by_host[host], rest) if colon and host in by_host else (by_host[""], name)
    try:
        async with machine.connected():
            deck = await _find(machine, name)
            await send_answer(machine, deck.id, "answer", **answer)
    except Refusal as refusal:
        raise Refusal(f"{machine.host}: {refusal}" if machine.host else str(refusal)) from refusal


async def _find(machine: Machine, name: str) -> ListedDeck:
    is_path_here = not machine.host and (name.startswith(".") or "/" in name) and os.path.isdir(name)
    wanted = str(find_root(Path(name))) if is_path_here else name.rstrip("/")
    decks = await _decks(machine)
    found = [deck for deck in decks if wanted and wanted in (deck.id, deck.name, deck.repo)]
    if len(found) == 1:
        return found[0]
    if found:
        ids = ", ".join(f"{on_host(machine, deck.id)} ({deck.repo})" for deck in found)
        raise Refusal(f'"{name}" names several decks, so nothing was sent. Give one of: {ids}.')
    raise Refusal(
        f'No deck "{name}" is running, so nothing was sent. `loopdeck status --all` lists those that are, '
        "here and on `[hub] hosts`."
    )
