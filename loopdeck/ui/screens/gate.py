"""The output of the gate that runs."""

from __future__ import annotations

import time
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from loopdeck.model.figures import span
from loopdeck.ui import look
from loopdeck.ui.screens.live import OutputPage


class GateOutput(OutputPage):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "next", priority=True)]

    def __init__(self) -> None:
        super().__init__("Tests")
        self._place, self._last = 0, ""

    async def update_page(self) -> None:
        outputs = await self.app.deck.review.outputs()
        if not outputs:
            ended = (
                f"{self._last} has ended; its task's story has the result." if self._last else "No tests are running."
            )
            self.status.show(look.text(f"{ended} The next run shows here.", look.MUTED))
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
