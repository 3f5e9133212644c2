"""The attached terminal, as the keeper sees it. A slow one blocks nothing, and its backlog is bounded."""

from __future__ import annotations

from collections.abc import Callable

from loopdeck.terminal.keeper.link import Link
from loopdeck.terminal.keeper.modes import CANCEL

# Large enough for a whole frame of a very large window, or a slow link would never finish a repaint.
MAX_BACKLOG = 1 << 20


class Viewer:
    def __init__(self, link: Link, repaint: Callable[[], None]) -> None:
        self.link = link
        self._repaint = repaint
        self._stalled = False
        self._mid_stream = True
        link.on_drained = self._catch_up

    def show(self, data: bytes) -> None:
        if self._stalled:
            return
        if self._mid_stream:
            # Skip to the next escape, since the bytes before it may be the end of a sequence that this terminal missed.
            start = data.find(b"\x1b")
            if start < 0:
                return
            data, self._mid_stream = CANCEL + data[start:], False
        self.link.send(data)
        if self.link.channel.backlog > MAX_BACKLOG:
            self._stalled = self._mid_stream = True
            self.link.channel.drop_bytes()

    def _catch_up(self) -> None:
        if self._stalled:
            self._stalled = False
            self._repaint()
