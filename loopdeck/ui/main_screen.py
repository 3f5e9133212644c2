"""The deck on one screen: the lists, and the selected agent's live pane and card."""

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
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.model.text import printable
from loopdeck.ui import answering, attention, guidance, look
from loopdeck.ui.attention import Stop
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
WIDE_COLS = 120
PHONE_COLS = 60
LAYOUT_S = 0.05
AGEING_S = 30.0
"""The screen is redrawn this often, because no event says that a minute has passed or a limit's reading is old."""
FEW_ROWS = 20
REST_S = 0.3
CLOCKS_PER_S = 7
"""Each working agent's row has a clock, and Textual takes half a millisecond a row. Many clocks tick more slowly."""
MOVES = {"j": 1, "down": 1, "k": -1, "up": -1}
WHOLE_DIALOGS = (80, 24)
"""An agent's terminal is kept at least this large while nobody types in it, so that its dialogs can be read whole."""


@dataclass(frozen=True, slots=True)
class Action(Shortcut):
    """Something that the owner can do here. The keys, menus, help and palette are all made from these."""

    run: Callable[[MainScreen], Awaitable[object] | None]
    """A coroutine runs in the background, where it can wait for a popup. A `Refusal` is shown to the owner."""
    applies: Callable[[MainScreen], bool] = lambda screen: True


