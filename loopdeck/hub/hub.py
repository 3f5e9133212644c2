"""Follows the decks of several machines, and passes the owner's answers to them."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import asdict

from loopdeck.background import Listeners, Tasks, was_set
from loopdeck.hub.machine import ITSELF, ListedDeck, Machine, NeedsFixing, NotRunning, ask, listed, on_host, send_answer
from loopdeck.hub.seen import SeenDeck
from loopdeck.model.changes import Topic
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.reading import Choice

SHOWN = (Topic.AGENT, Topic.INBOX, Topic.LOOP, Topic.LIMIT)
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 30.0
SILENT_S = 5


class FollowedMachine:
    """One machine and its running decks. Each has its own task, so one that hangs delays no other."""

    def __init__(self, machine: Machine, topics: Sequence[Topic], changed: Listeners[[]]) -> None:
        self.machine, self._topics, self._changed = machine, topics, changed
        self.listed: list[ListedDeck] = []
        self.decks: dict[str, SeenDeck] = {}
        self.connected = False
        self.problem = ""
        """Why it is not connected; empty during the first try."""
        self.retries_itself = True
        self._retry = asyncio.Event()
        self._following: dict[str, asyncio.Event] = {}
        """For each deck that has a task, what makes that task try again at once."""

    def retry(self) -> None:
        if not self.connected:
            self.problem = ""
            self._retry.set()
            self._changed()

    async def follow(self) -> None:
        pause_s = FIRST_PAUSE_S
        while True:
            began = time.monotonic()
            try:
                await self._follow_one_link()
            except Refusal as refusal:
                self.problem, self.retries_itself = str(refusal), not isinstance(refusal, NeedsFixing)
            held = self.connected and time.monotonic() - began > LONGEST_PAUSE_S
            pause_s = FIRST_PAUSE_S if held else min(pause_s * 2, LONGEST_PAUSE_S)
            self.connected = False
            for deck in self.decks.values():
                deck.lose(self.problem)
            self._changed()
            self._retry.clear()
            await was_set(self._retry, pause_s if self.retries_itself else None)

    async def _follow_one_link(self) -> None:
        tasks = Tasks()
        async with self.machine.connected(), aclosing(self.machine.replies(ITSELF, "decks", {})) as lists:
            try:
                async for reply in lists:
                    self.listed, self.connected, self.problem = listed(reply), True, ""
                    self._follow_listed(tasks)
            finally:
                await tasks.cancel()
                self._following.clear()

    def _follow_listed(self, tasks: Tasks) -> None:
        for each in self.listed:
            if each.may_run and each.id not in self.decks:
                self.decks[each.id] = SeenDeck(self.machine, each.id, each.repo)
        for id, deck in self.decks.items():
            if id in self._following:
                self._following[id].set()
            else:
                self._following[id] = asyncio.Event()
                tasks.start(self._follow_deck(deck, self._following[id]))
                tasks.start(self._show_if_silent(deck))
        self._changed()

    async def _show_if_silent(self, deck: SeenDeck) -> None:
        await asyncio.sleep(SILENT_S)
        if not (deck.live or deck.problem):
            deck.lose("The deck does not reply.")
            self._changed()

    async def _follow_deck(self, deck: SeenDeck, started: asyncio.Event) -> None:
        pause_s = FIRST_PAUSE_S
        while True:
            started.clear()
            try:
                async with aclosing(self.machine.replies(deck.id, "events", {"topics": self._topics})) as changes:
                    async for change in changes:
                        deck.take(change)
                        if deck.live:
                            pause_s = FIRST_PAUSE_S
                            self._changed()
                deck.lose("The deck is restarting or stopping.")
            except NotRunning:
                if not started.is_set():
                    break
            except Refusal as refusal:
                deck.lose(str(refusal))
                # A deck of 0.1.0 has neither a stream nor a record of its repository, but can be stepped into.
                with suppress(Refusal, KeyError, TypeError):
                    deck.repo = deck.repo or str((await ask(self.machine, deck.id, "status"))["deck"]["root"])
            self._changed()
            await was_set(started, pause_s)
            pause_s = min(pause_s * 2, LONGEST_PAUSE_S)
        del self.decks[deck.id], self._following[deck.id]
        self._changed()


class Hub:
    def __init__(self, machines: Sequence[Machine], topics: Sequence[Topic] = SHOWN) -> None:
        changed: Listeners[[]] = Listeners()
        self.subscribe = changed.add
        """Calls back whenever anything that the hub shows may have changed."""
        self.machines = [FollowedMachine(machine, topics, changed) for machine in machines]
        self.sending = 0
        """How many answers are on their way."""

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        tasks = Tasks()
        for machine in self.machines:
            tasks.start(machine.follow())
        try:
            yield
        finally:
            await tasks.cancel()

    def decks(self) -> list[SeenDeck]:
        """By machine, and then by name. One that has not been heard from yet is left out."""
        return [
            deck
            for machine in self.machines
            for deck in sorted(machine.decks.values(), key=lambda deck: (deck.name.lower(), deck.id))
            if deck.live or deck.problem
        ]

    def cards(self) -> list[tuple[SeenDeck, InboxItem]]:
        """Oldest first, but those that cannot be answered now come last."""
        cards = [(deck, item) for deck in self.decks() for item in deck.has.items.values()]
        return sorted(cards, key=lambda card: (not card[0].live, card[1].at))

    def inbox(self) -> list[InboxItem]:
        return [item for _, item in self.cards()]

    def waiting(self, without: Machine | None = None) -> dict[str, int]:
        """How many cards wait, by the name of their deck."""
        return dict(Counter(deck.name for deck, _ in self.cards() if deck.live and deck.machine is not without))

    def recent(self) -> dict[str, tuple[Machine, str]]:
        """The repositories that have had a deck and have none now, each under its machine and path."""
        return {
            on_host(each.machine, deck.repo): (each.machine, deck.repo)
            for each in self.machines
            for deck in each.listed
            if each.connected and deck.repo and deck.id not in each.decks
        }

    async def tell_presence(self) -> None:
        """Tell the decks that the owner is here, so that they send nothing to the phone."""
        asked = (ask(deck.machine, deck.id, "phone.owner_at_hub") for deck in self.decks() if deck.live)
        await asyncio.gather(*asked, return_exceptions=True)

    async def choose(self, id: str, choice: Choice) -> None:
        """`id` is that of an item of `inbox`."""
        cards = ((deck, own_id, item) for deck in self.decks() for own_id, item in deck.has.items.items())
        deck, own_id = next(((deck, own_id) for deck, own_id, item in cards if item.id == id), (None, ""))
        if deck is None:
            raise Refusal("That card was answered, or it has changed. Nothing was sent.")
        if not deck.live:
            raise Refusal(f"{deck.name} cannot be reached, so nothing was sent. {deck.problem}")
        self.sending += 1
        try:
            await send_answer(deck.machine, deck.id, "choose", id=own_id, choice=asdict(choice))
        finally:
            self.sending -= 1
