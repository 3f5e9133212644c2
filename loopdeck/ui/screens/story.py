"""A task's story: what it was told, what it did, and what came of that."""

from __future__ import annotations

import time
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content

from loopdeck.model.story import StoryEntry
from loopdeck.ui import look
from loopdeck.ui.screens.base import Scroller, frame
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.screens.live import RefreshingPage
from loopdeck.ui.widgets.text import FittedText, Text

RESULTS = {True: ("✓ ", look.GOOD), False: ("✗ ", look.BAD), None: ("", "")}
FOLDED_LINES = 8


class StoryStep(Vertical):
    """One event of the story. The layout indents its body, so that wrapped lines are indented too."""

    def __init__(self, entry: StoryEntry) -> None:
        self._heading, self._body = Text(), Text(classes="body")
        super().__init__(self._heading, self._body)
        self.entry = entry

    def draw(self, whole: bool, providers: Iterable[str]) -> None:
        entry, (glyph, style) = self.entry, RESULTS[self.entry.ok]
        when = time.strftime("%H:%M:%S ", time.localtime(entry.at)) if entry.at else ""
        heading = look.line(f"{glyph}{entry.heading}", f"bold {'$text-primary' if entry.round else style}")
        self._heading.show(Content.styled(when, look.MUTED) + look.naming(heading, providers))
        rows = entry.body.split("\n")
        body = look.text(entry.body)
        if not whole and (hidden := len(rows) - FOLDED_LINES) > 1:
            # Of a command's output the end says the most, and of anything else the start.
            head = 1 if entry.body.startswith(("$ ", "…")) else FOLDED_LINES
            fold = look.line(f"… {hidden} more lines; z shows them", f"italic {look.MUTED}")
            body = Content("\n").join([*map(look.text, rows[:head]), fold, *map(look.text, rows[head + hidden :])])
        # Providers are coloured only in loopdeck's own text: in an agent's, `pi` may be the number.
        self._body.show(look.naming(body, providers) if entry.heading.endswith(" route") else body)
        self._body.display = bool(entry.body)
        self.set_class(entry.round, "-round")


class StoryPage(RefreshingPage):
    HORIZONTAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-phone"), (60, "-roomy")]  # type: ignore[misc]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "diff"),
        Binding("z", "unfold"),
        Binding("g", "end(False)"),
        Binding("G", "end(True)"),
    ]

    def __init__(self, task: str) -> None:
        super().__init__()
        self._about, self._whole = task, False
        self._facts = FittedText(lambda width: Content(), classes="heading")
        self._steps: list[StoryStep] = []
        self._scroller = Scroller(self._facts)
        hints = {"j/k": "scroll", "G": "end", "z": "unfold", "d": "diff", "esc": "back"}
        self._box = frame(task, hints, self._scroller, classes="wide")

    def compose(self) -> ComposeResult:
        yield self._box

    async def update_page(self) -> None:
        story = await self.app.deck.review.story(self._about)
        self._box.border_title = look.line(f"{story.task} {story.title}")
        facts = [(Content.styled(f"{name:9}", look.MUTED), value) for name, value in story.facts]
        self._facts.fit(lambda width: Content("\n").join(look.hanging(name, value, width) for name, value in facts))
        while len(self._steps) > len(story.beats):
            await self._steps.pop().remove()
        new = [StoryStep(entry) for entry in story.beats[len(self._steps) :]]
        self._steps += new
        for step, entry in zip(self._steps, story.beats, strict=True):
            if step in new or step.entry != entry:
                step.entry = entry
                step.draw(self._whole, self.app.deck.providers.labels())
        await self._scroller.mount_all(new)

    def action_unfold(self) -> None:
        self._whole = not self._whole
        for step in self._steps:
            step.draw(self._whole, self.app.deck.providers.labels())

    def action_end(self, last: bool) -> None:
        (self._scroller.scroll_end if last else self._scroller.scroll_home)(animate=False)

    def action_diff(self) -> None:
        self.app.push_screen(DiffScreen(partial(self.app.deck.review.task_diff, self._about)))