class MainScreen(DeckScreen[None]):
    HORIZONTAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-narrow"), (WIDE_COLS, "-wide")]  # type: ignore[misc]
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
        self.agents = Rows(id="agents")
        self.queue = Rows(id="queue", empty="No task is waiting.")
        self.goals = Rows(id="goals")
        self.pane = TerminalPane(leave_keys=settings.leave_keys)
        self.card = CardView(answering.letters(self.keymap), id="inbox")
        self._limits = LimitsPanel(id="limits")
        self._top, self._hints = bars.Bar(id="top"), bars.Bar(id="hints")
        self._empty_pane, self._small = Text(id="empty-pane"), Static(id="small")
        self._frame = Container(self.pane, self._empty_pane, id="pane")
        self._stage = Container(self._frame, self.card, id="stage")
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
        self.follows_cards = True
        """Until the owner's first key, the selection goes to a card by itself. After that it would surprise them."""
        self.typed_in: list[str] = []
        """The two panes that last had the keyboard, the newer at the end."""
        self._stops: list[Stop] = []
        self._gaze = attention.Gaze()
        self._glance: Timer | None = None
        self._dialog_under_keys = ""
        self._focus_is_default = True
        self._typed_ahead: list[str] | None = None
        """What the owner types while a new pane starts; None when none does."""
        self.pane.on_typed = self.note_presence

    def compose(self) -> ComposeResult:
        self.agents.border_title, self.goals.border_title = "Agents", "Goals"
        self._limits.border_title = "Usage left, and when it resets"
        yield self._top
        yield self._unchecked
        yield self._news
        with Container(id="panels"):
            yield Container(self.agents, self.goals, self.queue, self._limits, id="lists")
            yield self._stage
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
        views, items, now = self.deck.agents.views(), self.deck.inbox(), time.time()
        self.loop = loop = self.deck.loop.view() or self.deck.loop.finished
        goals = self.deck.goals.views()
        answered = self.card.answered and self.card.item not in items
        self._items, self._stops = items, attention.stops(items, views)
        self._draw_lists(views, goal_rows(goals, now), now)
        if items and (self.follows_cards or answered) and not self._cards_here() and self._is_free():
            self.agents.select(self._stops[0].row)
        self._draw_pane()
        self._draw_card()
        self._draw_bars(views, now)
        self._draw_hints()
        self._note_seen()
        rows = self.agents.option_count + self.queue.option_count
        self._rests_until = time.monotonic() + (REST_S if rows > FEW_ROWS else 0)
        # Times show seconds only in their first minute. After that, the redraw every `AGEING_S` is enough.
        ages = [now - view.since for view in views if view.state is State.WORKING]
        ages += [now - gate.since for gate in loop.gates] if loop else []
        ages += [goal.elapsed_s(now) for goal in goals if not goal.ended_at]
        (self._clock.resume if min(ages, default=60) < 60 else self._clock.pause)()

    def _is_free(self) -> bool:
        """Whether the selection can move without changing what the owner is in the middle of."""
        return self.is_active and not (self.pane.has_keyboard or self.pane.browsing or self._typed_ahead is not None)

    def _draw_lists(self, views: Sequence[AgentView], goals: Mapping[str, Content], now: float) -> None:
        loop, (cols, rows) = self.loop, self.app.size
        if abs(now - self._row_time) >= sum(view.state is State.WORKING for view in views) // CLOCKS_PER_S:
            self._row_time = now
        wide = cols >= WIDE_COLS
        width = min(max(cols * 3 // 10, 40), 56) if wide else cols
        tasks = self._queue_rows.of(loop, self.deck.pulls.of_tasks(), now)
        has_more = bool(loop or goals or tasks)
        share = (0.6 if has_more else 0.85) if wide else 0.34 if has_more else 0.42
        self.query_one("#lists").styles.width = width
        self.agents.styles.max_height = rows if wide and not has_more else int(rows * share)
        room = width - 2, int(rows * share) - 2
        agents = agent_rows(views, self._items, loop, self._row_time, room, self.deck.pulls.of_agents())
        agents |= root_lane_rows(self.deck.loop.root_agent, loop)
        self.agents.show(agents)
        for view in views if self.pane.terminal and self.agent_name not in agents else ():
            # A renamed agent keeps the selection.
            if self.deck.agents.terminal(view.spec.name) is self.pane.terminal:
                self.agents.select(view.spec.name)
        # Unless the owner is in the queue, its cursor stays at the top and does not follow a task that lands.
        self.queue.show(tasks, keep_place=self.focused not in (self.queue, None))
        if self.queue.border_title != (caption := look.joined([Content("Tasks"), progress_bar(loop)], " ")).markup:
            self.queue.border_title = caption
        self.goals.show(goals)
        lists = {self.agents: bool(agents), self.goals: bool(goals), self.queue: bool(loop or tasks)}
        shown = [each for each, filled in lists.items() if filled]
        for each, filled in lists.items():
            each.display = filled
            each.set_class(shown[-1:] == [each], "-last")
        self.set_class(not shown, "-no-lists")
        # A list loses the focus when it is hidden, and `j` and `k` would then do nothing.
        if shown and self._is_free() and not self.has_class("-zoomed"):
            self._focus_is_default |= self.focused not in shown
            if self._focus_is_default:
                self.set_focus(shown[0], scroll_visible=False)

    def _draw_bars(self, views: Sequence[AgentView], now: float) -> None:
        self.set_class(self.deck.loop.unchecked, "-unchecked")
        self._unchecked.show([look.line(UNCHECKED, look.WARN)], Content())
        # The top line already counts the cards, so news of nothing else needs no line.
        news = self.deck.news.unread
        self.set_class(bool(news and (news.landed or news.parked)), "-news")
        if news:
            self._news.show(news_line(news, now), self.keymap.hint("news", "details"))
        windows, name = self.deck.usage.windows(), self.deck.paths.root.name
        self._limits.draw(windows, filter(None, (view.spec.provider for view in views)), now)
        working = sum(view.state is State.WORKING and bool(view.spec.provider) for view in views)
        summary = [part for part in bars.summary(name, working, self.loop) if part]
        if self.loop and self.loop.state == "closed":
            summary.append(self.keymap.hint("closeout", "report"))
        limit = busiest(windows, now) if self.size.width >= (WIDE_COLS if self._stops else PHONE_COLS) else Content()
        counts = [bars.waiting(len(self._items)), bars.unread(len(self._stops) - len(self._items))]
        self._top.show(summary, look.joined([*counts, limit], "   "))
        title = (f"({len(self._stops)}) " if self._stops else "") + f"{name} · loopdeck"
        if title != self._window_title:
            self._window_title = title
            outer_terminal.set_title(self.app, title)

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
        self._guard_dialog()
        self._empty_pane.display = view is None
        self.set_class(view is None and bool(self._cards_here()), "-card-alone")
        if view is None:
            roomy = self.app.size.width >= WIDE_COLS and self.app.size.height >= TALL_ROWS
            self._empty_pane.show(guidance.empty_pane(self.keymap, self.applies, self.loop, roomy=roomy))
        _label(self._frame, pane_title(view) if view else Content(), pane_subtitle(view) if view else Content())

    def _guard_dialog(self) -> None:
        """In a pane, a dialog that opens in the middle of a sentence would take its next digit or its Enter."""
        view = self.agent if self.pane.has_keyboard else None
        name = view.spec.name if view and view.state in DIALOG_STATES else ""
        if name and name != self._dialog_under_keys:
            self.pane.wait_for_pause()
        self._dialog_under_keys = name

    def _fit(self, name: str, *, shown: bool) -> None:
        view = self.deck.agents.find(name)
        # A card takes rows from the pane but not from the terminal, so that no agent repaints because of one.
        cols, rows = (size - 2 for size in self._stage.size)
        if view is None or min(cols, rows) < 1 or not self.deck.host.attached:
            return
        if view.spec.provider and not (shown and self.pane.has_keyboard):
            cols, rows = cols if shown else max(cols, WHOLE_DIALOGS[0]), max(rows, WHOLE_DIALOGS[1])
        self.deck.agents.resize(name, cols, rows)

    def _cards_here(self) -> list[InboxItem]:
        """The cards of the selected row. No other card is shown, so an answer is always for the agent in the pane."""
        row = self.agents.selected or ""
        keys = {stop.item for stop in self._stops if stop.row == (row.partition("/")[0] or row)}
        return [item for item in self._items if item.key in keys]

    def _draw_card(self, wanted: str = "") -> None:
        items, key = self._cards_here(), wanted or (self.card.item.key if self.card.item else "")
        item = next((item for item in items if item.key == key), items[0] if items else None)
        agent = self.deck.agents.find(item.card.agent) if item else None
        self.card.show(item, agent)
        self.set_class(item is not None, "-asking")
        self.set_class(item is None and not self.pane.has_keyboard, "-toasts-below")
        if item:
            place = f"{self._items.index(item) + 1} of {len(self._items)}" if self._items[1:] else ""
            title = look.joined([heading(item.card, agent, self.deck.providers.labels()), Content(place)])
            fits = self.card.whole and not self.card.hides_options
            _label(self.card, title, Content() if fits else self.keymap.hint("view_item", "shows all of it"))

    def note_presence(self) -> None:
        self._gaze.touch()
        self.follows_cards = self._focus_is_default = False
        self._note_seen()

    def _note_seen(self) -> None:
        visible = self.is_active and self.app.app_focus and self.deck.host.attached and not self.has_class("-small")
        self._gaze.show(self.agent_name if visible else "")
        if not visible or Stop(self.agent_name) not in self._stops or (wait_s := self._gaze.seen_in_s()) is None:
            return
        if wait_s:
            self._glance = self._glance or self.set_timer(wait_s, self._end_glance)
        elif self.agent:
            self.deck.agents.mark_read(self.agent_name)

    def _end_glance(self) -> None:
        self._glance = None
        self._note_seen()

    def _draw_hints(self) -> None:
        offered = self.card.item if self.card.armed else None
        if offered and offered is not self._offered:
            # The card's answers replace the hints, so a click that was aimed at a hint must not count.
            self.come_forward()
        self._offered = offered
        if self._typed_ahead is not None:
            self._hints.show([look.line("Starting…", "bold"), look.hint("esc", "do not wait for it")], Content())
        elif self.pane.has_keyboard:
            others = self.agents.option_count > 1
            self._hints.show(guidance.typing_footer(self.keymap, self.agent_name, others), Content())
        elif self.pane.browsing:
            self._hints.show([look.line(f"Scrollback of {self.agent_name}"), look.hint("q", "back")], Content())
        else:
            stop = attention.after(self._here, self._stops)
            facts = guidance.FooterFacts(
                card=offered.card if offered else None,
                enter=self._enter_word(),
                waiting="" if stop is None else "next" if stop.item else "next unread",
                narrow=self.size.width < PHONE_COLS,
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

    def answer(self, key: str, *, clicked: bool = False) -> None:
        if not answering.press(self.app, self.card, key, clicked=clicked):
            self.show_whole_card()

    def show_whole_card(self) -> None:
        if self.card.item:
            self.app.push_screen(WholeCard(self.card.item, self.keymap))

    async def show_started(self, starting: Awaitable[StartedAgent]) -> None:
        """Give a new pane the keyboard. What the owner types before it is there is kept for it."""
        typed: list[str] = []
        self._typed_ahead = typed
        self._draw_hints()
        try:
            started = await starting
        finally:
            if waited := self._typed_ahead is typed:
                self._typed_ahead = None
                self._draw_hints()
        self.app.warn(started.warning)
        if not waited:
            return
        self.type_in(started.name)
        if typed and started.provider == "shell":
            self.deck.agents.terminal(started.name).type("".join(typed).encode(errors="replace"))
        elif typed:
            # An agent may start with a dialog, which these keys would answer.
            self.deck.drafts.keep(f"Message for {started.name}", "".join(typed).replace("\r", "\n"))
            self.app.tell(f"What you typed while {started.name} started is kept as a draft of a message to it.")

    def select(self, name: str) -> None:
        self.agents.filter, self.follows_cards = "", False
        self.redraw()
        self.agents.select(name)
        self.redraw()

    def type_in(self, name: str) -> None:
        """Select a pane and give it the keyboard, unless the owner has meanwhile begun something else."""
        if self._is_free():
            self.select(name)
            if self.focused in (self.queue, self.goals):
                self.set_focus(self.agents)
            self.pane.take_keyboard()
            self._guard_dialog()

    def neighbour(self, step: int) -> str:
        """The agent that is `step` places further down the list, going round."""
        names = [key for key in self.agents.keys if "/" not in key] or [""]
        return names[(names.index(self.agent_name) + step) % len(names) if self.agent_name in names else 0]

    @property
    def _here(self) -> Stop:
        item = self.card.item
        return next((stop for stop in self._stops if item and stop.item == item.key), Stop(self.agent_name))

    def next_stop(self) -> None:
        if Stop(self.agent_name) in self._stops:
            self.deck.agents.mark_read(self.agent_name)
        elif not self._stops:
            self.app.tell("Nothing needs you, and nothing is unread.")
        self._go_to(attention.after(self._here, self._stops))

    def next_item(self) -> None:
        self._go_to(attention.after(self._here, [stop for stop in self._stops if stop.item]))

    def _go_to(self, stop: Stop | None) -> None:
        if stop:
            self.select(stop.row)
            self._draw_card(stop.item)
            if not self.has_class("-zoomed"):
                self.set_focus(self.agents)
            if self.agent:
                self.deck.agents.mark_read(self.agent_name)

    def zoom(self) -> None:
        self.toggle_class("-zoomed")
        if self.has_class("-zoomed"):
            self.set_focus(None)
        self.redraw()

    def show_help(self) -> None:
        self.app.push_screen(Page("Keys", self.keymap.help, classes="broad"))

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
        self._draw_card()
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
        is_digit = not name and event.key in tuple("123456789")
        if self._typed_ahead is not None:
            self._type_ahead(event, self._typed_ahead)
        elif (name in answering.LETTERS or is_digit) and not self._cards_here():
            self.next_item()
        elif name:
            self.perform(name)
        elif is_digit:
            self._draw_card()
            self.answer(event.key)
        elif event.key in MOVES and self.has_class("-zoomed"):
            self.select(self.neighbour(MOVES[event.key]))
        elif event.key == "enter" and self.focused is self.queue:
            self.perform("task_menu")
        elif event.key == "enter" and self.focused is self.goals:
            self.perform("goal_menu")
        elif event.key == "enter" and self.agent:
            self._draw_pane()
            self.pane.take_keyboard()
            self._guard_dialog()
        else:
            return
        event.stop()
        event.prevent_default()

    def _type_ahead(self, event: events.Key, typed: list[str]) -> None:
        if event.key == "escape":
            self._typed_ahead = None
            self._draw_hints()
        elif event.key == "backspace":
            del typed[-1:]
        elif event.key == "enter" or event.is_printable:
            typed.append("\r" if event.key == "enter" else event.character or "")

    def on_paste(self, event: events.Paste) -> None:
        if self._typed_ahead is not None:
            # On one line, since the shell has not said yet that it can tell a paste from Enter.
            self._typed_ahead.append(" ".join(printable(event.text.replace("\r", "\n")).split()))
        elif self.agent:
            self.app.tell(f"Nothing was pasted. Press enter to type in {self.agent_name} first.")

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
            self.typed_in = [*(name for name in self.typed_in if name != self.agent_name), self.agent_name][-2:]
        self._fit(self.agent_name, shown=True)
        self.come_forward()
        self.on_screen_resume()

    def on_terminal_pane_typing_dropped(self) -> None:
        self.app.warn(f"{self.agent_name} is asking something, so it did not get your last keys. Pause, then answer.")

    def on_screen_resume(self) -> None:
        # Keys that were meant for the pane or a popup must not answer a card.
        self.card.disarm()
        self.redraw()

    def on_card_view_changed(self) -> None:
        self.redraw()

    def on_card_view_clicked(self, event: CardView.Clicked) -> None:
        if event.item is self.card.item:
            self.answer(event.key, clicked=True)

    def on_descendant_focus(self) -> None:
        self._draw_hints()


def _label(box: Container | CardView, title: Content, subtitle: Content) -> None:
    """Set the border's texts, and cause no repaint if they are the same."""
    if box.border_title != (title.markup or None):
        box.border_title = title or None
    if box.border_subtitle != (subtitle.markup or None):
        box.border_subtitle = subtitle or None
