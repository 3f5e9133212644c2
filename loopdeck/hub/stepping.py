"""Stepping into a deck: its own screen takes the terminal, until the owner detaches from it."""

from __future__ import annotations

import asyncio
import signal
import tempfile
from contextlib import suppress

from loopdeck.background import Tasks
from loopdeck.hub.hub import Hub
from loopdeck.hub.machine import Machine, ask
from loopdeck.hub.remote import SSH_FAILED, last_words
from loopdeck.hub.seen import SeenDeck
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen

SELECT_PATIENCE_S = 2


@frozen
class Destination:
    machine: Machine
    repo: str
    agent: str = ""
    """The one to select there."""


async def step_into(hub: Hub, place: Destination) -> str:
    """Returns what went wrong, if anything did."""
    if place.agent and (deck := _deck_at(hub, place)):
        with suppress(Refusal, TimeoutError):
            async with asyncio.timeout(SELECT_PATIENCE_S):
                await ask(deck.machine, deck.id, "hub.select", name=place.agent)
    command, tasks, loop = place.machine.opening(place.repo), Tasks(), asyncio.get_running_loop()
    tasks.start(_tell_what_waits(hub, place))
    # A Ctrl+C that gives up on a slow ssh reaches this process too, and must not end the hub.
    loop.add_signal_handler(signal.SIGINT, lambda: None)
    try:
        with tempfile.TemporaryFile() as errors:
            status = await (await asyncio.create_subprocess_exec(*command, stderr=errors)).wait()
            said = last_words(errors)
    except OSError as error:
        return f"Cannot run {command[0]}: {error.strerror}."
    except ValueError:
        return f"{place.repo!r} cannot be a folder."
    finally:
        loop.remove_signal_handler(signal.SIGINT)
        await tasks.cancel()
    if status <= 0:
        return ""
    if place.machine.host and status != SSH_FAILED:
        # In a terminal of ssh's, what the far side writes to stderr comes with the rest of its output.
        return f"The deck on {place.machine.host} has closed with an error. Leave the hub to read what it printed."
    return said or f"The deck has closed with status {status}."


def _deck_at(hub: Hub, place: Destination) -> SeenDeck | None:
    decks = (deck for deck in hub.decks() if deck.machine is place.machine and deck.repo == place.repo)
    return next((deck for deck in decks if deck.live), None)


async def _tell_what_waits(hub: Hub, place: Destination) -> None:
    """A deck finds its own machine's decks by itself. The cards on the others reach its top line from here."""
    changed, tasks, told = asyncio.Event(), Tasks(), None
    stop_listening = hub.subscribe(changed.set)
    try:
        while True:
            changed.clear()
            deck = _deck_at(hub, place)
            waiting = hub.waiting(without=place.machine) if deck else None
            if waiting != told:
                await tasks.cancel()
                told = waiting
                if deck:
                    tasks.start(_visit(deck, waiting))
            await changed.wait()
    finally:
        stop_listening()
        await tasks.cancel()


async def _visit(deck: SeenDeck, waiting: dict[str, int] | None) -> None:
    with suppress(Refusal):
        await ask(deck.machine, deck.id, "hub.visit", waiting=waiting)
