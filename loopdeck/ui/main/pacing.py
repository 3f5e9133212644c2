"""When the main screen is redrawn: at once for a card, and otherwise no more often than is of use."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from textual.widget import Widget

from loopdeck.deck.deck import Deck
from loopdeck.model.inbox import InboxItem
from loopdeck.ui.timers import Reminder

AGEING_S = 30.0
"""The screen is redrawn this often, because no event says that a minute has passed or a limit's reading is old."""
FEW_ROWS = 20
REST_S = 1.0
AFTER_A_KEY_S = 2.0
"""For this long the owner is waiting to see what a key did, so the rests are short."""
SHORT_REST_S = 0.2


class RedrawPacer:
    def __init__(self, screen: Widget, deck: Deck, redraw: Callable[[], None]) -> None:
        self._screen, self._deck, self._redraw = screen, deck, redraw
        self._due = False
        self._items: Sequence[InboxItem] = []
        self._rests_until = 0.0
        self._rest = Reminder(screen, self.request)
        self._key_at = -AFTER_A_KEY_S

    def start(self) -> None:
        self._clock = self._screen.set_interval(1, self.request, pause=True)
        self._screen.set_interval(AGEING_S, self._redraw)

    def request(self) -> None:
        if not self._deck.host.attached:
            return
        # Long lists are repainted less often, to spare a busy loop the CPU. A change in the inbox shows at once.
        wait_s = self._rests_until - time.monotonic()
        if wait_s > 0 and self._deck.inbox() == self._items:
            self._rest.set(wait_s)
        elif not self._due:
            self._due = True
            self._screen.call_later(self._redraw_due)

    def note_key(self) -> None:
        self._key_at, self._rests_until = time.monotonic(), 0.0

    def drawn(self, items: Sequence[InboxItem], rows: int, ages_s: Sequence[float]) -> None:
        """Say what the screen now shows: these cards, this many rows, and times this long."""
        self._items = items
        now = time.monotonic()
        rest_s = SHORT_REST_S if now - self._key_at < AFTER_A_KEY_S else REST_S
        self._rests_until = now + (rest_s if rows > FEW_ROWS else 0)
        # Times show seconds only in their first minute. After that, the redraw every `AGEING_S` is enough.
        (self._clock.resume if min(ages_s, default=60) < 60 else self._clock.pause)()

    def _redraw_due(self) -> None:
        self._due = False
        self._redraw()
