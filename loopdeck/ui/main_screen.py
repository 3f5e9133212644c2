"""The deck on one screen: agents, queue, the live pane and the inbox."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.timer import Timer
from textual.widgets import OptionList, Static

from loopdeck.deck.deck import Deck
from loopdeck.deck.status import StartedAgent
from loopdeck.model.agent import AgentView
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.loop import LoopView
from loopdeck.model.states import State
from loopdeck.ui import answering, guidance, look
from loopdeck.ui.keymap import Keymap, Shortcut
from loopdeck.ui.pane import TerminalPane, outer_terminal
from loopdeck.ui.screens.base import DeckScreen
from loopdeck.ui.screens.card import WholeCard
from loopdeck.ui.screens.prompts import MenuPopup, NoticePopup, Page
from loopdeck.ui.widgets import bars
from loopdeck.ui.widgets.agent_rows import agent_rows, pane_subtitle, pane_title
from loopdeck.ui.widgets.card import CardView, heading
from loopdeck.ui.widgets.goal_rows import goal_rows
from loopdeck.ui.widgets.limits import LimitsPanel, busiest
from loopdeck.ui.widgets.progress import news_line, progress_bar
from loopdeck.ui.widgets.queue_rows import QueueRows
from loopdeck.ui.widgets.root_rows import UNCHECKED, root_lane_rows
from loopdeck.ui.widgets.rows import Rows
from loopdeck.ui.widgets.text import Text

TALL_ROWS = 34
LAYOUT_S = 0.05
AGEING_S = 30.0
"""The screen is redrawn this often, because no event says that a reading of a limit has aged or expired."""
FEW_ROWS = 20
REST_S = 0.3
CLOCKS_PER_S = 7
"""Each working agent's row has a clock, and Textual takes half a millisecond a row. Many clocks tick more slowly."""
WHOLE_DIALOGS = (80, 24)
"""An agent's terminal is kept at least this large while nobody types in it, so that its dialogs can be read whole."""


@dataclass(frozen=True, slots=True)
class Action(Shortcut):
    """Something that the owner can do here. The keys, menus, help and palette are all made from these."""

    run: Callable[[MainScreen], Awaitable[object] | None]
    """A coroutine runs in the background, where it can wait for a popup. A `Refusal` is shown to the owner."""
    applies: Callable[[MainScreen], bool] = lambda screen: True


