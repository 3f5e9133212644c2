"""The lines at the top of the main screen, and the title of the terminal's window."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content

from loopdeck.deck.deck import Deck
from loopdeck.model.states import State
from loopdeck.ui import look
from loopdeck.ui.keymap import Keymap
from loopdeck.ui.main.neighbours import Neighbours
from loopdeck.ui.main.sizes import PHONE_COLS, WIDE_COLS
from loopdeck.ui.main.snapshot import DeckSnapshot
from loopdeck.ui.pane import outer_terminal
from loopdeck.ui.widgets import bars
from loopdeck.ui.widgets.limits import busiest
from loopdeck.ui.widgets.progress import news_line
from loopdeck.ui.widgets.root_rows import UNCHECKED


class TopLines(VerticalGroup):
    def __init__(self, deck: Deck, keymap: Keymap, neighbours: Neighbours) -> None:
        super().__init__()
        self._deck, self._keymap, self._neighbours = deck, keymap, neighbours
        self._summary, self._unchecked, self._news = bars.Bar(id="top"), bars.Bar(id="unchecked"), bars.Bar(id="news")
        self._window_title = ""

    def compose(self) -> ComposeResult:
        yield from (self._summary, self._unchecked, self._news)

    def draw(self, snapshot: DeckSnapshot) -> None:
        self._draw_summary(snapshot)
        self.screen.set_class(self._deck.loop.unchecked, "-unchecked")
        self._unchecked.show([look.line(UNCHECKED, look.WARN)], Content())
        # The summary already counts the cards, so news of nothing else needs no line.
        news = self._deck.news.unread
        self.screen.set_class(bool(news and (news.landed or news.parked)), "-news")
        if news:
            self._news.show(news_line(news, snapshot.now), self._keymap.hint("news", "details"))
        title = (f"({len(snapshot.stops)}) " if snapshot.stops else "") + f"{self._deck.paths.root.name} · loopdeck"
        if title != self._window_title:
            self._window_title = title
            outer_terminal.set_title(self.app, title)

    def _draw_summary(self, snapshot: DeckSnapshot) -> None:
        working = sum(view.state is State.WORKING and bool(view.spec.provider) for view in snapshot.agents)
        summary = [part for part in bars.summary(self._deck.paths.root.name, working, snapshot.loop) if part]
        if snapshot.loop and snapshot.loop.state == "closed":
            summary.append(self._keymap.hint("closeout", "report"))
        cols = self.screen.size.width
        others = bars.elsewhere(self._neighbours.waiting | self._deck.visits.waiting, cols // 3)
        has_room = cols >= (WIDE_COLS if snapshot.stops or others else PHONE_COLS)
        limit = busiest(self._deck.usage.windows(), snapshot.now) if has_room else Content()
        counts = [bars.waiting(len(snapshot.items)), bars.unread(len(snapshot.stops) - len(snapshot.items))]
        self._summary.show(summary, look.joined([*counts, others, limit], "   "))
