"""Where the owner should look next, and whether they have looked."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.widget import Widget

from loopdeck.model.agent import AgentView
from loopdeck.model.inbox import InboxItem
from loopdeck.ui.timers import Reminder

GLANCE_S = 0.6
"""A pane that showed for less than this was passed on the way to another."""
PRESENT_S = 10.0
"""This long after their last key, the owner may be elsewhere. Many terminals do not report that, tmux among them."""


class Stop(NamedTuple):
    """A place that waits for the owner."""

    row: str
    item: str = ""
    """The key of an inbox item; empty for an unread turn."""


def own_row(item: InboxItem) -> str:
    """The key of the row for a card that has no agent. A row's agent is what comes before the first slash."""
    return f"/{item.key}"


def stops(items: Sequence[InboxItem], views: Sequence[AgentView]) -> list[Stop]:
    """Cards first, since work waits for them, and then unread turns. Each kind is oldest first."""
    names = {view.spec.name for view in views}
    cards = [Stop(item.card.agent if item.card.agent in names else own_row(item), item.key) for item in items]
    asking = {stop.row for stop in cards}
    unread = sorted((view for view in views if view.unread and view.spec.name not in asking), key=lambda v: v.since)
    return cards + [Stop(view.spec.name) for view in unread]


def after(here: Stop, stops: Sequence[Stop]) -> Stop | None:
    """The next stop, going round. None if there is no other."""
    place = stops.index(here) + 1 if here in stops else 0
    return next((stop for stop in (*stops[place:], *stops[:place]) if stop != here), None)


class Gaze:
    """What is on the screen and when the owner last touched a key, which together say what they have seen."""

    def __init__(self, screen: Widget, look_again: Callable[[], None]) -> None:
        self._glance = Reminder(screen, look_again)
        self._shown, self._shown_at, self._touched_at = "", 0.0, -PRESENT_S

    def show(self, name: str) -> None:
        if name != self._shown:
            self._shown, self._shown_at = name, time.monotonic()

    def touch(self) -> None:
        self._touched_at = time.monotonic()

    def has_seen(self) -> bool:
        """If the owner is there but the pane has only just appeared, `look_again` is called after a glance's time."""
        now = time.monotonic()
        if now - self._touched_at >= PRESENT_S:
            return False
        if (wait_s := self._shown_at + GLANCE_S - now) > 0:
            self._glance.set(wait_s)
        return wait_s <= 0
