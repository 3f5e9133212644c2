"""Pages that update on a timer while they are open, because log files and the clock send no change events."""

from __future__ import annotations

import asyncio

from textual.app import ComposeResult

from loopdeck.model.errors import Refusal
from loopdeck.ui import look
from loopdeck.ui.screens.base import ReadOnlyPopup, Scroller, frame
from loopdeck.ui.widgets.text import Text


class RefreshingPage(ReadOnlyPopup[None]):
    EVERY_S = 1.0

    def on_mount(self) -> None:
        self.run_worker(self.app.guarded(self._follow()))

    async def _follow(self) -> None:
        while True:
            if self.is_active and self.app.deck.host.attached:
                try:
                    await self.update_page()
                except Refusal as refusal:
                    self.app.warn(str(refusal))
                    if self.is_active:
                        self.dismiss(None)
                    return
            await asyncio.sleep(self.EVERY_S)

    async def update_page(self) -> None:
        raise NotImplementedError


class OutputPage(RefreshingPage):
    """Output that stays at its end, unless the owner scrolls up."""

    EVERY_S = 0.4

    def __init__(self, title: str) -> None:
        super().__init__()
        self.status, self.output = Text(classes="heading"), Text()
        self.scroller = Scroller(self.output)
        self.box = frame(title, {"j/k": "scroll", "esc": "back"}, self.status, self.scroller, classes="growing")

    def compose(self) -> ComposeResult:
        yield self.box

    def show_output(self, text: str) -> None:
        at_end = self.scroller.scroll_y >= self.scroller.max_scroll_y
        # An owner who has scrolled up is reading, so the text must not move.
        if at_end:
            self.output.show(look.text(text))
            self.scroller.scroll_end(animate=False)
