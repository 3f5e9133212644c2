"""The attached terminal, seen from the keeper. However slowly it reads, it holds nobody up and costs bounded memory."""

from __future__ import annotations

from collections.abc import Callable

from loopdeck.terminal.keeper.link import Link
from loopdeck.terminal.keeper.modes import CANCEL

# Room for a whole frame of a very large window, or a slow link would never finish a repaint.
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
            # What comes before the next escape may be the tail of a sequence whose head it has not seen.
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
