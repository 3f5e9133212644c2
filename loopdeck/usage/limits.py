"""The deck's latest readings of the providers' usage limits."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable

from loopdeck.background import Listeners
from loopdeck.model.limits import figures_of, key_of, newest
from loopdeck.model.usage import UsageWindow

_LAST_RESET = 32_503_680_000


class UsageLimits:
    def __init__(self) -> None:
        self.windows: tuple[UsageWindow, ...] = ()
        """The newest reading of each limit, expired ones included."""
        self.changed: Listeners[[]] = Listeners()
        self._due = False

    def note(self, reading: UsageWindow, *, repeated: bool = False) -> None:
        """Record a reading. A `repeated` one is an agent's old figure again, and must not replace a newer one."""
        known = next((each for each in self.windows if key_of(each) == key_of(reading)), reading)
        if not repeated or figures_of(known) == figures_of(reading):
            self.merge([reading])

    def merge(self, readings: Iterable[UsageWindow]) -> None:
        merged = newest([*self.windows, *filter(is_sound, readings)], time.time())
        if merged != self.windows:
            self.windows = merged
            if not self._due:
                # Notify once per transcript, so that a loop does not act on old readings on the way to the newest.
                self._due = True
                asyncio.get_running_loop().call_soon(self._tell)

    def _tell(self) -> None:
        self._due = False
        self.changed()


def is_sound(window: UsageWindow) -> bool:
    return 0 <= window.remaining_pct <= 100 and 0 <= (window.resets_at or 0) < _LAST_RESET
