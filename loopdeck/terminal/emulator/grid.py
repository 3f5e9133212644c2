"""pyte's screen on a faster cell store: drawing, moving, erasing and scrolling.

Where terminals differ, as at a pending wrap, this does what tmux does.
"""

from __future__ import annotations

from collections import deque
from typing import Any

import pyte
from pyte import charsets, modes

from loopdeck.terminal.emulator.pen import PLAIN, Pen, after_sgr, eraser
from loopdeck.terminal.emulator.row import TAIL, GridRow
from loopdeck.terminal.emulator.text import JOINER, NARROW, width_of

_MAX_CLUSTER = 32


class Grid(pyte.Screen):
    def __init__(self, columns: int, lines: int, scrollback: int) -> None:
        self.history: deque[str] = deque(maxlen=scrollback)
        self.scrolled = 0
        """How many rows have scrolled off the top.

        Row `y` is line `scrolled + y`, also once it is in the scrollback.
        """
        super().__init__(columns, lines)
        self.buffer = {}  # pyte's own cell store is unused, and would keep a reference cycle to the screen.

    def reset(self) -> None:
        super().reset()
        self.rows = [GridRow([], []) for _ in range(self.lines)]
        self.main_rows: list[GridRow] | None = None
        """The main screen, set aside while the alternate one shows."""
        self.pen = PLAIN
        self.g1_charset = charsets.LAT1_MAP
        self.last_char = ""
        self._joining = False
        self.choose_draw_path()

    @property
    def display(self) -> list[str]:
        return [row.text().rstrip(" ") for row in self.rows]

    def choose_draw_path(self) -> None:
        """To be called when a charset or the insert mode changes."""
        self._charset_map = self.g1_charset if self.charset else self.g0_charset
        self._ordinary = self._charset_map is charsets.LAT1_MAP and modes.IRM not in self.mode

    def draw(self, data: str) -> None:
        if not (self._ordinary and (data.isascii() or (not self._joining and NARROW.issuperset(data)))):
            self._draw_each(data)
            return
        cursor = self.cursor
        x = cursor.x
        count = len(data)
        end = x + count
        if end >= self.columns and (end > self.columns or modes.DECAWM not in self.mode):
            self._draw_past_the_edge(data)
            return
        row = self.rows[cursor.y]
        chars = row.chars
        used = len(chars)
        if x >= used:
            if x == used + 1:  # A common case: Claude Code moves the cursor instead of writing a space.
                chars.append(" ")
                row.pens.append(PLAIN)
            elif x > used:
                chars += " " * (x - used)
                row.pens += [PLAIN] * (x - used)
            chars += data
            row.pens += [self.pen] * count
        else:
            if chars[x] == TAIL:
                chars[x - 1] = " "
            if end < used and chars[end] == TAIL:
                chars[end] = " "
            if count == 1:
                chars[x] = data
                row.pens[x] = self.pen
            else:
                chars[x:end] = data
                row.pens[x:end] = [self.pen] * count
        cursor.x = end
        self.last_char = data[-1]

    def _draw_past_the_edge(self, data: str) -> None:
        cursor, columns = self.cursor, self.columns
        if modes.DECAWM not in self.mode:
            # Everything that does not fit lands on the last cell, where only the last of it stays.
            if fitting := data[: max(columns - 1 - cursor.x, 0)]:
                self.draw(fitting)
            self._put(data[-1], 1)
            return
        start = 0
        while start < len(data):
            if cursor.x == columns:
                self._wrap()
            end = start + columns - cursor.x
            self.draw(data[start:end])
            start = end

    def _draw_each(self, data: str) -> None:
        if self._charset_map is not charsets.LAT1_MAP:
            data = data.translate(self._charset_map)
        for char in data:
            width = width_of(char)
            if width < 0:
                continue
            if not char.isascii():
                joining, self._joining = self._joining, char == JOINER
                if (joining or not width) and self._join(char, width):
                    continue
            self._put(char, width)

    def _join(self, char: str, width: int) -> bool:
        """Add a combining mark or emoji part to the cell before the cursor. False if it needs a cell of its own."""
        x, chars = self.cursor.x - 1, self.rows[self.cursor.y].chars
        if not 0 <= x < len(chars):
            return not width
        x -= chars[x] == TAIL
        if width and not chars[x].endswith(JOINER):
            return False
        if len(chars[x]) < _MAX_CLUSTER:
            chars[x] += char
        return True

    def _put(self, char: str, width: int) -> None:
        cursor, wraps = self.cursor, modes.DECAWM in self.mode
        self.last_char = char
        if cursor.x + width > self.columns:
            if not wraps:
                return
            self._wrap()
        x, row = cursor.x, self.rows[cursor.y]
        if modes.IRM in self.mode:
            row.insert(x, width, PLAIN, self.columns)
        if x != len(row.chars):
            row.pad(x)
            row.split_at(x)
            row.split_at(x + width)
        row.chars[x : x + width] = (char, TAIL)[:width]
        row.pens[x : x + width] = (self.pen,) * width
        cursor.x = x + width if wraps else min(x + width, self.columns - 1)

    def _wrap(self) -> None:
        self.rows[self.cursor.y].wrapped = True
        self.cursor.x = 0
        self._line_down(PLAIN)

    def repeat_character(self, count: int = 1) -> None:
        if self.last_char and (count := min(count or 1, self.columns - self.cursor.x)):
            self.draw(self.last_char * count)

    def set_pen(self, parameters: str) -> None:
        self.pen = after_sgr(self.pen, parameters)

    # Moving

    def cursor_position(self, line: int | None = None, column: int | None = None) -> None:
        x, y, bottom = column - 1 if column else 0, line - 1 if line else 0, self.lines - 1
        if self.margins and modes.DECOM in self.mode:
            y, bottom = y + self.margins.top, self.margins.bottom
        self.cursor.x = x if x < self.columns else self.columns - 1
        self.cursor.y = y if y < bottom else bottom

    def cursor_to_column(self, column: int | None = None) -> None:
        self.cursor.x = (column if column < self.columns else self.columns) - 1 if column else 0

    def cursor_to_line(self, line: int | None = None) -> None:
        x = self.cursor.x
        self.cursor_position(line)
        self.cursor.x = x

    def cursor_up(self, count: int | None = None) -> None:
        cursor = self.cursor
        top = self.margins.top if self.margins and cursor.y >= self.margins.top else 0
        cursor.y = max(cursor.y - (count or 1), top)
        if cursor.x == self.columns:
            cursor.x -= 1

    def cursor_down(self, count: int | None = None) -> None:
        cursor = self.cursor
        bottom = self.margins.bottom if self.margins and cursor.y <= self.margins.bottom else self.lines - 1
        y = cursor.y + (count or 1)
        cursor.y = y if y < bottom else bottom
        if cursor.x == self.columns:
            cursor.x -= 1

    def cursor_forward(self, count: int | None = None) -> None:
        x = self.cursor.x + (count or 1)
        self.cursor.x = x if x < self.columns else self.columns - 1

    def cursor_back(self, count: int | None = None) -> None:
        self.cursor.x = max(self.cursor.x - (count or 1), 0)

    def backspace(self) -> None:
        cursor = self.cursor
        if cursor.x:
            cursor.x -= 1
        elif cursor.y and self.rows[cursor.y - 1].wrapped:
            cursor.x, cursor.y = self.columns - 1, cursor.y - 1

    def tab(self, count: int = 1) -> None:
        if self.cursor.x < self.columns:
            stops = sorted(stop for stop in self.tabstops if self.cursor.x < stop < self.columns)
            self.cursor.x = [*stops, self.columns - 1][min((count or 1) - 1, len(stops))]

    def back_tab(self, count: int = 1) -> None:
        stops = sorted((stop for stop in self.tabstops if stop < min(self.cursor.x, self.columns - 1)), reverse=True)
        self.cursor.x = [*stops, 0][min((count or 1) - 1, len(stops))]

    def set_margins(self, top: int | None = None, bottom: int | None = None) -> None:
        super().set_margins(top or 1, bottom or self.lines)
        if self.margins == (0, self.lines - 1):
            self.margins = None

    # Scrolling

    def next_line(self) -> None:
        self.cursor.x = 0
        self._line_down(self.pen)

    def index(self) -> None:
        self._line_down(self.pen)

    def _line_down(self, pen: Pen) -> None:
        cursor, last = self.cursor, self.lines - 1
        if self.margins and cursor.y == self.margins.bottom:
            self._scroll_up(1, pen)
        elif cursor.y < last:
            cursor.y += 1
        elif not self.margins:
            if pen or self.main_rows is not None:
                self._scroll_up(1, pen)
            else:
                # A fast path, since a flood of plain lines comes through here for every line.
                self.history.append(self.rows.pop(0).pack())
                self.rows.append(GridRow([], []))
                self.scrolled += 1

    def reverse_index(self) -> None:
        if self.cursor.y == self._region()[0]:
            self.scroll_down()
        elif self.cursor.y:
            self.cursor.y -= 1

    def scroll_up(self, count: int = 1) -> None:
        self._scroll_up(count, self.pen)

    def _scroll_up(self, count: int, pen: Pen) -> None:
        top, end = self._region()
        gone = self._pull_up(top, end, count, pen)
        if top == 0 and self.main_rows is None:
            self.history.extend(map(GridRow.pack, gone))
            self.scrolled += len(gone)

    def scroll_down(self, count: int = 1) -> None:
        self._push_down(*self._region(), count)

    def insert_lines(self, count: int | None = None) -> None:
        top, end = self._region()
        if top <= self.cursor.y < end:
            self._push_down(self.cursor.y, end, count)

    def delete_lines(self, count: int | None = None) -> None:
        top, end = self._region()
        if top <= self.cursor.y < end:
            self._pull_up(self.cursor.y, end, count, self.pen)

    def _region(self) -> tuple[int, int]:
        return (self.margins.top, self.margins.bottom + 1) if self.margins else (0, self.lines)

    def _pull_up(self, top: int, end: int, count: int | None, pen: Pen) -> list[GridRow]:
        count = min(count or 1, end - top)
        gone = self.rows[top : top + count]
        self.rows[top:end] = self.rows[top + count : end] + self._blank_rows(count, pen)
        return gone

    def _push_down(self, top: int, end: int, count: int | None) -> None:
        count = min(count or 1, end - top)
        self.rows[top:end] = self._blank_rows(count, self.pen) + self.rows[top : end - count]

    def _blank_rows(self, count: int, pen: Pen) -> list[GridRow]:
        if pen := eraser(pen):
            return [GridRow([" "] * self.columns, [pen] * self.columns) for _ in range(count)]
        return [GridRow([], []) for _ in range(count)]

    # Erasing

    def insert_characters(self, count: int | None = None) -> None:
        if count := min(count or 1, self.columns - self.cursor.x):
            self.rows[self.cursor.y].insert(self.cursor.x, count, eraser(self.pen), self.columns)

    def delete_characters(self, count: int | None = None) -> None:
        row, count = self.rows[self.cursor.y], min(count or 1, self.columns - self.cursor.x)
        row.delete(self.cursor.x, count)
        row.erase(self.columns - count, self.columns, eraser(self.pen))

    def erase_characters(self, count: int | None = None) -> None:
        x = self.cursor.x
        self.rows[self.cursor.y].erase(x, min(x + (count or 1), self.columns), eraser(self.pen))

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        row, x, pen = self.rows[self.cursor.y], self.cursor.x, self.pen and eraser(self.pen)
        if not how and not pen and x >= len(row.chars) and not row.wrapped:
            return  # A fast path: agents end most rows this way, with nothing to erase.
        if not pen and (how == 2 or not (how or x)):
            self.rows[self.cursor.y] = GridRow([], [])
        elif how == 1:
            row.erase(0, min(x + 1, self.columns), pen)
        elif how == 2 or (how == 0 and x < self.columns):
            row.erase(0 if how else x, self.columns, pen)
            row.wrapped = False

    def erase_in_display(self, how: int = 0, *args: Any, **kwargs: Any) -> None:
        if how == 3:
            self.history.clear()
        elif how < 3:
            top, end = ((self.cursor.y + 1, self.lines), (0, self.cursor.y), (0, self.lines))[how]
            self.rows[top:end] = self._blank_rows(end - top, self.pen)
            self.erase_in_line(how)

    def alignment_display(self) -> None:
        self.rows[:] = [GridRow(["E"] * self.columns, [PLAIN] * self.columns) for _ in self.rows]
        self.margins = None
        self.cursor_position()
