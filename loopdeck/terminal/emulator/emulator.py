"""The emulator's public interface."""

from __future__ import annotations

from collections.abc import Callable

from loopdeck.model.screen import Snapshot, Span
from loopdeck.terminal.emulator import saving
from loopdeck.terminal.emulator.device import Device
from loopdeck.terminal.emulator.pen import style_of
from loopdeck.terminal.emulator.screen import BRACKETED_PASTE
from loopdeck.terminal.emulator.stream import Stream

_MAX_SIDE = 2000


class Emulator:
    def __init__(
        self, cols: int, rows: int, *, reply: Callable[[bytes], None] = lambda data: None, scrollback: int = 10_000
    ) -> None:
        self.screen = Device(*_within_bounds(cols, rows), scrollback, reply)
        self._stream = Stream(self.screen)

    @property
    def cols(self) -> int:
        return self.screen.columns

    @property
    def rows(self) -> int:
        return self.screen.lines

    @property
    def mid_sequence(self) -> bool:
        return self._stream.mid_sequence

    def feed(self, data: bytes) -> None:
        self._stream.feed(data)

    def resize(self, cols: int, rows: int) -> None:
        cols, rows = _within_bounds(cols, rows)
        self.screen.resize(lines=rows, columns=cols)

    def snapshot(self) -> Snapshot:
        screen = self.screen
        return Snapshot(
            rows=tuple(screen.display),
            cols=screen.columns,
            cursor=(min(screen.cursor.x, screen.columns - 1), screen.cursor.y),
            title=screen.title,
            status=screen.records.get(""),
            children=tuple(record for record in screen.records.values() if record.id),
            spans=self._spans,
            takes_paste=screen.has(BRACKETED_PASTE),
            progress=screen.progress,
        )

    def layout_summary(self) -> object:
        """A cheap summary of the screen's layout, which stays the same while a spinner turns or text streams."""
        screen = self.screen
        for row in reversed(screen.rows):
            if row.chars:
                break
        return screen.cursor.x, screen.cursor.y, screen.records.copy(), row.chars.copy()

    def save(self, unfed: bytes = b"") -> bytes:
        """Serialise the screen, modes, title and reports, with `unfed`: output that was read but not yet parsed."""
        return saving.save(self.screen, self._stream.unfinished + unfed)

    def restore(self, saved: bytes) -> bool:
        """Load what `save` returned, at the present size. Returns False and changes nothing if it cannot be read."""
        size = self.cols, self.rows
        try:
            unread = saving.load(self.screen, saved)
        except ValueError:
            return False
        self.feed(unread)
        self.resize(*size)
        return True

    def _spans(self, y: int) -> list[Span]:
        row = self.screen.rows[y]
        styles = ((row.text(start, end), style_of(pen)) for start, end, pen in row.runs())
        return [Span(text, style.dim, style.bold, style.reverse, style.fg, style.bg) for text, style in styles]


def _within_bounds(cols: int, rows: int) -> tuple[int, int]:
    # Two columns, so that a wide character always has room.
    return min(max(cols, 2), _MAX_SIDE), min(max(rows, 1), _MAX_SIDE)