class MainScreen(DeckScreen[None]):
    HORIZONTAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-narrow"), (120, "-wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-short"), (TALL_ROWS, "-tall")]  # type: ignore[misc]
    AUTO_FOCUS = "#agents"
    deck: Deck
    pane: TerminalPane
    card: CardView
    agent_name: str

    def __init__(self, deck: Deck, groups: Mapping[str, Sequence[Action]]) -> None:
        super().__init__()
        settings = deck.settings()
        self.deck, self.keymap = deck, Keymap(groups, settings.keys, settings.leave_keys)
        self._actions = {action.name: action for group in groups.values() for action in group}
        self.agents = Rows(id="agents", empty=f"No agents yet. Press {self.keymap.shown('new_agent')} to start one.")
        self.queue = Rows(id="queue")
        self.goals = Rows(id="goals")
        self.pane = TerminalPane(leave_keys=settings.leave_keys)
        self.card = CardView(answering.letters(self.keymap), id="inbox")
        self._limits = LimitsPanel(id="limits")
        self._top, self._hints = bars.Bar(id="top"), bars.Bar(id="hints")
        self._empty_pane, self._small = Text(id="empty-pane"), Static(id="small")
        self._frame = Container(self.pane, self._empty_pane, id="pane")
        self._unchecked = bars.Bar(id="unchecked")
        self._news = bars.Bar(id="news")
        self.agent_name = ""
        self.can_detach = bool(deck.host.keeper_pid) and not deck.paths.demo_mark.exists()
        self.loop: LoopView | None = None
        self._due = False
        self._row_time = 0.0
        self._queue_rows = QueueRows()
        self._items: list[InboxItem] = []
        self._offered: InboxItem | None = None
        self._rests_until = 0.0
        self._rest: Timer | None = None
        self._window_title = ""

    def compose(self) -> ComposeResult:
        self.agents.border_title, self.queue.border_title = "Agents", "Queue"
        self.goals.border_title = "Goals"
        self._limits.border_title = "Limits: left, and next reset"
        yield self._top
        yield self._unchecked
        yield self._news
        with Container(id="panels"):
            yield Container(self.agents, self.goals, self.queue, self._limits, id="lists")
            yield Container(self._frame, self.card, id="stage")
        yield self._hints
        yield self._small

    def on_mount(self) -> None:
        self._stop_listening = self.deck.subscribe(self.redraw_soon)
        self._clock = self.set_interval(1, self.redraw_soon, pause=True)
        self.set_interval(AGEING_S, self.redraw)
        self.redraw()

    def on_unmount(self) -> None:
        self._stop_listening()

    @property
    def agent(self) -> AgentView | None:
        return self.deck.agents.find(self.agent_name)

    def subject(self) -> object:
        return self.card.item, self.agent_name

    @property
    def has_keys(self) -> bool:
        return not self.pane.has_keyboard

    def redraw_soon(self) -> None:
        if not self.deck.host.attached:
            return
        # Long lists are repainted less often, to spare a busy loop the CPU. A change in the inbox shows at once.
        wait_s = self._rests_until - time.monotonic()
        if wait_s > 0 and self.deck.inbox() == self._items:
            self._rest = self._rest or self.set_timer(wait_s, self._end_rest)
        elif not self._due:
            self._due = True
            self.call_later(self.redraw)

    def _end_rest(self) -> None:
        self._rest = None
        self.redraw_soon()

    def redraw(self) -> None:
        self._due = False
        views, now = self.deck.agents.views(), time.time()
        self.loop = loop = self.deck.loop.view() or self.deck.loop.finished
        working = sum(view.state is State.WORKING for view in views)
        if abs(now - self._row_time) >= working // CLOCKS_PER_S:
            self._row_time = now
        self.agents.show(agent_rows(views, loop, self._row_time) | root_lane_rows(self.deck.loop.root_agent, loop))
        self.set_class(self.deck.loop.unchecked, "-unchecked")
        self._unchecked.show([look.line(UNCHECKED, look.WARN)], Content())
        self.queue.when_empty(guidance.empty_queue(self.keymap, loop))
        # Unless the owner is in the queue, its cursor stays at the top and does not follow a task that lands.
        self.queue.show(self._queue_rows.of(loop, now), keep_place=self.focused not in (self.queue, None))
        if self.queue.border_title != (caption := look.joined([Content("Queue"), progress_bar(loop)], " ")).markup:
            self.queue.border_title = caption
        self.set_class(self.deck.news.unread is not None, "-news")
        if news := self.deck.news.unread:
            self._news.show(news_line(news, now), self.keymap.hint("news", "details"))
        self.goals.show(goals := goal_rows(self.deck.goals.views(), now))
        self.goals.display, self.queue.display = bool(goals), bool(loop) or not goals
        self._draw_pane()
        self._draw_inbox()
        self._items = self.deck.inbox()
        count = len(self._items)
        windows = self.deck.usage.windows()
        self._limits.draw(windows, filter(None, (view.spec.provider for view in views)), now)
        limit = busiest(windows, now) if self.size.width >= WHOLE_DIALOGS[0] else Content()
        right = look.joined([limit, bars.waiting(count)], "   ")
        summary = bars.summary(self.deck.paths.root.name, loop)
        if loop and loop.state == "closed":
            summary.insert(2, self.keymap.hint("closeout", "closeout"))
        self._top.show(summary, right)
        self._draw_hints()
        title = (f"({count}) " if count else "") + f"{self.deck.paths.root.name} · loopdeck"
        if title != self._window_title:
            self._window_title = title
            outer_terminal.set_title(self.app, title)
        rows = self.agents.option_count + self.queue.option_count
        self._rests_until = time.monotonic() + (REST_S if rows > FEW_ROWS else 0)
        counting = working or (loop and loop.gates) or goals
        (self._clock.resume if counting else self._clock.pause)()

    def _draw_pane(self) -> None:
        left, self.agent_name = self.agent_name, (self.agents.selected or "").partition("/")[0]
        view = self.agent
        terminal = self.deck.agents.terminal(self.agent_name) if view else None
        if terminal is not self.pane.terminal:
            if self.pane.has_keyboard and self.is_active:
                # What they go on typing must not become commands and answers.
                self.app.push_screen(NoticePopup(f"{left} has closed", Content("Its pane no longer takes your keys.")))
            self.pane.show(terminal)
            self._fit(left, shown=False)
        self._empty_pane.display = view is None
        if view is None:
            self._empty_pane.show(guidance.empty_pane(self.keymap, self.applies, self.loop))
        _label(self._frame, pane_title(view) if view else Content(), pane_subtitle(view) if view else Content())

    def _fit(self, name: str, *, shown: bool) -> None:
        view = self.deck.agents.find(name)
        cols, rows = self.pane.size
        if view is None or not (cols and rows and self.deck.host.attached):
            return
        if view.spec.provider and not (shown and self.pane.has_keyboard):
            cols, rows = cols if shown else max(cols, WHOLE_DIALOGS[0]), max(rows, WHOLE_DIALOGS[1])
        self.deck.agents.resize(name, cols, rows)

    def _draw_inbox(self, step: int = 0) -> None:
        items, shown = self.deck.inbox(), self.card.item
        place = next((place for place, item in enumerate(items) if shown and item.key == shown.key), 0)
        place = (place + step) % len(items) if items else 0
        self.card.show(items[place] if items else None)
        title = [Content("Inbox")]
        if items:
            about = heading(items[place].card, self.deck.providers.labels())
            title = [Content(f"Inbox {place + 1}/{len(items)}"), about]
        if self.pane.has_keyboard:
            more = look.keyed(self.keymap.leave, "to answer") if items else Content()
        else:
            fits = self.card.whole and not self.card.hides_options
            more = Content() if fits else self.keymap.hint("view_item", "shows all of it")
        _label(self.card, look.joined(title), more)

    def _draw_hints(self) -> None:
        offered = self.card.item if self.card.armed else None
        if offered and offered is not self._offered:
            # The card's answers replace the hints, so a click that was aimed at a hint must not count.
            self.come_forward()
        self._offered = offered
        if self.pane.has_keyboard:
            self._hints.show(
                [look.line(f"Typing in {self.agent_name}"), look.keyed(self.keymap.leave, "leave")], Content()
            )
        elif self.pane.browsing:
            self._hints.show([look.line(f"Scrollback of {self.agent_name}"), look.hint("q", "back")], Content())
        else:
            facts = guidance.FooterFacts(
                card=offered.card if offered else None,
                enter=self._enter_word(),
                zoomed=self.has_class("-zoomed"),
                gate_runs=bool(self.loop and self.loop.gates),
                has_timeline=not self.deck.loop.unchecked,
                can_detach=self.can_detach,
            )
            self._hints.show(*guidance.footer(self.keymap, self.applies, facts))

    def _enter_word(self) -> str:
        if self.focused is self.goals:
            return "goal"
        if self.focused is self.queue:
            return "task" if self.queue.selected else ""
        return "type" if self.agent else ""

    def applies(self, action: str) -> bool:
        return self._actions[action].applies(self)

    def answer(self, key: str) -> None:
        if not answering.press(self.app, self.card, key):
            self.show_whole_card()

    def show_whole_card(self) -> None:
        if self.card.item:
            self.app.push_screen(WholeCard(self.card.item, self.keymap))

    async def show_started(self, starting: Awaitable[StartedAgent]) -> None:
        started = await starting
        self.app.warn(started.warning)
        if not self.pane.has_keyboard:
            self.select(started.name)

    def select(self, name: str) -> None:
        self.agents.filter = ""
        self.redraw()
        self.agents.select(name)
        self.redraw()

    def next_item(self) -> None:
        self._draw_inbox(1)

    def zoom(self) -> None:
        self.toggle_class("-zoomed")
        self._draw_hints()

    def show_help(self) -> None:
        self.app.push_screen(Page("Keys", self.keymap.help()))

    async def offer(self, title: str, actions: Sequence[Action]) -> None:
        """A menu of those actions that apply."""
        rows = {
            action.name: Content.assemble((f"{self.keymap.shown(action.name):3}", look.KEY), action.label)
            for action in actions
            if action.applies(self)
        }
        before = self.agent_name, self.queue.selected
        if name := await self.app.ask(MenuPopup(title, rows, shortcut=self.keymap.action)):
            if (self.agent_name, self.queue.selected) != before:
                raise Refusal("The selection changed while the menu was open, so nothing was done.")
            self.perform(name)

    def perform(self, name: str) -> None:
        self._draw_pane()
        action = self._actions[name]
        try:
            if action.applies(self) and (work := action.run(self)):
                self.app.attempt(work)
        except Refusal as refusal:
            self.app.warn(str(refusal))

    def on_key(self, event: events.Key) -> None:
        if self.pane.has_keyboard or self.pane.browsing:
            return
        name = self.keymap.action(event.key)
        if self.has_class("-small") and name != "detach":
            return
        if name:
            self.perform(name)
        elif event.key in tuple("123456789"):
            self.answer(event.key)
        elif event.key == "enter" and self.focused is self.queue:
            self.perform("task_menu")
        elif event.key == "enter" and self.focused is self.goals:
            self.perform("goal_menu")
        elif event.key == "enter" and self.agent:
            self._draw_pane()
            self.pane.take_keyboard()
        else:
            return
        event.stop()
        event.prevent_default()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self.redraw()

    def on_resize(self, event: events.Resize) -> None:
        if event.size != self.app.size:
            return
        complaint = guidance.too_small(*event.size)
        if complaint or self.has_class("-small"):
            self._small.update(complaint)
            self.set_class(bool(complaint), "-small")
            self.card.disarm()
        self.redraw_soon()
        # The limit is in rows, because Textual ignores a relative one here and the card would hide the pane.
        rows = event.size.height
        self.card.scroller.styles.max_height = int(rows * (0.45 if rows >= TALL_ROWS else 0.33))

    def on_terminal_pane_resized(self) -> None:
        # Wait until the layout is final, because the agent repaints at every resize.
        self.set_timer(LAYOUT_S, lambda: self._fit(self.agent_name, shown=True))

    def on_terminal_pane_keyboard_changed(self) -> None:
        self.set_class(self.pane.has_keyboard, "-typing")
        self.card.set_class(self.pane.has_keyboard or self.pane.browsing, "-aside")
        if self.pane.has_keyboard:
            # Otherwise the pane would change while the owner types, as soon as its row stopped matching the filter.
            self.agents.filter = ""
        self._fit(self.agent_name, shown=True)
        self.come_forward()
        self.on_screen_resume()

    def on_screen_resume(self) -> None:
        # Keys that were meant for the pane or a popup must not answer a card.
        self.card.disarm()
        self.redraw()

    def on_card_view_changed(self) -> None:
        self.redraw()

    def on_card_view_clicked(self, event: CardView.Clicked) -> None:
        if event.item is self.card.item:
            self.answer(event.key)

    def on_descendant_focus(self) -> None:
        self._draw_hints()


def _label(box: Container | CardView, title: Content, subtitle: Content) -> None:
    """Set the border's texts, and cause no repaint if they are the same."""
    if box.border_title != (title.markup or None):
        box.border_title = title or None
    if box.border_subtitle != (subtitle.markup or None):
        box.border_subtitle = subtitle or None
