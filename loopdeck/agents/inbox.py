"""The inbox: holds the cards that wait for the owner, and passes each answer to whoever posted the card."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from loopdeck.background import Listeners
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.text import printable
from loopdeck.store.database import Database, StorageError
from loopdeck.store.documents import Document

log = logging.getLogger(__name__)
NOTE = "note"
"""The key prefix of cards that only inform and need no decision."""
Handler = Callable[[InboxItem, Choice], Awaitable[None]]
CARD = Document("card", Card)
UNREADABLE = "store:unreadable"
"""The key of the one card that lists the rows which could not be read."""
UNREADABLE_SHOWN = 20


class Inbox:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._items: dict[str, InboxItem] = {}
        self._handlers: dict[str, Handler] = {"store": take_note, NOTE: take_note}
        self._answering: set[str] = set()
        self._changed: Listeners[[]] = Listeners()
        self.subscribe = self._changed.add
        db.on_unreadable = self._tell_unreadable
        # Load the card that lists unreadable rows first, so that a damaged card is added to its list.
        sql = "SELECT id, key, card, CAST(at AS REAL) FROM inbox ORDER BY key != ?, id"
        for id, key, text, at in db.execute(sql, UNREADABLE):
            if card := CARD.read(db, key, text):
                self._items[key] = InboxItem(str(id), key, card, at)
        self._items = {item.key: item for item in sorted(self._items.values(), key=lambda item: item.at)}

    def _tell_unreadable(self, text: str) -> None:
        old = self.find(UNREADABLE)
        lines = list(dict.fromkeys([*(old.card.text.splitlines() if old else ()), text]))[-UNREADABLE_SHOWN:]
        note = (
            "Everything else goes on. Nothing was deleted: worktrees, branches and running agents are as they were, "
            f"and each such row is kept in the table `unreadable` of {self._db.path}."
        )
        title, options = "Some stored data cannot be read, and is left out", (Option("Understood", Role.YES),)
        self.post(UNREADABLE, Card("escalation", "", title, "\n".join(lines), options, note=note))

    def items(self) -> list[InboxItem]:
        return list(self._items.values())

    def get(self, id: str) -> InboxItem | None:
        return next((item for item in self._items.values() if item.id == id), None)

    def find(self, key: str) -> InboxItem | None:
        return self._items.get(key)

    def handle(self, source: str, handler: Handler) -> None:
        self._handlers[source] = handler

    def post(self, key: str, card: Card) -> InboxItem:
        """Posting the same card again changes nothing.

        A changed card keeps its place in the inbox and gets a new id.
        """
        card, old = _shown(card), self._items.get(key)
        if old and old.card == card:
            return old
        at = old.at if old else time.time()
        try:
            sql = "INSERT OR REPLACE INTO inbox (key, card, at) VALUES (?, ?, ?)"
            self._db.execute(sql, key, CARD.dump(card), at)
            id = str(self._db.execute("SELECT last_insert_rowid()")[0][0])
        except StorageError as error:
            # Keep the card in memory: the inbox is where the owner learns that the disk is full.
            log.warning("%s", error)
            id = f"t{time.time_ns()}"
        item = self._items[key] = InboxItem(id, key, card, at)
        self._changed()
        return item

    def withdraw(self, key: str) -> None:
        if self._items.pop(key, None):
            try:
                self._db.execute("DELETE FROM inbox WHERE key = ?", key)
            except StorageError as error:
                log.warning("%s", error)
            self._changed()

    def open_item(self, id: str) -> InboxItem:
        item = self.get(id)
        if item is None:
            raise Refusal(
                f"Inbox item {id} is stale: it was answered, or it has changed. Nothing was sent. "
                "`loopdeck status` lists what waits now."
            )
        return item

    async def answer(self, id: str, choice: Choice) -> None:
        item = self.open_item(id)
        _check(item.card, choice)
        handler = self._handlers.get(item.key.partition(":")[0])
        if handler is None or id in self._answering:
            raise Refusal(f"Inbox item {id} " + ("is being answered." if handler else "takes no answer yet."))
        self._answering.add(id)
        try:
            await handler(item, choice)
        finally:
            self._answering.discard(id)
        if self.get(id):
            self.withdraw(item.key)


async def take_note(item: InboxItem, choice: Choice) -> None:
    """The answer handler for a card that only informs."""


def choose(card: Card, option: str | None, text: str = "") -> Choice:
    """Read an answer as the owner gives it: `yes`, `no`, numbers from 1, or words alone."""
    word = (option or "").strip().lower()
    roles = [each.role for each in card.options]
    wanted = {"yes": Role.YES, "y": Role.YES, "no": Role.NO, "n": Role.NO, "": Role.TEXT}.get(word)
    numbers = word.replace(",", " ").split()
    if wanted in roles and (word or text):
        return Choice((roles.index(wanted),), text)
    if wanted is Role.NO and text and Role.TEXT in roles:
        return Choice((roles.index(Role.TEXT),), text)
    if numbers and all(number.isdecimal() and len(number) < 9 for number in numbers):
        return Choice(tuple(dict.fromkeys(int(number) - 1 for number in numbers)), text)
    raise Refusal((f'"{option}" is not an answer to this item. ' if word else "Name an option. ") + _offer(card))


def _offer(card: Card) -> str:
    listed = "; ".join(f"{number} {option.label}" for number, option in enumerate(card.options, 1))
    return f"The options are: {listed}." if listed else f"It cannot be answered from the inbox. {card.note}"


def _check(card: Card, choice: Choice) -> None:
    if not choice.options or not all(0 <= index < len(card.options) for index in choice.options):
        raise Refusal(f"There is no such option. {_offer(card)}")
    if len(choice.options) > 1 and not card.multiple:
        raise Refusal(f"Choose one option only. {_offer(card)}")
    for option in (card.options[index] for index in choice.options):
        if option.role is Role.TEXT and not choice.text.strip():
            raise Refusal(f'"{option.label}" needs your words: give them with --text.')


def _shown(card: Card) -> Card:
    options = tuple(replace(each, label=printable(each.label), detail=printable(each.detail)) for each in card.options)
    title, text, diff, note = map(printable, (card.title, card.text, card.diff, card.note))
    return replace(card, options=options, title=title, text=text, diff=diff, note=note)
