"""Limits how much of a transcript one read takes in, so that a long one is never in memory whole."""

from __future__ import annotations

from pathlib import Path

from loopdeck.model.signals import MoreToRead
from loopdeck.providers.common.jsonl import Tail, tail

PORTION_BYTES = 1 << 18


class Portion:
    def __init__(self) -> None:
        self._left = PORTION_BYTES

    @property
    def is_full(self) -> bool:
        return self._left <= 0

    def count(self, size: int) -> None:
        self._left -= size

    def tail(self, path: Path, offset: int) -> Tail:
        """The whole lines after `offset`, up to the one that fills the portion."""
        if self.is_full:
            return Tail((), offset)
        new = tail(path, offset, max_bytes=self._left)
        self.count(new.offset - (0 if new.restarted else offset))
        return new

    def ending(self) -> list[MoreToRead]:
        """The signals that a read ends with."""
        return [MoreToRead()] if self.is_full else []
