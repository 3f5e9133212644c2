"""The parts of OpenCode's screen. Messages, the input box and dialogs are all blocks with a bar at their left."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from wcwidth import wcwidth

from loopdeck.model.frozen import frozen
from loopdeck.model.screen import Snapshot, Span

BAR = "┃"
SIDEBAR_COLS = 42
_BARRED = re.compile(f" *{BAR}")
_SIDEBAR_FOOT = re.compile(r"  • OpenCode \S+$")
_PICKER_TITLE = re.compile(r"(\w[\w ]*?) {3,}esc\b")


@frozen
class Block:
    top: int
    col: int
    """Of the bar."""
    rows: tuple[str, ...]
    """What follows the bar and the two spaces after it."""
    screen: Snapshot

    @property
    def bottom(self) -> int:
        """The screen's row below the block."""
        return self.top + len(self.rows)

    def style(self, row: int, index: int) -> Span | None:
        """The style of `rows[row][index]`. The bar is at index -3. None for a capture of plain text."""
        return style_at(self.screen, self.top + row, self.col + 3 + index)


def lowest_block(screen: Snapshot, end: int | None = None) -> Block | None:
    """The lowest block above row `end`. One that a reply quotes is indented further, and has a real one below it."""
    rows = screen.rows[:end]
    last = next((index for index in reversed(range(len(rows))) if _BARRED.match(rows[index])), None)
    if last is None:
        return None
    col, top = rows[last].index(BAR), last
    while top and rows[top - 1].startswith(" " * col + BAR):
        top -= 1
    return Block(top, col, tuple(row[col + 1 :].removeprefix("  ") for row in rows[top : last + 1]), screen)


def style_at(screen: Snapshot, row: int, index: int) -> Span | None:
    spans = screen.spans(row) if screen.spans else ()
    ends = accumulate(len(span.text) for span in spans)
    return next((span for span, end in zip(spans, ends, strict=True) if index < end), None)


def paragraphs(rows: Sequence[str]) -> list[range]:
    """The runs of rows that are not blank."""
    marks = "".join("x" if row else " " for row in rows)
    return [range(*found.span()) for found in re.finditer("x+", marks)]


def picker_title(screen: Snapshot) -> str:
    """The title of a page that is drawn over the screen and has the keys. It has no border, only a background."""
    for index, row in enumerate(screen.rows):
        if "esc" not in row:
            continue
        if screen.spans is None:
            if (found := _PICKER_TITLE.search(row)) and "Search" in "".join(screen.rows[index + 1 : index + 3]):
                return found[1]
            continue
        spans = screen.spans(index)
        for place, hint in enumerate(spans):
            if hint.text.strip() not in ("esc", "esc/enter"):
                continue
            title = " ".join(span.text.strip() for span in spans[:place] if span.bold and span.bg == hint.bg).strip()
            # In some themes its background is that of the dimmed screen. It is always in the middle.
            end = sum(len(span.text) for span in spans[:place]) + len(hint.text.rstrip())
            if title and (hint.bg != spans[0].bg or abs(row.rfind(title, 0, end) - (screen.cols - end)) <= 1):
                return title
    return ""


def without_sidebar(screen: Snapshot) -> Snapshot | None:
    """The screen to the left of the sidebar, which shares every row. None if it has no sidebar."""
    last = next((row for row in reversed(screen.rows) if row), "")
    # The bottom row is a margin, so a change of background in it can only be the sidebar's edge.
    margin = len(screen.rows) - 1
    left, right = (style_at(screen, margin, screen.cols - SIDEBAR_COLS + step) for step in (-1, 0))
    if left and right and left.bg != right.bg and not screen.rows[margin]:
        cols = screen.cols - SIDEBAR_COLS
    elif found := _SIDEBAR_FOOT.search(last):
        cols = sum(map(_cells, last[: found.start()]))
    else:
        return None
    return replace(screen, rows=tuple(_cropped(row, cols) for row in screen.rows), cols=cols)


def _cropped(row: str, cols: int) -> str:
    length = cols if row.isascii() else sum(end <= cols for end in accumulate(map(_cells, row)))
    return row[:length].rstrip(" ")


def _cells(char: str) -> int:
    return max(0, int(wcwidth(char)))
