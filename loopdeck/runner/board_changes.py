"""A reading of the board is journalled as its difference from the one before, and made whole again to be shown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TypeVar

from loopdeck.loop.events import BoardRead
from loopdeck.loop.values import Ticket
from loopdeck.model.frozen import frozen
from loopdeck.store.documents import Document

T = TypeVar("T", Ticket, str)
Stretch = tuple[int, int]
"""Stands for these places of the list before: from the first, up to the second."""


@frozen
class BoardChange:
    at: float
    tickets: tuple[Stretch | Ticket, ...]
    done: tuple[Stretch | str, ...]
    edited: dict[str, str]

    @classmethod
    def between(cls, before: BoardRead, now: BoardRead) -> BoardChange:
        tickets = _shortened(before.tickets, now.tickets, attrgetter("id"))
        return cls(now.at, tickets, _shortened(before.done, now.done, str), now.edited)

    def after(self, before: BoardRead) -> BoardRead:
        return BoardRead(self.at, _whole(before.tickets, self.tickets), _whole(before.done, self.done), self.edited)


BOARD_CHANGE = Document("BoardChange", BoardChange)


def _shortened(before: Sequence[T], now: Sequence[T], id_of: Callable[[T], str]) -> tuple[Stretch | T, ...]:
    places = dict(zip(map(id_of, before), range(len(before)), strict=True))
    parts: list[Stretch | T] = []
    for item in now:
        place = places.get(id_of(item))
        if place is None or (before[place] is not item and before[place] != item):
            parts.append(item)
        elif parts and isinstance(last := parts[-1], tuple) and last[1] == place:
            parts[-1] = last[0], place + 1
        else:
            parts.append((place, place + 1))
    return tuple(parts)


def _whole(before: Sequence[T], parts: Sequence[Stretch | T]) -> tuple[T, ...]:
    return tuple(item for part in parts for item in (before[slice(*part)] if isinstance(part, tuple) else (part,)))
