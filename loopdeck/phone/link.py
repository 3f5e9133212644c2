"""One deck's link to the phone: sends what has waited for the owner, and carries out their replies."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from loopdeck.agents.inbox import Inbox
from loopdeck.background import Tasks, was_set
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.loop import LoopView
from loopdeck.model.morning import Morning
from loopdeck.model.reading import Choice
from loopdeck.model.text import line, printable
from loopdeck.phone import messages
from loopdeck.phone.buttons import PhoneButton, PhoneButtons, ReplyFault
from loopdeck.phone.ntfy import Ntfy, PhoneMessage, Priority
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings.phone import PhoneSettings

log = logging.getLogger(__name__)
GATHER_S = 0.5
"""A busy deck changes many times a second, and is looked at once in this time."""
FIRST_RETRY_S, LAST_RETRY_S = 1.0, 120.0
GOODBYE_S = 2.0
STALL = "stall"


class PhoneSource(Protocol):
    """What the link asks of its deck."""

    def read_settings(self) -> PhoneSettings:
        """From the file, so that nothing is sent or obeyed once the owner has taken the setting out."""

    def owner_seen_at(self) -> float:
        """When the owner last touched a hub, or a terminal that is still attached to the deck; else 0."""

    def running_loop(self) -> LoopView | None: ...
    def unsent_summary(self) -> Awaitable[Morning | None]: ...
    def note_summary_sent(self, loop: str) -> None: ...


@dataclass(slots=True)
class WaitingForOwner:
    """A card, or a stalled loop."""

    since: float
    sent: bool = False
    outcome: PhoneMessage | None = None
    """What became of a reply, until the phone has been told."""


class PhoneLink:
    def __init__(
        self,
        ntfy: Ntfy,
        settings: PhoneSettings,
        paths: DeckPaths,
        inbox: Inbox,
        deck: PhoneSource,
        notify: Callable[[str], None],
    ) -> None:
        self._ntfy, self._settings, self._inbox, self._deck, self._notify = ntfy, settings, inbox, deck, notify
        self._repository = printable(paths.root.name)
        # Decks on two machines can have the same id, and may share the topic.
        self._tag = hashlib.sha256(ascii((socket.gethostname(), paths.state)).encode()).hexdigest()[:12]
        self._buttons, self._tasks, self._changed = PhoneButtons(), Tasks(), asyncio.Event()
        self._waiting: dict[str, WaitingForOwner] = {}
        """By the id of an inbox item, or `STALL` and what the loop waits for."""
        self._answering = ""
        self._answered_at, self._started_at = 0.0, time.time()
        self._last_reply = ""

    def start(self) -> None:
        self._tasks.start(self._keep_up(self._send))
        if self._settings.answers:
            self._tasks.start(self._keep_up(self._listen))

    def note_change(self) -> None:
        self._changed.set()

    async def stop(self) -> None:
        """The buttons end with this link, so their messages are taken back if the server is quick enough."""
        await self._tasks.cancel()
        with suppress(Refusal, TimeoutError):
            async with asyncio.timeout(GOODBYE_S):
                for key, waiting in self._waiting.items():
                    if waiting.sent:
                        await self._ntfy.take_back(self._name(key))
        await self._ntfy.close()

    async def _keep_up(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` again whenever it fails or ends, and tell the owner once of a failure that lasts."""
        pause_s, told = FIRST_RETRY_S, False
        while True:
            began = time.monotonic()
            try:
                await work()
            except Refusal as refusal:
                log.warning("%s", refusal)
                if pause_s > FIRST_RETRY_S and not told:
                    told = True
                    self._notify(f"The phone is out of reach, and loopdeck keeps trying. {refusal}")
            if time.monotonic() - began > LAST_RETRY_S:
                pause_s, told = FIRST_RETRY_S, False
            await asyncio.sleep(pause_s)
            pause_s = min(pause_s * 2, LAST_RETRY_S)

    def _name(self, key: str) -> str:
        return f"{self._tag}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"

    def _title(self, words: str) -> str:
        return printable(line(f"{self._repository}: {words}", 100))

    def _is_wanted(self) -> bool:
        return self._deck.read_settings() == self._settings

    # Sending

    async def _send(self) -> None:
        while True:
            self._changed.clear()
            due_at = await self._catch_up()
            await was_set(self._changed, None if due_at is None else max(due_at - time.time(), 0))
            await asyncio.sleep(GATHER_S)

    async def _catch_up(self) -> float | None:
        """Bring the phone up to date, and return when the next message is due."""
        for key in self._open():
            self._waiting.setdefault(key, WaitingForOwner(time.time()))
        for key, waiting in list(self._waiting.items()):
            if key == self._answering:
                continue
            is_open = key in self._open()
            if not is_open:
                self._buttons.end(key)
            if waiting.outcome:
                await self._ntfy.publish(waiting.outcome, self._name(key))
                waiting.outcome = None
            elif not is_open and waiting.sent:
                await self._ntfy.take_back(self._name(key))
            elif is_open and not waiting.sent and self._due_at(waiting) <= time.time() and self._is_wanted():
                await self._send_one(key, waiting)
            if not is_open:
                del self._waiting[key]
        if (morning := await self._deck.unsent_summary()) and self._is_wanted():
            text = await asyncio.to_thread(messages.summary, morning)
            await self._ntfy.publish(PhoneMessage(self._title(f"{morning.name} has ended"), text, Priority.SILENT))
            self._deck.note_summary_sent(morning.name)
        return min((self._due_at(each) for each in self._waiting.values() if not each.sent), default=None)

    def _open(self) -> list[str]:
        loop = self._deck.running_loop()
        # A loop that waits for CI is at work.
        stalled = [f"{STALL} {loop.name} {loop.waiting_for}"] if loop and loop.waiting_for not in ("", "CI") else []
        return [*(item.id for item in self._inbox.items()), *stalled]

    def _due_at(self, waiting: WaitingForOwner) -> float:
        seen_at, after_s = self._deck.owner_seen_at(), self._settings.after_seconds
        # An owner who has just answered from the phone still holds it, and should not wait for the next card.
        if seen_at < self._answered_at and waiting.since < self._answered_at + after_s:
            return waiting.since
        return max(waiting.since, seen_at) + after_s

    async def _send_one(self, key: str, waiting: WaitingForOwner) -> None:
        loop = self._deck.running_loop()
        # Set first: a reply can arrive before the server has confirmed the message.
        waiting.sent = True
        try:
            if item := self._inbox.get(key):
                await self._send_card(item, Priority.SILENT if loop and loop.overnight else Priority.LOUD)
            elif loop:
                await self._ntfy.publish(self._stall(loop), self._name(key))
        except Refusal:
            waiting.sent = False
            raise

    async def _send_card(self, item: InboxItem, priority: Priority) -> None:
        shown = await asyncio.to_thread(messages.for_phone, item, answers=self._settings.answers)
        buttons = [(label, self._buttons.issue(item.id, option, time.time())) for label, option in shown.buttons]
        message = PhoneMessage(self._title(f"{item.card.agent or 'the deck'} needs you"), shown.text, priority)
        await self._ntfy.publish(message, self._name(item.id), buttons, self._tag)

    def _stall(self, loop: LoopView) -> PhoneMessage:
        until = time.strftime(", until %H:%M", time.localtime(loop.waiting_until)) if loop.waiting_until else ""
        text = f"It waits for {loop.waiting_for}{until}. {len(loop.landed)} landed so far."
        # A limit passes by itself, and is no reason to wake anyone.
        priority = Priority.LOUD if loop.waiting_for == "you" else Priority.SILENT
        return PhoneMessage(self._title(f"{loop.name} has stalled"), text, priority)

    # Replies

    async def _listen(self) -> None:
        since = self._last_reply or f"{int(time.time() - self._started_at) + 1}s"
        async for id, text in self._ntfy.replies(self._tag, since):
            self._last_reply = id
            button, fault = self._buttons.spend(text, time.time())
            if button and not fault and not self._inbox.get(button.item):
                fault = ReplyFault.STALE
            if fault:
                self._refuse(button, fault)
            elif button and self._is_wanted():
                await self._answer(button)
            else:
                log.warning("A reply from the phone did nothing: the phone's settings have changed.")
            self._changed.set()

    def _refuse(self, button: PhoneButton | None, fault: ReplyFault) -> None:
        log.warning("A reply from the phone did nothing: %s.%s", fault.value, f" Item {button.item}." if button else "")
        if button and fault is ReplyFault.EXPIRED and (waiting := self._waiting.get(button.item)):
            # The card goes out again with fresh buttons, or an owner who looks late could never answer it.
            waiting.sent = False

    async def _answer(self, button: PhoneButton) -> None:
        item = self._inbox.open_item(button.item)
        label, self._answering = item.card.options[button.option].label, item.id
        try:
            await self._inbox.answer(item.id, Choice((button.option,)))
        except Refusal as refusal:
            log.warning("A reply from the phone was refused: %s Item %s.", refusal, item.id)
            title, text, priority = "your answer was not taken", str(refusal), Priority.LOUD
        else:
            log.info("Item %s was answered from the phone: %s", item.id, label)
            title, text, priority = "answered", f"{label}\n{item.card.title}\n{item.card.text}", Priority.SILENT
            self._answered_at = time.time()
        finally:
            self._answering = ""
        self._waiting[item.id].outcome = PhoneMessage(self._title(title), messages.fitted(text), priority)
