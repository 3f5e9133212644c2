"""Rehearsing the next loop."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import aclosing
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content

from loopdeck.model.rehearsal import RehearsalStep, StepResult, passes, verdict
from loopdeck.ui import look
from loopdeck.ui.main_screen import MainScreen
from loopdeck.ui.plain_words import plain
from loopdeck.ui.screens.prompts import GuardedConfirm, Page

_STYLES = {StepResult.OK: look.GOOD, StepResult.WARNING: look.WARN, StepResult.FAILED: look.BAD}
_LOOK_EVERY_S = 0.5


class RunOrRehearse(GuardedConfirm):
    """It comes when a slow step ends, so none of its keys counts as part of typed text."""

    HINTS: ClassVar[dict[str, str]] = {"y": "yes", "r": "rehearse first", "n": "no"}
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "decline(True)"), Binding("n,enter", "decline(False)")]
    wants_rehearsal = False

    def action_decline(self, rehearses: bool) -> None:
        def decline() -> None:
            self.wants_rehearsal = rehearses
            self.dismiss(None)

        self.if_meant(decline)


async def rehearse(screen: MainScreen, charter: str = "") -> bool:
    """True if nothing would stop the night. The deck stays usable meanwhile, as its cards and panes are needed."""
    tried: list[RehearsalStep] = []
    async with aclosing(screen.deck.rehearsal.rehearse(charter, ask=True)) as steps:
        async for news in steps:
            if news.doing:
                screen.app.tell(f"Rehearsal: {plain(news.doing)}…")
            elif news.tried:
                tried.append(news.tried)
    # The result never takes the keyboard from a pane or a popup.
    while not screen.is_active or screen.pane.has_keyboard:
        await asyncio.sleep(_LOOK_EVERY_S)
    worst_first = sorted(tried, key=lambda each: -list(StepResult).index(each.result))

    def page(width: int) -> Content:
        rows = [row for each in worst_first for row in _rows(each, width)]
        return look.joined([look.text(plain(verdict(tried)), "bold"), *rows], "\n")

    await screen.app.ask(Page("Rehearsal", page))
    return passes(tried)


def _rows(tried: RehearsalStep, width: int) -> Iterator[Content]:
    first, *rest = tried.detail.split("\n")
    name = plain(tried.name)
    row = look.hanging(Content(f"{tried.result.glyph} "), f"{name}: {plain(first)}", width)
    yield row.stylize(_STYLES[tried.result], 0, len(name) + 2)
    yield from (look.text(f"    {row}", look.MUTED) for row in rest)
    if tried.fix:
        yield look.hanging(Content("  Fix: "), plain(tried.fix), width)
