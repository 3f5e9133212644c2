"""One frame of a pane: the rows in view, with the pane's own marks on top, and the cursor."""

from __future__ import annotations

from loopdeck.terminal.emulator.pen import Pen
from loopdeck.terminal.emulator.row import TAIL, GridRow
from loopdeck.terminal.emulator.screen import CURSOR_SHOWN
from loopdeck.terminal.emulator.text import width_of
from loopdeck.ui.pane.browser import ScrollbackBrowser
from loopdeck.ui.pane.driver import Cursor
from loopdeck.ui.pane.view import Viewport, cropped

_REVERSE = "7"
_STEADY_BLOCK = 2

Frame = tuple[list[GridRow], Cursor | None]


def live(view: Viewport, width: int, height: int) -> Frame:
    screen, top = view.screen, view.top(height)
    rows = view.rows(top, width, height)
    if view.scrolled_to is not None and not view.lines_back(height):
        view.scrolled_to = None  # The scrollback was cleared, or the alternate screen hides it.
    if view.scrolled_to is not None:
        mark = _label(f" ↑ {view.lines_back(height)} ", _REVERSE, width)
        left = cropped(rows[0], width - len(mark.chars))
        left.pad(width - len(mark.chars))
        rows[0] = GridRow(left.chars + mark.chars, left.pens + mark.pens)
    x, y = min(screen.cursor.x, screen.columns - 1), screen.scrolled + screen.cursor.y - top
    shown = screen.has(CURSOR_SHOWN) and x < width and 0 <= y < height
    return rows, Cursor(x, y, screen.cursor_shape) if shown else None


def browsing(view: Viewport, browser: ScrollbackBrowser, width: int, height: int) -> Frame:
    """`height` rows of text, and the hint below them."""
    browser.stay_in_view(height)
    top, (line, x) = view.top(height), browser.place
    hint = f" {line - view.first + 1}/{view.last - view.first + 1}  {browser.hint}"
    while len(hint) > width and " · " in hint and not browser.is_typing:
        hint = hint.rpartition(" · ")[0]
    rows = [*view.rows(top, width, height), _label(hint.ljust(width), _REVERSE, width)]
    return rows, Cursor(x, line - top, _STEADY_BLOCK) if x < width and 0 <= line - top < height else None


def empty(height: int) -> Frame:
    return [GridRow([], []) for _ in range(height)], None


def _label(text: str, pen: Pen, width: int) -> GridRow:
    chars = [cell for char in text if width_of(char) > 0 for cell in (char, TAIL)[: width_of(char)]]
    return cropped(GridRow(chars, [pen] * len(chars)), width)
