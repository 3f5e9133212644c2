"""The part of a screen and its scrollback that a pane shows, and the selection in it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from loopdeck.terminal.emulator import Emulator
from loopdeck.terminal.emulator.device import Device
from loopdeck.terminal.emulator.pen import Pen, pen_of, style_of
from loopdeck.terminal.emulator.row import TAIL, GridRow, is_wrapped, packed_text, unpack
from loopdeck.terminal.emulator.screen import CURSOR_SHOWN

_WORD_EDGES = frozenset(" \"'`()[]{}<>,;│")


class CellPosition(NamedTuple):
    """A cell. Its line keeps its number as it scrolls into the scrollback."""

    line: int
    x: int


class Viewport:
    def __init__(self, screen: Device) -> None:
        self.screen = screen
        self.scrolled_to: int | None = None
        """The top line while scrolled back. None follows the output."""
        self.selection: tuple[CellPosition, CellPosition] | None = None
        """Both ends are included, and either may come first."""

    @classmethod
    def of_text(cls, text: str, cols: int, rows: int) -> Viewport:
        """Shows text as a terminal would after printing it. The text may hold styles, and must hold no other codes."""
        emulator = Emulator(cols, rows, scrollback=len(text))
        emulator.feed(text.replace("\n", "\r\n").encode(errors="replace"))
        return cls(emulator.screen)

    @property
    def first(self) -> int:
        self.screen.fit_history()
        return self.screen.scrolled - (0 if self.screen.alternate else len(self.screen.history))

    @property
    def last(self) -> int:
        return self.screen.scrolled + self.screen.lines - 1

    def row(self, line: int) -> GridRow:
        if not self.first <= line <= self.last:
            return GridRow([], [])
        y = line - self.screen.scrolled
        return self.screen.rows[y] if y >= 0 else unpack(self.screen.history[y])

    def top(self, height: int) -> int:
        live = self._live_top(height)
        return live if self.scrolled_to is None else max(self.first, min(self.scrolled_to, live))

    def scroll(self, lines: int, height: int) -> None:
        top = max(self.top(height) + lines, self.first)
        self.scrolled_to = top if top < self._live_top(height) else None

    def lines_back(self, height: int) -> int:
        return self._live_top(height) - self.top(height)

    def _live_top(self, height: int) -> int:
        """A screen taller than the pane shows the part that ends at its last row with text, or at its cursor."""
        screen = self.screen
        end = screen.lines
        floor = max(height, screen.cursor.y + 1 if screen.has(CURSOR_SHOWN) else 0)
        while end > floor and screen.rows[end - 1].is_blank():
            end -= 1
        return screen.scrolled + max(end - height, 0)

    def rows(self, top: int, width: int, height: int) -> list[GridRow]:
        """Rows may be the screen's own: copy one to keep or change it."""
        y = top - self.screen.scrolled
        if y >= 0:
            rows = self.screen.rows[y : y + height]
            rows += [GridRow([], []) for _ in range(height - len(rows))]
        else:
            rows = [self.row(line) for line in range(top, top + height)]
        if self.selection:
            for line, start, end in self._selected(top, top + height - 1):
                rows[line - top] = inverted(rows[line - top], start, end)
        if self.screen.columns > width or self.selection:
            rows = [cropped(row, width) for row in rows]
        return rows

    def selected_text(self) -> str:
        parts = []
        for line, start, end in self._selected(self.first, self.last):
            row = self.row(line)
            text = row.text(start - (row.chars[start : start + 1] == [TAIL]), end)
            parts.append(text if row.wrapped and end >= len(row.chars) else text.rstrip(" ") + "\n")
        return "".join(parts).removesuffix("\n")

    def _selected(self, first: int, last: int) -> Iterator[tuple[int, int, int]]:
        if self.selection:
            start, end = sorted(self.selection)
            for line in range(max(start.line, first), min(end.line, last) + 1):
                yield line, start.x if line == start.line else 0, end.x + 1 if line == end.line else self.screen.columns

    def word_at(self, place: CellPosition) -> tuple[CellPosition, CellPosition]:
        chars, start, end = self.row(place.line).chars, place.x, place.x
        if place.x < len(chars) and chars[place.x] not in _WORD_EDGES:
            while start and chars[start - 1] not in _WORD_EDGES:
                start -= 1
            while end + 1 < len(chars) and chars[end + 1] not in _WORD_EDGES:
                end += 1
        return CellPosition(place.line, start), CellPosition(place.line, end)

    def find(self, text: str, origin: CellPosition, backwards: bool) -> tuple[CellPosition, CellPosition] | None:
        """The next match, going round at the ends and across wrapped rows. Lower case matches either case."""
        pattern = re.compile(re.escape(text), re.IGNORECASE if text == text.lower() else 0)
        lines = [(first, count) for first, count, content in self._lines() if pattern.search(content)]
        if backwards:
            lines.reverse()
        ahead = [(first, n) for first, n in lines if (first <= origin.line if backwards else first + n > origin.line)]
        for first, count in ahead:
            for match in sorted(self._matches(pattern, first, count), reverse=backwards):
                if match[0] < origin if backwards else match[0] > origin:
                    return match
        return (max if backwards else min)(self._matches(pattern, *lines[0])) if lines else None

    def _lines(self) -> Iterator[tuple[int, int, str]]:
        """The first row, the number of rows and the text of each line."""
        first, last = self.first, self.last
        history = () if self.screen.alternate else self.screen.history
        rows = [(packed_text(packed), is_wrapped(packed)) for packed in history]
        rows += [(row.text(), row.wrapped) for row in self.screen.rows]
        parts: list[str] = []
        for line, (text, wrapped) in enumerate(rows, first):
            parts.append(text)
            if not wrapped or line == last:
                yield line + 1 - len(parts), len(parts), "".join(parts)
                parts = []

    def _matches(self, pattern: re.Pattern[str], first: int, count: int) -> list[tuple[CellPosition, CellPosition]]:
        rows = {line: self.row(line) for line in range(first, first + count)}
        places = [
            CellPosition(line, x)
            for line, row in rows.items()
            for x, cell in enumerate(row.chars)
            if cell != TAIL
            for _ in cell
        ]
        text = "".join(row.text() for row in rows.values())
        return [(places[match.start()], places[match.end() - 1]) for match in pattern.finditer(text)]


def cropped(row: GridRow, width: int) -> GridRow:
    row = GridRow(row.chars[:], row.pens[:])
    row.cut(width)
    return row


def inverted(row: GridRow, start: int, end: int) -> GridRow:
    row = GridRow(row.chars[:], row.pens[:])
    row.pad(end)
    # A selection never splits a wide character.
    start -= row.chars[start : start + 1] == [TAIL]
    end += row.chars[end : end + 1] == [TAIL]
    opposites = {pen: _opposite(pen) for pen in set(row.pens[start:end])}
    row.pens[start:end] = [opposites[pen] for pen in row.pens[start:end]]
    return row


def _opposite(pen: Pen) -> Pen:
    look = style_of(pen)
    return pen_of(look._replace(reverse=not look.reverse))
