"""A widget that shows rows of terminal cells, and repaints only what changes."""

from __future__ import annotations

from typing import Any

from textual.app import App
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

from loopdeck.terminal.emulator.row import GridRow
from loopdeck.ui.pane import paint
from loopdeck.ui.pane.driver import Cursor, RawDriver, raw_driver
from loopdeck.ui.pane.private import VisibleRegion


class CellGrid(Widget):
    """While nothing covers it, changed spans go straight to the owner's terminal; otherwise Textual composes them.

    It keeps its own copy of what is shown, and answers Textual from that. So the two ways agree, and a repaint that
    Textual starts never catches a program in the middle of a frame.
    """

    ALLOW_SELECT = False
    DEFAULT_CSS = "Surface { width: 1fr; height: 1fr; }"

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.driver: RawDriver | None = None
        self._exposure = VisibleRegion(self)
        self._cells: list[GridRow] = []
        self._cells_width = 0
        self._strips: dict[int, Strip] = {}
        self._composed: set[int] = set()
        self._caret: Cursor | None = None
        self._awaits_frame = False
        self._place: tuple[App[Any], Screen[Any]] | None = None
        """Its app and screen while it is mounted. Textual searches for them each time, and each key asks often."""

    def on_mount(self) -> None:
        self._place = self.app, self.screen
        self.driver = raw_driver(self.app)
        if self.driver:
            self.driver.canvases.append(self)

    def on_unmount(self) -> None:
        self._place = None
        if self.driver:
            self.driver.canvases.remove(self)
            self.driver = None

    @property
    def is_current(self) -> bool:
        """On the screen that is on top."""
        return self._place is not None and self._place[0].screen_stack[-1:] == [self._place[1]]

    @property
    def is_showing(self) -> bool:
        """On top, or under screens that let it show through."""
        if self.is_current:
            return True
        stack = self.app.screen_stack if self.is_attached else []
        if not stack or self.screen not in stack:
            return False
        return all(above.styles.background.a < 1 for above in stack[stack.index(self.screen) + 1 :])

    def text(self) -> list[str]:
        return [row.text().rstrip(" ") for row in self._cells]

    def change_with_next_frame(self) -> None:
        """For another agent's cells, which must not show under the last one's title and above its card."""
        self._awaits_frame = True
        self.refresh()

    def present(self, rows: list[GridRow], width: int, caret: Cursor | None) -> None:
        if self.app.no_color:
            rows = [paint.without_colour(row) for row in rows]
        moved, self._caret = caret != self._caret, caret
        if (len(rows), width) != (len(self._cells), self._cells_width):
            self._cells, self._cells_width = [GridRow(row.chars[:], row.pens[:]) for row in rows], width
            self._strips.clear()
            self.refresh()
            return
        region, output = self._exposed(), []
        for y, (old, new) in enumerate(zip(self._cells, rows, strict=True)):
            if old.chars != new.chars or old.pens != new.pens:
                self._cells[y] = GridRow(new.chars[:], new.pens[:])
                self._strips.pop(y, None)
                if region:
                    output.append(paint.difference(old, new, region.x, region.y + y, width))
                else:
                    self.refresh(Region(0, y, width, 1))
        if self.driver and (output or moved):
            self.driver.paint("".join(output))

    def render_lines(self, crop: Region) -> list[Strip]:
        # Not `render_line`: Textual would cache its result, and turn the owner's palette into the theme's colours.
        self._awaits_frame = False
        if self.driver:
            self._composed.update(crop.line_range)
        strips = [self._strip(y).crop_extend(crop.x, crop.right, None) for y in crop.line_range]
        return strips if self.is_current else [paint.on_theme(strip, self.rich_style) for strip in strips]

    def touch_up(self) -> str:
        """After a frame of Textual's: repaint the rows that Textual cannot draw exactly, such as those with emoji."""
        rows = [y for y in self._composed if y < len(self._cells) and paint.is_beyond_strips(self._cells[y])]
        self._composed.clear()
        if rows and (region := self._exposed()):
            return "".join(paint.whole(self._cells[y], region.x, region.y + y, region.width) for y in rows)
        return ""

    def cursor(self) -> Cursor | None:
        if self._caret and self.is_current:
            region = self._exposed() or self.region
            if self._caret.x < region.width and self._caret.y < region.height:
                return Cursor(region.x + self._caret.x, region.y + self._caret.y, self._caret.shape)
        return None

    def _exposed(self) -> Region | None:
        if not (self.driver and self._place and self.is_current) or self._awaits_frame:
            return None
        region = self._exposure.region(self._place[1])
        return region if region and region.size == (self._cells_width, len(self._cells)) else None

    def _strip(self, y: int) -> Strip:
        if y not in self._strips:
            self._strips[y] = paint.strip_of(
                self._cells[y] if y < len(self._cells) else GridRow([], []), self._cells_width
            )
        return self._strips[y]
