"""When the main screen is redrawn: at once for a card, and otherwise no more often than is of use."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from textual.timer import Timer
from textual.widget import Widget

from loopdeck.deck.deck import Deck
from loopdeck.model.inbox import InboxItem

AGEING_S = 30.0
"""The screen is redrawn this often, because no event says that a minute has passed or a limit's reading is old."""
FEW_ROWS = 20
REST_S = 0.3


class RedrawPacer:
    def __init__(self, screen: Widget, deck: Deck, redraw: Callable[[], None]) -> None:
        self._screen, self._deck, self._redraw = screen, deck, redraw
        self._due = False
        self._items: Sequence[InboxItem] = []
        self._rests_until = 0.0
        self._rest: Timer | None = None

    def start(self) -> None:
        self._clock = self._screen.set_interval(1, self.request, pause=True)
        self._screen.set_interval(AGEING_S, self._redraw)

    def request(self) -> None:
        if not self._deck.host.attached:
            return
        # Long lists are repainted less often, to spare a busy loop the CPU. A change in the inbox shows at once.
        wait_s = self._rests_until - time.monotonic()
        if wait_s > 0 and self._deck.inbox() == self._items:
            self._rest = self._rest or self._screen.set_timer(wait_s, self._end_rest)
        elif not self._due:
            self._due = True
            self._screen.call_later(self._redraw_due)

    def drawn(self, items: Sequence[InboxItem], rows: int, ages_s: Sequence[float]) -> None:
        """Say what the screen now shows: these cards, this many rows, and times this long."""
        self._items = items
        self._rests_until = time.monotonic() + (REST_S if rows > FEW_ROWS else 0)
        # Times show seconds only in their first minute. After that, the redraw every `AGEING_S` is enough.
        (self._clock.resume if min(ages_s, default=60) < 60 else self._clock.pause)()

    def _redraw_due(self) -> None:
        self._due = False
        self._redraw()

    def _end_rest(self) -> None:
        self._rest = None
        self.request()
