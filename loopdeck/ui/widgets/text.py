"""Text that is shown again and again, and repaints only when it differs."""

from __future__ import annotations

from collections.abc import Callable

from textual.content import Content
from textual.widgets import Static

USUAL_COLS = 72


class Text(Static):
    def show(self, content: Content) -> None:
        if not (isinstance(self.content, Content) and content.is_same(self.content)):
            self.update(content)


class FittedText(Text):
    """Text that is laid out again for each width."""

    def __init__(self, draw: Callable[[int], Content], *, classes: str = "") -> None:
        super().__init__(draw(USUAL_COLS), classes=classes)
        self._draw = draw

    def fit(self, draw: Callable[[int], Content]) -> None:
        self._draw = draw
        self.on_resize()

    def on_resize(self) -> None:
        self.show(self._draw(self.size.width or USUAL_COLS))
