"""Follows the hook events and the transcript that an agent's CLI writes."""

from __future__ import annotations

import asyncio
import itertools
import logging
import math
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from loopdeck.background import Listeners
from loopdeck.model.chat import VIEW_CHARACTERS, ChatEntry, RecentEntries
from loopdeck.model.signals import (
    AskingLevel,
    Background,
    MoreToRead,
    PromptTaken,
    Replied,
    RequestSettled,
    SessionKnown,
    Signal,
    ToolRequest,
)
from loopdeck.model.states import Autonomy
from loopdeck.model.usage import ContextUsage, Usage, UsageWindow
from loopdeck.providers.common.portion import Portion
from loopdeck.providers.ports import EVENTS_FILE, Provider, ReadPosition, Session

log = logging.getLogger(__name__)

KEPT_CHARACTERS = 100_000
"""How much of a conversation's end stays in memory. More is read again from the transcript when somebody asks."""
LEFT_OUT = ChatEntry("notice", "Earlier entries are left out here. `loopdeck chat NAME` prints more.")
_RECENT_RESPONSES = 100
# A separate pool, so that long gates in the default pool cannot delay a card.
_READERS = ThreadPoolExecutor(4, thread_name_prefix="feed")


class ConversationFeed:
    def __init__(
        self,
        provider: Provider,
        folder: Path,
        session: Session,
        title: Callable[[], str],
        max_characters: float = KEPT_CHARACTERS,
    ) -> None:
        self.session = session
        self.entries = RecentEntries(max_characters)
        self.entry_count = 0
        """Counts the entries that have dropped out of `entries` too."""
        self.requests: dict[str, ToolRequest] = {}
        self.prompts: deque[str] = deque(maxlen=20)
        self.reply, self.reply_count = "", 0
        self.response_count = 0
        """One response of the model may hold several tool calls."""
        self.background = False
        self.asking_level: Autonomy | None = None
        self.windows: dict[tuple[str, str], UsageWindow] = {}
        self.context: ContextUsage | None = None
        self.heard: Listeners[[Signal]] = Listeners()
        self.read_at = 0.0
        self._provider, self._events, self._title = provider, folder / EVENTS_FILE, title
        self._offset = 0
        self._position: ReadPosition = {}
        self._max_characters = max_characters
        self._responses: deque[str] = deque(maxlen=_RECENT_RESPONSES)
        self._lock = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._lock:
            await self._read_to_the_end()

    async def conversation(self) -> list[ChatEntry]:
        """All of it, up to `MAX_ENTRIES`. A long one takes time and memory."""
        await self.refresh()
        return list(await self._read_again(math.inf) if self.entries.dropped else self.entries)

    async def entries_after(self, after: int) -> tuple[list[ChatEntry], int]:
        """For a view: the entries after the first `after`, or their end, and the count to pass next time."""
        await self.refresh()
        entries = self.entries
        if entries.dropped and self.entry_count - after > len(entries):
            entries = await self._read_again(VIEW_CHARACTERS)
        start = len(entries) - (self.entry_count - after)
        notice = [LEFT_OUT] if start < 0 and entries.dropped else []
        return [*notice, *itertools.islice(entries, max(start, 0), None)], self.entry_count

    async def _read_again(self, max_characters: float) -> RecentEntries:
        """More of the conversation than this feed keeps, up to the same last entry."""
        again = ConversationFeed(self._provider, self._events.parent, self.session, self._title, max_characters)
        await again.refresh()
        async with self._lock:
            # If the other feed finds nothing new after this one has read, then both have come equally far.
            count = None
            while count != again.entry_count:
                count = again.entry_count
                await self._read_to_the_end()
                await again.refresh()
        # The transcript may have been deleted.
        return max(again.entries, self.entries, key=len)

    async def _read_to_the_end(self) -> None:
        limits: list[Signal] = []
        try:
            for read in (self._read_events, self._read_transcript):
                while signals := await read():
                    self._take([signal for signal in signals if not isinstance(signal, UsageWindow)])
                    limits += (signal for signal in signals if isinstance(signal, UsageWindow))
                    if MoreToRead() not in signals:
                        break
        except Exception:
            log.exception("cannot read the conversation of %s", self._events.parent.name)
        finally:
            # These come last and together, so that nobody acts on an old reading on the way to the newest.
            self._take(limits)
        self.read_at = time.monotonic()

    async def _read_events(self) -> Sequence[Signal]:
        if _size(self._events) == self._offset:
            return ()
        signals, self._offset = await asyncio.get_running_loop().run_in_executor(
            _READERS, _new_events, self._provider, self._events, self._offset
        )
        return signals

    async def _read_transcript(self) -> Sequence[Signal]:
        signals, self._position = await asyncio.get_running_loop().run_in_executor(
            _READERS, self._provider.transcript.read, replace(self.session, title=self._title()), self._position
        )
        return signals

    def _take(self, signals: list[Signal]) -> None:
        for signal in signals:
            match signal:
                case SessionKnown():
                    self._join(signal)
                case ChatEntry():
                    self.entries.append(signal)
                    self.entry_count += 1
                    if signal.kind == "user" and not signal.subagent:
                        self.prompts.append(signal.text)
                case PromptTaken():
                    self.prompts.append(signal.text)
                case ToolRequest():
                    self.requests[signal.id] = signal
                case RequestSettled():
                    self.requests.pop(signal.id, None)
                case Replied(without_hooks=True) if self._offset:
                    continue
                case Replied():
                    self.reply, self.reply_count = signal.text, self.reply_count + 1
                case Usage() if signal.id not in self._responses:
                    self._responses.append(signal.id)
                    self.response_count += 1
                case Background():
                    self.background = signal.running
                case AskingLevel():
                    self.asking_level = signal.level
                case UsageWindow():
                    self.windows[signal.group, signal.kind] = signal
                case ContextUsage():
                    window = signal.window_tokens or (self.context and self.context.window_tokens)
                    self.context = ContextUsage(signal.used_tokens, window or None)
            self.heard(signal)

    def _join(self, known: SessionKnown) -> None:
        same = self.session.id in ("", known.id)
        if not same:
            # The owner cleared the conversation, or switched to another, inside the pane.
            self._position, self.context, self.background = {}, None, False
            self.entries = RecentEntries(self._max_characters)
        transcript = known.transcript or (self.session.transcript if same else "")
        self.session = replace(self.session, id=known.id, transcript=transcript)


def _size(path: Path) -> int:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return 0


def _new_events(provider: Provider, path: Path, offset: int) -> tuple[list[Signal], int]:
    portion = Portion()
    new = portion.tail(path, offset)
    signals: list[Signal] = []
    for record in new.records:
        try:
            signals += provider.events.parse(record)
        except (ValueError, TypeError, KeyError, AttributeError):
            log.warning("skipped an unreadable line of %s", path)
    return [*signals, *portion.ending()], new.offset
