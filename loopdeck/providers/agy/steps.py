"""The rows of a conversation's database. Their payload is protobuf with no published schema, read by field number."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from loopdeck.model.frozen import frozen
from loopdeck.providers.common.portion import Portion

USER, MODEL, TOOL = 14, 15, 132
DONE, CANCELLED, REFUSED = 3, 6, 7

_VARINT, _BYTES = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


@frozen
class ProtobufMessage:
    data: bytes

    def parts(self, *path: int) -> list[ProtobufMessage]:
        return [ProtobufMessage(value) for value in self._values(path) if isinstance(value, bytes)]

    def text(self, *path: int) -> str:
        return next((part.data.decode(errors="replace") for part in self.parts(*path)), "")

    def number(self, *path: int) -> int:
        return next((value for value in self._values(path) if isinstance(value, int)), 0)

    def _values(self, path: tuple[int, ...]) -> Iterator[int | bytes]:
        for number, value in _fields(self.data):
            if number == path[0] and len(path) == 1:
                yield value
            elif number == path[0] and isinstance(value, bytes):
                yield from ProtobufMessage(value)._values(path[1:])


@frozen
class ConversationStep:
    index: int
    kind: int
    status: int
    payload: ProtobufMessage

    @property
    def finished(self) -> bool:
        return self.status in (DONE, CANCELLED, REFUSED)

    @property
    def at_ns(self) -> int:
        return self.payload.number(5, 1, 1) * 10**9 + self.payload.number(5, 1, 2)


def read_steps(path: Path, first: int, also: list[int], portion: Portion) -> list[ConversationStep] | None:
    """The steps in `also`, and those from `first` on until the portion is full. None while they cannot be read."""
    steps = []
    marks = ", ".join("?" * len(also))
    query = f"SELECT idx, step_type, status, step_payload FROM steps WHERE idx >= ? OR idx IN ({marks}) ORDER BY idx"
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=1)) as db:
            for index, kind, status, data in db.execute(query, (first, *also)):
                payload = ProtobufMessage(data if isinstance(data, bytes) else b"")
                steps.append(ConversationStep(index, kind, status, payload))
                # The others were read before. If they counted, a large one would fill every portion.
                if index > first:
                    portion.count(len(payload.data))
                    if portion.is_full:
                        break
    except sqlite3.Error:
        return None
    return steps


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Yield each protobuf field's number and value, and stop at the first malformed one."""
    at = 0
    with contextlib.suppress(IndexError, KeyError):
        while at < len(data):
            key, at = _varint(data, at)
            if key & 7 == _VARINT:
                value, at = _varint(data, at)
                yield key >> 3, value
            elif key & 7 == _BYTES:
                length, at = _varint(data, at)
                yield key >> 3, data[at : at + length]
                at += length
            else:
                at += _FIXED_WIDTHS[key & 7]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(9):
        value |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            return value, at + place + 1
    # A ten-byte varint is a negative number, which none of the fields read here can be.
    return 0, at + 10
