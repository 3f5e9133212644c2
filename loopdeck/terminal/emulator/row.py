"""One row of cells, and its packed form for scrollback."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from loopdeck.terminal.emulator.pen import PLAIN, Pen, with_link

TAIL = "\0"
"""The right half of a wide character."""

# No cell or pen holds a control character, so these cannot be mistaken for content.
_WRAPPED, _FIELD, _CELL = "\n", "\x1e", "\x1f"
_MAX_PACKED_PENS = 8192


class GridRow:
    """A row's characters and pens, in two lists that end at the last written cell, so a blank row is nearly free."""

    __slots__ = ("chars", "pens", "wrapped")

    def __init__(self, chars: list[str], pens: list[Pen], wrapped: bool = False) -> None:
        self.chars = chars
        self.pens = pens
        self.wrapped = wrapped

    def text(self, start: int = 0, end: int | None = None) -> str:
        return "".join(self.chars[start:end] if start or end is not None else self.chars).replace(TAIL, "")

    def runs(self) -> Iterator[tuple[int, int, Pen]]:
        """Start, end and pen of each stretch that looks the same."""
        start = 0
        for pen, cells in groupby(self.pens):
            end = start + len(list(cells))
            yield start, end, pen
            start = end

    def is_blank(self) -> bool:
        return self.chars.count(" ") == len(self.chars)

    def pad(self, length: int) -> None:
        missing = length - len(self.chars)
        self.chars += " " * missing
        self.pens += [PLAIN] * missing

    def split_at(self, x: int) -> None:
        """Blank a wide character that spans the left edge of cell `x`, since half of one cannot be shown."""
        if x < len(self.chars) and self.chars[x] == TAIL:
            self.chars[x - 1] = self.chars[x] = " "

    def cut(self, length: int) -> None:
        self.split_at(length)
        del self.chars[length:], self.pens[length:]

    def erase(self, start: int, end: int, pen: Pen) -> None:
        if not pen and end >= len(self.chars):
            self.cut(start)
        elif start < end:
            self.pad(start)
            self.split_at(start)
            self.split_at(end)
            self.chars[start:end] = " " * (end - start)
            self.pens[start:end] = [pen] * (end - start)

    def insert(self, x: int, count: int, pen: Pen, columns: int) -> None:
        self.pad(x)
        self.split_at(x)
        self.chars[x:x] = " " * count
        self.pens[x:x] = [pen] * count
        self.cut(columns)

    def delete(self, x: int, count: int) -> None:
        self.split_at(x)
        self.split_at(x + count)
        del self.chars[x : x + count], self.pens[x : x + count]

    def pack(self) -> str:
        packed = "".join(self.chars)
        if len(packed) != len(self.chars):
            packed = _CELL.join(self.chars) + _CELL
        if any(self.pens):
            runs = [f"{_FIELD}{len(list(cells))} {pen}" for pen, cells in groupby(self.pens)]
            pens = "".join(runs)
            if len(pens) > _MAX_PACKED_PENS:
                # Drop the links, since a long link on every cell would make a full scrollback take gigabytes.
                pens = "".join(f"{_FIELD}{end - start} {with_link(pen, '')}" for start, end, pen in self.runs())
            packed += pens
        return packed + _WRAPPED if self.wrapped else packed


def unpack(packed: str) -> GridRow:
    text, *runs = packed.removesuffix(_WRAPPED).split(_FIELD)
    chars = text.split(_CELL)[:-1] if _CELL in text else list(text)
    pens = [] if runs else [PLAIN] * len(chars)
    for run in runs:
        count, _, pen = run.partition(" ")
        pens += [pen] * int(count)
    return GridRow(chars, pens, packed.endswith(_WRAPPED))


def packed_text(packed: str) -> str:
    """A packed row's text without the cost of unpacking it."""
    return packed.partition(_FIELD)[0].removesuffix(_WRAPPED).replace(_CELL, "").replace(TAIL, "")


def is_wrapped(packed: str) -> bool:
    return packed.endswith(_WRAPPED)


def stands_alone(packed: str, columns: int) -> bool:
    """Whether the packed row surely fits in `columns` and does not continue on the next row."""
    return not packed.endswith(_WRAPPED) and (len(packed) <= columns or 0 <= packed.find(_FIELD) <= columns)
