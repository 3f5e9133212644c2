"""Pages that follow what they show. Logs and the clock tell nobody of a change, so these look while they are up."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from loopdeck.model.errors import Refusal
from loopdeck.model.figures import span
from loopdeck.ui import look
from loopdeck.ui.screens.prompts import Popup, Scroller, frame

if TYPE_CHECKING:
    from loopdeck.ui.app import DeckApp


class Live(Popup[None]):
    EVERY_S = 1.0
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "back")]
    app: DeckApp

    def on_mount(self) -> None:
        self.run_worker(self.app.guarded(self._follow()))

    async def _follow(self) -> None:
        while True:
            if self.is_active and self.app.deck.host.attached:
                try:
                    await self.look_again()
                except Refusal as refusal:
                    self.app.warn(str(refusal))
                    if self.is_active:
                        self.dismiss(None)
                    return
            await asyncio.sleep(self.EVERY_S)

    async def look_again(self) -> None:
        raise NotImplementedError


class Text(Static):
    def show(self, content: Content) -> None:
        if not (isinstance(self.content, Content) and content.is_same(self.content)):
            self.update(content)


class Tailing(Live):
    """Output that stays at its end, unless the owner scrolls up."""

    EVERY_S = 0.4

    def __init__(self, title: str) -> None:
        super().__init__()
        self.status, self.output = Text(classes="heading"), Text()
        self.scroller = Scroller(self.output)
        self.box = frame(title, {"j/k": "scroll", "esc": "back"}, self.status, self.scroller, classes="wide")

    def compose(self) -> ComposeResult:
        yield self.box

    def show_output(self, text: str) -> None:
        at_end = self.scroller.scroll_y >= self.scroller.max_scroll_y
        # While they read, the text must not slide away under them.
        if at_end:
            self.output.show(look.text(text))
            self.scroller.scroll_end(animate=False)


class GateOutput(Tailing):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "next", priority=True)]

    def __init__(self) -> None:
        super().__init__("Gate")
        self._place, self._last = 0, ""

    async def look_again(self) -> None:
        outputs = await self.app.deck.review.outputs()
        if not outputs:
            ended = f"{self._last} has ended; its task's story has the result." if self._last else "No gate is running."
            self.status.show(look.text(f"{ended} The next one shows here.", look.MUTED))
            return
        output = outputs[self._place % len(outputs)]
        self._last = output.title
        others = look.hint("tab", f"next of {len(outputs)}") if len(outputs) > 1 else Content()
        took = look.line(span(time.time() - output.since))
        self.status.show(look.joined([look.line(f"▶ {output.title}", f"bold {look.GOOD}"), took, others]))
        self.show_output(output.text)

    def action_next(self) -> None:
        self._place += 1
        self.scroller.scroll_end(animate=False)
