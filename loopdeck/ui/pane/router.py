"""Who gets the owner's input: the pane that has the keyboard, or Textual."""

from __future__ import annotations

import asyncio
import re
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Protocol

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.message import Message

from loopdeck.background import Listeners
from loopdeck.terminal import keys
from loopdeck.terminal.input import Input
from loopdeck.ui.pane import colours, private

_PATIENCE_S = 5.0
_REMOVAL_CHECK_S = 0.02
_SHIFTED_KEY = re.compile(r":\d+")


class KeyboardHolder(Protocol):
    @property
    def is_current(self) -> bool: ...
    def receive(self, item: Input) -> None: ...
    def pressed_at(self, x: int, y: int) -> None: ...


class InputRouter:
    def __init__(self, app: App[Any], send: Callable[[Message], None]) -> None:
        self.holder: KeyboardHolder | None = None
        self.touched: Listeners[[]] = Listeners()
        """Called for whatever the owner types or points at, also in a pane, whose keys Textual never sees."""
        self._app = app
        self._send = send
        self._mouse = private.MouseParser()
        self._queue: deque[tuple[Input, float]] = deque()
        """Each item with the time at which it was read."""
        self._waiting: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        """Input has been read that Textual has not handled yet."""
        return bool(self._queue or self._waiting)

    def route(self, items: Iterable[Input] = ()) -> None:
        now = time.monotonic()
        self._queue.extend((item, now) for item in items)
        while self._queue and not self._waiting:
            if self._deliver(*self._queue.popleft()):
                self._waiting = asyncio.create_task(self._wait_for_textual())

    def close(self) -> None:
        self._queue.clear()
        if self._waiting:
            self._waiting.cancel()

    def _deliver(self, item: Input, read_at: float) -> bool:
        """True if this may move the keyboard, so that what follows has to wait."""
        holder = self.holder if self.holder and self.holder.is_current else None
        if item.kind not in ("report", "focus"):
            self.touched()
        if item.kind == "report":
            colours.learn(item.data)
        elif item.kind == "mouse":
            return self._deliver_mouse(item.data, holder)
        elif item.kind == "focus":
            self._send(events.AppFocus() if item.data.endswith(b"I") else events.AppBlur())
            if holder:
                holder.receive(item)
        elif holder:
            holder.receive(item)
            return self.holder is not holder
        elif item.kind == "paste":
            self._send(events.Paste(item.data.decode(errors="replace")))
        else:
            self._deliver_key(item, read_at)
            return True
        return False

    def _deliver_mouse(self, report: bytes, holder: KeyboardHolder | None) -> bool:
        if event := self._mouse.parse(report.decode(errors="replace")):
            if holder and isinstance(event, events.MouseDown):
                holder.pressed_at(event.x, event.y)
            self._send(event)
        return isinstance(event, events.MouseDown | events.MouseUp)

    def _deliver_key(self, item: Input, read_at: float) -> None:
        if item.kind == "text":
            text = item.data.decode(errors="replace")
            if text[1:]:
                self._queue.appendleft((Input("text", text[1:].encode()), read_at))
            key = text[0]
        else:
            key = _SHIFTED_KEY.sub("", keys.canonical(item.data).decode(errors="replace"))
        # Textual spells out a sequence that it does not know, and any of its letters could be a binding.
        if key and len(parsed := private.parse_key(key)) == 1 and isinstance(parsed[0], events.Key):
            # Otherwise a stall between two keys of a word would look like a pause, and the second like an answer.
            parsed[0].time = read_at
            self._send(parsed[0])

    async def _wait_for_textual(self) -> None:
        """Follow the last event through Textual's queues, then go on.

        Textual handles Enter some turns of the loop after it arrives. Without this wait, the `y` typed right behind
        it for the pane would answer the inbox.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                await _catch_up(self._app)
                followed = None
                # The event may open a screen, and the next key belongs to the widget that gets the focus there.
                while followed != (path := self._path()):
                    for node in (followed := path):
                        await _catch_up(node)
        self._waiting = None
        self.route()

    def _path(self) -> list[DOMNode]:
        """The nodes that an event bubbles through."""
        app = self._app
        starts = (app.mouse_over, app.focused or app.screen) if app.screen_stack else ()
        return [node for start in starts if start is not None for node in start.ancestors_with_self]


async def _catch_up(node: DOMNode) -> None:
    reached = asyncio.get_running_loop().create_future()
    if node.call_later(reached.set_result, None):
        # A node that is being removed drops its callbacks.
        while node.is_attached and not reached.done():
            await asyncio.wait([reached], timeout=_REMOVAL_CHECK_S)
