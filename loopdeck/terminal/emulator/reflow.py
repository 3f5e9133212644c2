"""Fitting rows and scrollback to a new size."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from loopdeck.terminal.emulator.row import TAIL, GridRow, is_wrapped, stands_alone, unpack


def reflow(rows: list[GridRow], history: deque[str], x: int, y: int, columns: int) -> tuple[int, int]:
    """Rewrap the screen's lines at `columns`, in place. Returns the cursor's new position."""
    while history and is_wrapped(history[-1]):
        rows.insert(0, unpack(history.pop()))
        y += 1
    old, first, cursor = rows[:], 0, (0, 0)
    rows.clear()
    for last, row in enumerate(old):
        if row.wrapped and last < len(old) - 1:
            continue
        offset = sum(len(part.chars) for part in old[first:y]) + x if first <= y <= last else None
        pieces = _wrap(old[first : last + 1], columns, keep=offset or 0)
        if offset is not None:
            index = 0
            while index < len(pieces) - 1 and offset >= len(pieces[index].chars):
                offset -= len(pieces[index].chars)
                index += 1
            cursor = offset, len(rows) + index
        rows += pieces
        first = last + 1
    return cursor


def fit_height(rows: list[GridRow], history: deque[str], y: int, lines: int) -> int:
    """Make `rows` exactly `lines` long, moving rows to or from the scrollback. Returns the cursor's row."""
    while len(rows) > max(lines, y + 1) and rows[-1].is_blank():
        rows.pop()
    surplus = min(max(len(rows) - lines, 0), y)
    history.extend(row.pack() for row in rows[:surplus])
    del rows[:surplus], rows[lines:]
    y -= surplus
    while len(rows) < lines and history:
        rows.insert(0, unpack(history.pop()))
        y += 1
    rows += [GridRow([], []) for _ in range(lines - len(rows))]
    return y


def reflow_history(history: deque[str], columns: int, lines: int) -> None:
    """Wrap the newest `lines` lines of the scrollback again, in place."""
    newest: list[str] = []
    while history and (lines > 0 or is_wrapped(history[-1])):
        newest.append(history.pop())
        lines -= not is_wrapped(newest[-1])
    line: list[GridRow] = []
    for packed in reversed(newest):
        if not line and stands_alone(packed, columns):
            history.append(packed)
            continue
        line.append(unpack(packed))
        if not line[-1].wrapped:
            history.extend(row.pack() for row in _wrap(line, columns))
            line = []
    if line:  # The last line continues at the top of the screen.
        rows = _wrap(line, columns, keep=sum(len(row.chars) for row in line))
        history.extend(GridRow(row.chars, row.pens, wrapped=True).pack() for row in rows)


def _wrap(parts: Iterable[GridRow], columns: int, keep: int = 0) -> list[GridRow]:
    line = GridRow([], [])
    for part in parts:
        line.chars += part.chars
        line.pens += part.pens
    line.pad(keep)
    # Padding at the end of a line must not wrap into blank rows.
    length = len(line.chars)
    while length > max(keep, columns) and line.chars[length - 1] == " ":
        length -= 1
    line.cut(length)
    rows, start = [], 0
    while length - start > columns:
        end = start + columns - (line.chars[start + columns] == TAIL)
        rows.append(GridRow(line.chars[start:end], line.pens[start:end], wrapped=True))
        start = end
    return [*rows, GridRow(line.chars[start:], line.pens[start:])]
