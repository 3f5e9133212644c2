"""A task's story, and the timeline of all lanes."""

from __future__ import annotations

import time
from functools import partial
from itertools import groupby
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList

from loopdeck.model.loop import Phase
from loopdeck.model.story import MARKS, Beat, Timeline, Track
from loopdeck.ui import look
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.screens.live import Live, Text
from loopdeck.ui.screens.prompts import Scroller, frame
from loopdeck.ui.widgets.rows import Rows

RESULTS = {True: ("✓ ", look.GOOD), False: ("✗ ", look.BAD), None: ("", "")}
FOLDED_LINES = 8
MARK_STYLES = {
    "▆": "$text-primary",
    "▂": "$text-accent",
    "✓": look.GOOD,
    "»": look.GOOD,
    "?": look.WARN,
    "‖": look.WARN,
}


class Passage(Vertical):
    """One beat. Its body is indented by the layout, so that it still is where a line wraps."""

    def __init__(self, beat: Beat) -> None:
        self._heading, self._body = Text(), Text(classes="body")
        super().__init__(self._heading, self._body)
        self.beat = beat

    def draw(self, whole: bool) -> None:
        beat, (glyph, style) = self.beat, RESULTS[self.beat.ok]
        when = time.strftime("%H:%M:%S ", time.localtime(beat.at)) if beat.at else ""
        heading = look.line(f"{glyph}{beat.heading}", f"bold {'$text-primary' if beat.round else style}")
        self._heading.show(Content.styled(when, look.MUTED) + heading)
        rows = beat.body.split("\n")
        body = look.text(beat.body)
        if not whole and (hidden := len(rows) - FOLDED_LINES) > 1:
            # Of a command's output the end says the most, and of anything else the start.
            head = 1 if beat.body.startswith(("$ ", "…")) else FOLDED_LINES
            fold = look.line(f"… {hidden} more lines; z shows them", f"italic {look.MUTED}")
            body = Content("\n").join([*map(look.text, rows[:head]), fold, *map(look.text, rows[head + hidden :])])
        self._body.show(body)
        self._body.display = bool(beat.body)
        self.set_class(beat.round, "-round")


class StoryPage(Live):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "diff"),
        Binding("z", "unfold"),
        Binding("g", "end(False)"),
        Binding("G", "end(True)"),
    ]

    def __init__(self, task: str) -> None:
        super().__init__()
        self._about, self._whole = task, False
        self._facts = Text(classes="heading")
        self._passages: list[Passage] = []
        self._scroller = Scroller(self._facts)
        hints = {"j/k": "scroll", "G": "end", "z": "unfold", "d": "diff", "esc": "back"}
        self._box = frame(task, hints, self._scroller, classes="wide")

    def compose(self) -> ComposeResult:
        yield self._box

    async def look_again(self) -> None:
        story = await self.app.deck.review.story(self._about)
        self._box.border_title = look.line(f"{story.task} {story.title}")
        facts = [Content.styled(f"{name:9}", look.MUTED) + look.line(value) for name, value in story.facts]
        self._facts.show(Content("\n").join(facts))
        while len(self._passages) > len(story.beats):
            await self._passages.pop().remove()
        new = [Passage(beat) for beat in story.beats[len(self._passages) :]]
        self._passages += new
        for passage, beat in zip(self._passages, story.beats, strict=True):
            if passage in new or passage.beat != beat:
                passage.beat = beat
                passage.draw(self._whole)
        await self._scroller.mount_all(new)

    def action_unfold(self) -> None:
        self._whole = not self._whole
        for passage in self._passages:
            passage.draw(self._whole)

    def action_end(self, last: bool) -> None:
        (self._scroller.scroll_end if last else self._scroller.scroll_home)(animate=False)

    def action_diff(self) -> None:
        self.app.push_screen(DiffScreen(partial(self.app.deck.review.task_diff, self._about)))


class TimelinePage(Live):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("d", "diff")]

    def __init__(self) -> None:
        super().__init__()
        self._axis, self._rows = Text(), Rows(empty="No task has started yet.")
        self._legend = Text(_legend())
        hints = {"enter": "story", "d": "diff", "esc": "back"}
        self._box = frame("Timeline", hints, self._axis, self._rows, self._legend, classes="wide")

    def compose(self) -> ComposeResult:
        yield self._box

    async def look_again(self) -> None:
        timeline = self.app.deck.review.timeline()
        # The box's border and padding, and a scroll bar.
        room = self.app.size.width - 5
        names = max((len(" ".join(track.lanes)) + len(track.task) for track in timeline.tracks), default=0) + 1
        label = max(min(names, room // 3), room // 4)
        width = max(room - label - 1, 20)
        self._box.border_title = look.line(f"Timeline of {timeline.loop}")
        self._axis.show(Content.styled(" " * (label + 1) + timeline.axis(width), look.MUTED))
        self._rows.show({track.task: _row(timeline, track, label, width) for track in timeline.tracks})

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.app.push_screen(StoryPage(event.option.id or ""))

    def action_diff(self) -> None:
        if task := self._rows.selected:
            self.app.push_screen(DiffScreen(partial(self.app.deck.review.task_diff, task)))


def _row(timeline: Timeline, track: Track, label: int, width: int) -> Content:
    names = [look.line(" ".join(track.lanes), "bold"), look.line(track.task), look.line(track.title, look.MUTED)]
    bar = [_marks(phase, len(list(cells))) for phase, cells in groupby(timeline.cells(track, width))]
    return Content.assemble(look.joined(names, " ").truncate(label, ellipsis=True, pad=True), " ", *bar)


def _legend() -> Content:
    phases = {word: phase for phase, (_, word) in MARKS.items()}
    entries = [Content.assemble(_marks(phase, 1), f" {word:11}") for word, phase in phases.items()]
    return Content("\n").join(Content(" ").join(row) for row in (entries[:4], entries[4:]))


def _marks(phase: Phase | None, count: int) -> Content:
    glyph = MARKS[phase][0] if phase else " "
    return Content.styled(glyph * count, MARK_STYLES.get(glyph, look.MUTED))
