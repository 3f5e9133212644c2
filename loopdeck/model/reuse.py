"""Keeps results from one round of work to the next, for work on a long list of which little changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Reused(Generic[T]):
    """Unlike `functools.cache`, it holds only what the last round asked for."""

    def __init__(self, make: Callable[..., T]) -> None:
        self._make = make
        self._last: dict[str, tuple[tuple[Any, ...], T]] = {}

    def each(self, calls: Iterable[tuple[str, tuple[Any, ...]]]) -> list[T]:
        """`make(*arguments)` for each name and arguments, unless that name had equal arguments in the last round."""
        last, now, results = self._last, {}, []
        for name, arguments in calls:
            known = last.get(name)
            if known is None or known[0] != arguments:
                known = arguments, self._make(*arguments)
            now[name] = known
            results.append(known[1])
        self._last = now
        return results
