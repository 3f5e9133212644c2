"""What each lane did when."""

from __future__ import annotations

from functools import partial
from itertools import groupby
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList

from loopdeck.model.loop import Phase
from loopdeck.model.story import MARKS, Timeline, TimelineRow
from loopdeck.ui import look
from loopdeck.ui.screens.base import frame
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.screens.live import RefreshingPage
from loopdeck.ui.screens.story import StoryPage
from loopdeck.ui.widgets.rows import Rows
from loopdeck.ui.widgets.text import FittedText, Text

PLAIN = {"proving": "being checked", "parked": "stopped"}
MARK_STYLES = {
    "▆": "$text-primary",
    "▂": "$text-accent",
    "✓": look.GOOD,
    "»": look.GOOD,
    "?": look.WARN,
    "‖": look.WARN,
}


class TimelinePage(RefreshingPage):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("d", "diff")]

    def __init__(self) -> None:
        super().__init__()
        self._axis, self._rows = Text(), Rows(empty="No task has started yet.")
        self._legend = FittedText(_legend, classes="status")
        hints = {"enter": "story", "d": "diff", "esc": "back"}
        self._box = frame("Timeline", hints, self._axis, self._rows, self._legend, classes="growing")

    def compose(self) -> ComposeResult:
        yield self._box

    async def update_page(self) -> None:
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


def _row(timeline: Timeline, track: TimelineRow, label: int, width: int) -> Content:
    names = [look.line(" ".join(track.lanes), "bold"), look.line(track.task), look.line(track.title, look.MUTED)]
    bar = [_marks(phase, len(list(cells))) for phase, cells in groupby(timeline.cells(track, width))]
    return Content.assemble(look.joined(names, " ").truncate(label, ellipsis=True, pad=True), " ", *bar)


def _legend(width: int) -> Content:
    phases = {word: phase for phase, (_, word) in MARKS.items()}
    entries = [Content.assemble(_marks(phase, 1), f" {PLAIN.get(word, word)}") for word, phase in phases.items()]
    return look.wrapped(entries, width, "   ")


def _marks(phase: Phase | None, count: int) -> Content:
    glyph = MARKS[phase][0] if phase else " "
    return Content.styled(glyph * count, MARK_STYLES.get(glyph, look.MUTED))
