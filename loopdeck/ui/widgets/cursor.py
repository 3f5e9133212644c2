"""A view of rows with a cursor, which keys and clicks move."""

from __future__ import annotations

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.scroll_view import ScrollView


class CursorView(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)"),
        Binding("k,up", "move(-1)"),
        Binding("space,pagedown,ctrl+d", "page(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("g,home", "page(-9999999)"),
        Binding("G,end", "page(9999999)"),
    ]
    cursor = 0

    def action_move(self, rows: int) -> None:
        raise NotImplementedError

    def action_page(self, pages: int) -> None:
        rows = pages * max(self.size.height - 2, 1)
        self.scroll_relative(y=rows, animate=False, immediate=True)
        self.action_move(rows)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.action_move(int(self.scroll_y) + offset.y - self.cursor)
