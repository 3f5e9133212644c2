"""A timer that is safe to ask for again and again, with any delay."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from textual.widget import Widget


class Reminder:
    """Calls back once, on the widget's own task. Textual's `set_timer` never fires if its delay is nearly zero."""

    def __init__(self, widget: Widget, callback: Callable[[], None]) -> None:
        self._widget, self._callback = widget, callback
        self.is_set = False

    def set(self, delay_s: float) -> None:
        """Does nothing if it is set already."""
        if not self.is_set:
            self.is_set = True
            asyncio.get_running_loop().call_later(delay_s, self._widget.call_later, self._ring)

    def _ring(self) -> None:
        self.is_set = False
        self._callback()
