"""Tells a loop of the limits and of what it has spent, when they change in a way that can matter to it."""

from __future__ import annotations

import time
from collections.abc import Callable

from loopdeck.loop import events as ev
from loopdeck.loop.state import Loop
from loopdeck.loop.view import limited_until
from loopdeck.model.figures import moment
from loopdeck.model.limits import figures_of, key_of
from loopdeck.usage.meter import Meter


class UsageEventSource:
    def __init__(
        self,
        meter: Meter,
        owner: str,
        state: Callable[[], Loop],
        feed: Callable[[ev.Event], None],
        say: Callable[[str], None],
    ) -> None:
        self._meter, self._owner, self._state, self._feed, self._say = meter, owner, state, feed, say
        self._told: object = []
        self._spent_usd = 0.0
        self._until: float | None = None

    def tell_limits(self) -> None:
        used = {route.provider for routes in self._state().policy.routes.values() for route in routes}
        windows = tuple(window for window in self._meter.limits.windows if window.provider in used)
        # Every event is journalled, and most readings only say again what is known.
        gist = [(key_of(each), figures_of(each), each.resets_at or each.read_at) for each in windows]
        if gist != self._told:
            self._told = gist
            self._feed(ev.LimitsRead(time.time(), windows))

    def tell_spend(self) -> None:
        if self._state().policy.spending_cap_usd is None:
            return
        # A sum of rises can fall short of the reported total in its last digit.
        spent_usd = round(self._meter.ledger.dollars(self._owner), 6)
        if spent_usd != self._spent_usd:
            self._spent_usd = spent_usd
            self._feed(ev.SpendRead(time.time(), spent_usd))

    def announce_wait(self) -> None:
        until = limited_until(self._state())
        if until and until != self._until:
            self._until = until
            self._say(f"No provider has room. The loop waits until {moment(until, time.time())}.")
