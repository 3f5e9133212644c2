"""The deck on one screen. It joins the parts in `main/`, keeps the selection, and turns keys into actions."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widgets import OptionList, Static

from loopdeck.deck.deck import Deck
from loopdeck.deck.status import StartedAgent
from loopdeck.model.agent import AgentView
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import InboxItem
from loopdeck.model.loop import LoopView
from loopdeck.ui import answering, attention, guidance, look
from loopdeck.ui.attention import Stop
from loopdeck.ui.keymap import Keymap, Shortcut
from loopdeck.ui.main.lists import DeckLists
from loopdeck.ui.main.neighbours import Neighbours
from loopdeck.ui.main.pacing import RedrawPacer
from loopdeck.ui.main.sizes import PHONE_COLS, TALL_ROWS, WIDE_COLS
from loopdeck.ui.main.snapshot import DeckSnapshot
from loopdeck.ui.main.stage import AgentStage
from loopdeck.ui.main.top import TopLines
from loopdeck.ui.main.typed_ahead import TypedAhead
from loopdeck.ui.pane import TerminalPane
from loopdeck.ui.screens.base import DeckScreen
from loopdeck.ui.screens.card import WholeCard
from loopdeck.ui.screens.prompts import MenuPopup
from loopdeck.ui.widgets.bars import Bar
from loopdeck.ui.widgets.card import CardView, heading

MOVES = {"j": 1, "down": 1, "k": -1, "up": -1}


@frozen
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

    def __init__(self, deck: Deck, groups: Mapping[str, Sequence[Action]]) -> None:
        super().__init__()
        settings = deck.settings()
        self.deck, self.keymap = deck, Keymap(groups, settings.keys, settings.leave_keys)
        self._actions = {action.name: action for group in groups.values() for action in group}
        self.neighbours = Neighbours(deck.paths.id, self.redraw_soon)
        self._top = TopLines(deck, self.keymap, self.neighbours)
        self.lists, self.stage = DeckLists(deck), AgentStage(deck, self.keymap)
        self.agents, self.goals, self.queue = self.lists.agents, self.lists.goals, self.lists.queue
        self.pane, self.card = self.stage.pane, self.stage.card
        self._hints, self._small = Bar(id="hints"), Static(id="small")
        self.can_detach = bool(deck.host.keeper_pid) and not deck.paths.demo_mark.exists()
        self.snapshot = DeckSnapshot()
        self.follows_cards = True
        """Until the owner's first key, the selection goes to a card by itself. After that it would surprise them."""
        self.typed_in: list[str] = []
        """The two panes that last had the keyboard, the newer at the end."""
        self._pacer = RedrawPacer(self, deck, self.redraw)
        self._gaze = attention.Gaze(self, self._note_seen)
        self._offered: InboxItem | None = None
        self._typed_ahead: TypedAhead | None = None
        """None unless a new pane is starting."""
        self.pane.on_typed = self.note_presence

    def compose(self) -> ComposeResult:
        yield self._top
        yield Container(self.lists, self.stage, id="panels")
        yield self._hints
        yield self._small

    def on_mount(self) -> None:
        self._stop_listening = self.deck.subscribe(self.redraw_soon)
        self._pacer.start()
        self.redraw()

    def on_unmount(self) -> None:
        self._stop_listening()
        self.neighbours.follow(False)

    @property
    def agent_name(self) -> str:
        return self.stage.agent_name

    @property
    def agent(self) -> AgentView | None:
        return self.deck.agents.find(self.agent_name)

    @property
    def loop(self) -> LoopView | None:
        return self.snapshot.loop

    @property
    def here(self) -> Stop:
        item = self.card.item
        return next((stop for stop in self.snapshot.stops if item and stop.item == item.key), Stop(self.agent_name))

    def subject(self) -> object:
        return self.card.item, self.agent_name

    @property
    def has_keys(self) -> bool:
        return not self.pane.has_keyboard

    def redraw_soon(self) -> None:
        self._pacer.request()

    def redraw(self) -> None:
        self.snapshot = snapshot = DeckSnapshot.of(self.deck)
        answered = self.card.answered and self.card.item not in snapshot.items
        self.lists.draw(snapshot)
        self._follow_rename()
        if self._is_free() and not self.has_class("-zoomed"):
            self.lists.keep_focus()
        if snapshot.items and (self.follows_cards or answered) and not self._cards_here() and self._is_free():
            self.agents.select(snapshot.stops[0].row)
        self._draw_stage()
        self._top.draw(snapshot)
        self._draw_hints()
        self._note_seen()
        self._pacer.drawn(snapshot.items, self.agents.option_count + self.queue.option_count, snapshot.ages_s)

    def _is_free(self) -> bool:
        """Whether the selection can move without changing what the owner is in the middle of."""
        return self.is_active and not (self.pane.has_keyboard or self.pane.browsing or self._typed_ahead)

    def _follow_rename(self) -> None:
        for view in self.snapshot.agents if self.pane.terminal and not self.agent else ():
            if self.deck.agents.terminal(view.spec.name) is self.pane.terminal:
                self.agents.select(view.spec.name)

    def _cards_here(self) -> list[InboxItem]:
        """The cards of the selected row. No other card is shown, so an answer is always for the agent in the pane."""
        return self.snapshot.cards_of(self.agents.selected or "")

    def _draw_stage(self, wanted_card: str = "") -> None:
        self.stage.show_agent((self.agents.selected or "").partition("/")[0], self._first_steps)
        self.stage.show_card(self._cards_here(), self.snapshot.items, wanted_card)

    def _first_steps(self) -> Content:
        roomy = self.app.size.width >= WIDE_COLS and self.app.size.height >= TALL_ROWS
        has_agents = bool(self.snapshot.agents)
        return guidance.empty_pane(self.keymap, self.applies, self.loop, has_agents=has_agents, roomy=roomy)

    def note_presence(self) -> None:
        self._gaze.touch()
        if not self.pane.has_keyboard:
            self._pacer.note_key()
        self.follows_cards = self.lists.focus_is_default = False
        self._note_seen()

    def _note_seen(self) -> None:
        visible = self.is_active and self.app.app_focus and self.deck.host.attached and not self.has_class("-small")
        self._gaze.show(self.agent_name if visible else "")
        if visible and Stop(self.agent_name) in self.snapshot.stops and self.agent and self._gaze.has_seen():
            self.deck.agents.mark_read(self.agent_name)

    def _draw_hints(self) -> None:
        offered = self.card.item if self.card.armed else None
        if offered and offered is not self._offered:
            # The card's answers replace the hints, so a click that was aimed at a hint must not count.
            self.come_forward()
        self._offered = offered
        if self._typed_ahead:
            self._hints.show([look.line("Starting…", "bold"), look.hint("esc", "do not wait for it")], Content())
        elif self.pane.has_keyboard:
            others = self.agents.option_count > 1
            self._hints.show(guidance.typing_footer(self.keymap, self.agent_name, others), Content())
        elif self.pane.browsing:
            self._hints.show([look.line(f"Scrollback of {self.agent_name}"), look.hint("q", "back")], Content())
        else:
            stop = attention.after(self.here, self.snapshot.stops)
            facts = guidance.FooterFacts(
                card=offered.card if offered else None,
                enter=self._enter_word(),
                waiting="" if stop is None else "next" if stop.item else "next unread",
                narrow=self.size.width < PHONE_COLS,
                zoomed=self.has_class("-zoomed"),
                gate_runs=bool(self.loop and self.loop.gates),
                has_timeline=not self.deck.loop.unchecked,
                leave="hub" if self.deck.visits.from_hub else "detach" if self.can_detach else "quit",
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
        if item := self.card.item:
            title = heading(item.card, self.deck.agents.find(item.card.agent), self.deck.providers.labels())
            self.app.push_screen(WholeCard(item, self.keymap, title, self.card.folder))

    async def show_started(self, starting: Awaitable[StartedAgent]) -> None:
        """Give a new pane the keyboard. What the owner types before it is there is kept for it."""
        self._typed_ahead = typed = TypedAhead()
        self._draw_hints()
        try:
            started = await starting
        finally:
            if waited := self._typed_ahead is typed:
                self._typed_ahead = None
                self._draw_hints()
        self.app.warn(started.warning)
        if waited:
            self.type_in(started.name)
            typed.deliver(self.app, started)

    def select(self, name: str, card: str = "") -> None:
        """`card` is the key of the one to show, if the row has several."""
        self.agents.filter, self.follows_cards = "", False
        self.redraw()
        self.agents.select(name)
        self._draw_stage(card)
        self.redraw()

    def type_in(self, name: str) -> None:
        """Select a pane and give it the keyboard, unless the owner has meanwhile begun something else."""
        if self._is_free():
            self.select(name)
            if self.focused in (self.queue, self.goals):
                self.set_focus(self.agents)
            self.stage.take_keyboard()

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
        self._draw_stage()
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
        if self._typed_ahead and event.key == "escape":
            self._typed_ahead = None
            self._draw_hints()
        elif self._typed_ahead:
            self._typed_ahead.press(event)
        elif (name in answering.LETTERS or is_digit) and not self._cards_here():
            self.perform("next_item")
        elif name:
            self.perform(name)
        elif is_digit:
            self._draw_stage()
            self.answer(event.key)
        elif event.key in MOVES and self.has_class("-zoomed"):
            self.select(self.lists.neighbour(self.agent_name, MOVES[event.key]))
        elif event.key == "enter" and self.focused is self.queue:
            self.perform("task_menu")
        elif event.key == "enter" and self.focused is self.goals:
            self.perform("goal_menu")
        elif event.key == "enter" and self.agent:
            self._draw_stage()
            self.stage.take_keyboard()
        else:
            return
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        if self._typed_ahead:
            self._typed_ahead.paste(event.text)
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
        self.stage.limit_card(event.size.height)

    def on_terminal_pane_keyboard_changed(self) -> None:
        self.set_class(self.pane.has_keyboard, "-typing")
        if self.pane.has_keyboard:
            # Otherwise the pane would change while the owner types, as soon as its row stopped matching the filter.
            self.agents.filter = ""
            self.typed_in = [*(name for name in self.typed_in if name != self.agent_name), self.agent_name][-2:]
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
