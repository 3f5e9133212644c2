"""Text that is shown again and again, and repaints only when it differs."""

from __future__ import annotations

from textual.content import Content
from textual.widgets import Static


class Text(Static):
    def show(self, content: Content) -> None:
        if not (isinstance(self.content, Content) and content.is_same(self.content)):
            self.update(content)
