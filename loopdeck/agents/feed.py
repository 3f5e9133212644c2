"""Follows the hook events and the transcript that an agent's CLI writes."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from loopdeck.background import Listeners
from loopdeck.model.chat import ChatEntry
from loopdeck.model.signals import (
    AskingLevel,
    Background,
    PromptTaken,
    Replied,
    RequestSettled,
    SessionKnown,
    Signal,
    ToolRequest,
)
from loopdeck.model.states import Autonomy
from loopdeck.model.usage import ContextUsage, Usage, UsageWindow
from loopdeck.providers.ports import EVENTS_FILE, Provider, ReadPosition, Session

log = logging.getLogger(__name__)

MAX_ENTRIES = 5000
# A separate pool, so that long gates in the default pool cannot delay a card.
_READERS = ThreadPoolExecutor(4, thread_name_prefix="feed")


class ConversationFeed:
    def __init__(self, provider: Provider, folder: Path, session: Session, title: Callable[[], str]) -> None:
        self.session = session
        self.entries: deque[ChatEntry] = deque(maxlen=MAX_ENTRIES)
        self.entry_count = 0
        """Counts the entries that have dropped out of `entries` too."""
        self.requests: dict[str, ToolRequest] = {}
        self.prompts: deque[str] = deque(maxlen=20)
        self.reply, self.reply_count = "", 0
        self.responses: set[str] = set()
        """The id of each response of the model. One response may hold several tool calls."""
        self.background = False
        self.asking_level: Autonomy | None = None
        self.windows: dict[tuple[str, str], UsageWindow] = {}
        self.context: ContextUsage | None = None
        self.heard: Listeners[[Signal]] = Listeners()
        self.read_at = 0.0
        self._provider, self._events, self._title = provider, folder / EVENTS_FILE, title
        self._offset = 0
        self._position: ReadPosition = {}
        self._lock = asyncio.Lock()

    async def refresh(self) -> None:
        provider, run = self._provider, asyncio.get_running_loop().run_in_executor
        async with self._lock:
            try:
                signals, self._offset = await run(_READERS, _new_events, provider, self._events, self._offset)
                self._take(signals)
                session = replace(self.session, title=self._title())
                found, self._position = await run(_READERS, provider.transcript.read, session, self._position)
                self._take(list(found))
            except Exception:
                log.exception("cannot read the conversation of %s", self._events.parent.name)
            self.read_at = time.monotonic()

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
                case Usage():
                    self.responses.add(signal.id)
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
            self.entries.clear()
        transcript = known.transcript or (self.session.transcript if same else "")
        self.session = replace(self.session, id=known.id, transcript=transcript)


def _new_events(provider: Provider, path: Path, offset: int) -> tuple[list[Signal], int]:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            data = file.read()
    except FileNotFoundError:
        return [], offset
    whole = data[: data.rfind(b"\n") + 1]
    signals: list[Signal] = []
    for line in filter(bytes.strip, whole.split(b"\n")):
        try:
            signals += provider.events.parse(json.loads(line))
        except (ValueError, TypeError, KeyError, AttributeError):
            log.warning("skipped an unreadable line of %s", path)
    return signals, offset + len(whole)
