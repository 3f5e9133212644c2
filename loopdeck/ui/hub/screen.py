"""Every deck on one screen: one inbox, the agents by repository, and the selected row's card."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from loopdeck.hub.hub import Hub
from loopdeck.hub.machine import ask
from loopdeck.hub.seen import SeenDeck
from loopdeck.hub.stepping import Destination
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from loopdeck.ui import answering, attention, guidance, look
from loopdeck.ui.attention import Stop
from loopdeck.ui.hub import rows
from loopdeck.ui.hub.rows import HubRow
from loopdeck.ui.keymap import Keymap, Shortcut
from loopdeck.ui.main.sizes import PHONE_COLS, TALL_ROWS, WIDE_COLS
from loopdeck.ui.pane import outer_terminal
from loopdeck.ui.screens.base import DeckScreen
from loopdeck.ui.screens.card import WholeCard
from loopdeck.ui.screens.prompts import MenuPopup, Page, TextPrompt
from loopdeck.ui.timers import Reminder
from loopdeck.ui.widgets import bars
from loopdeck.ui.widgets.card import CardView
from loopdeck.ui.widgets.limits import LimitsPanel, busiest
from loopdeck.ui.widgets.rows import Rows
from loopdeck.ui.widgets.text import Text

SHORTCUTS = (
    Shortcut("next", "space", "Go to the next card or unread turn, in any deck"),
    Shortcut("yes", "y", "Yes, this once"),
    Shortcut("no", "n", "No"),
    Shortcut("reason", "r", "Answer in words, or say why not"),
    Shortcut("view_item", "v", "Show the card on the whole screen"),
    Shortcut("new_agent", "plus", "Start a deck in a recent repository"),
    Shortcut("filter", "slash", "Filter the decks and agents"),
    Shortcut("unfilter", "escape", "Clear the filter"),
    Shortcut("help", "question_mark", "List the keys"),
    Shortcut("detach", "q", "Leave the hub, or come back to it from a deck"),
)
"""They have the names of the deck's actions, so the owner's `keys` apply here too."""
NO_DECKS = "No deck is running.\nOne that you open with `loopdeck` in any repository shows here."
AGEING_S = 60.0
"""Limits are redrawn this often, because no event says that a reading has grown old."""
LOOK_AFTER_S = 0.15
"""An agent's screen is fetched only once the selection has rested on it."""
TWO_FRAMES_S = 0.035
NOTHING = HubRow(Content())


class HubScreen(DeckScreen[None]):
    HORIZONTAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-narrow"), (WIDE_COLS, "-wide")]  # type: ignore[misc]
    VERTICAL_BREAKPOINTS: ClassVar[list[tuple[int, str]]] = [(0, "-short"), (TALL_ROWS, "-tall")]  # type: ignore[misc]
    AUTO_FOCUS = "#decks"

    def __init__(self, hub: Hub, keys: Mapping[str, str], step_into: Callable[[Destination], None], row: str) -> None:
        """`row` is the one of the decks' list to select at first."""
        super().__init__()
        self._hub, self._step_into, self._first_row = hub, step_into, row
        chosen = {each.name: keys[each.name] for each in SHORTCUTS if each.name in keys}
        self.keymap = Keymap({"Hub": SHORTCUTS}, chosen, ())
        self.cards, self.decks = Rows(id="cards", empty="Nothing needs you."), Rows(id="decks", empty=NO_DECKS)
        self.card = CardView(answering.letters(self.keymap), id="inbox")
        self._details, self._limits = Text(id="details"), LimitsPanel(id="limits")
        self._stage = Container(self._details, self.card, id="stage")
        self._top, self._hints = bars.Bar(id="top"), bars.Bar(id="hints")
        self._card_rows: dict[str, HubRow] = {}
        self._deck_rows: dict[str, HubRow] = {}
        self._follows_cards = True
        """A card that arrives is shown, unless the owner is moving through the decks."""
        self._due = self._was_stale = False
        self._ageing = Reminder(self, self._draw_selection)
        self._after_the_row = Reminder(self, self.redraw)
        self._looked_at: object = None
        self._looking: asyncio.Task[None] | None = None
        self._agents_screen = ""

    def compose(self) -> ComposeResult:
        self.cards.border_title, self.decks.border_title = "Needs you", "Decks"
        yield self._top
        with Container(id="panels"):
            yield Container(self.cards, self.decks, self._limits, id="lists")
            yield self._stage
        yield self._hints

    def on_mount(self) -> None:
        self._stop_listening = self._hub.subscribe(self._redraw_soon)
        self.redraw()
        self.decks.select(self._first_row)
        for key, row in reversed(self._card_rows.items()):
            if row.place == self._first_row:
                self.cards.select(key)

    def on_unmount(self) -> None:
        self._stop_listening()
        if self._looking:
            self._looking.cancel()

    @property
    def row(self) -> HubRow:
        """The selected row of the list that has the focus. The card and Enter are always about it."""
        if self.focused is self.cards:
            return self._card_rows.get(self.cards.selected or "", NOTHING)
        return self._deck_rows.get(self.decks.selected or "", NOTHING)

    def subject(self) -> object:
        return self.card.item, self.row.place

    def _redraw_soon(self) -> None:
        if not self._due:
            self._due = True
            self.call_later(self._redraw_inbox_first)

    def _redraw_inbox_first(self) -> None:
        """A new card's row is painted by itself, since the card takes the focus and so repaints nearly everything."""
        before, self._due = self._card_rows, False
        self._draw_inbox()
        if self._card_rows.keys() - before.keys():
            self._after_the_row.set(TWO_FRAMES_S)
        elif not self._after_the_row.is_set:
            self.redraw()

    def _draw_inbox(self) -> None:
        self._card_rows = rows.inbox_rows(self._hub)
        self.cards.show({key: row.text for key, row in self._card_rows.items()})

    def redraw(self) -> None:
        self._draw_inbox()
        self._deck_rows = rows.deck_rows(self._hub)
        self.decks.show({key: row.text for key, row in self._deck_rows.items()})
        self.cards.can_focus = bool(self._card_rows)
        self.cards.set_class(not self._card_rows, "-empty")
        if self.is_active and (self._follows_cards or not self._card_rows or self.focused is None):
            self.set_focus(self.cards if self._card_rows else self.decks, scroll_visible=False)
        self._draw_selection()

    def _draw_selection(self) -> None:
        row = self.row
        self._draw_card(row)
        self._look_at(row)
        details = rows.details(row)
        room = self._details.size.height - details.plain.count("\n") - 2
        self._details.show(look.joined([details, self._last_lines(room)], "\n\n"))
        bars.label(self._details, rows.title(row), Content())
        self._draw_bars(row)

    def _draw_card(self, row: HubRow) -> None:
        is_stale = bool(row.deck and not row.deck.live)
        self.card.show(row.item, row.folder)
        self.card.set_class(is_stale, "-aside")
        if self._was_stale and not is_stale:
            self.card.disarm()
        self._was_stale = is_stale
        self._stage.set_class(row.item is not None, "-asking")
        if row.item and row.deck:
            fits = self.card.whole and not self.card.hides_options
            more = Content() if fits else self.keymap.hint("view_item", "shows all of it")
            lost = look.line(f"{rows.stale(row.deck)}: it takes no answer", f"bold {look.BAD}")
            bars.label(self.card, rows.card_title(row, row.item), lost if is_stale else more)

    def _look_at(self, row: HubRow) -> None:
        """Fetch the screen of an agent at rest. That of one at work would be out of date at once."""
        deck, agent = row.deck, row.agent
        at_rest = deck and deck.live and agent and agent.state is not State.WORKING and agent.provider != "shell"
        wanted = (row.place, agent, row.item) if at_rest else None
        if wanted != self._looked_at:
            self._looked_at, self._agents_screen = wanted, ""
            if self._looking:
                self._looking.cancel()
            if wanted and deck and agent:
                self._looking = asyncio.create_task(self._fetch_screen(deck, agent.name))

    async def _fetch_screen(self, deck: SeenDeck, name: str) -> None:
        await asyncio.sleep(LOOK_AFTER_S)
        with suppress(Refusal):
            self._agents_screen = str(await ask(deck.machine, deck.id, "capture", name=name))
            self._draw_selection()

    def _last_lines(self, room: int) -> Content:
        lines = re.sub(r"\n\s*\n", "\n\n", self._agents_screen).strip("\n").split("\n")[-room:] if room > 0 else []
        return Content("\n").join(look.text(each, look.MUTED).truncate(self._details.size.width) for each in lines)

    def _draw_bars(self, row: HubRow) -> None:
        decks, now, width = self._hub.decks(), time.time(), self.size.width
        live = [deck for deck in decks if deck.live]
        cards, unread = sum(len(deck.has.items) for deck in live), len(self._unread())
        windows = [window for deck in live for window in deck.has.limits.values()]
        limit = busiest(windows, now) if width >= (WIDE_COLS if cards or unread else PHONE_COLS) else Content()
        right = look.joined([bars.waiting(cards), bars.unread(unread), limit], "   ")
        self._top.show([part for part in rows.summary(decks, self._hub.machines) if part], right)
        outer_terminal.set_title(self.app, (f"({cards + unread}) " if cards + unread else "") + "hub · loopdeck")
        # Decks may use different accounts, so the panel has the limits of one.
        self._limits.draw(list(row.deck.has.limits.values()) if row.deck else [], (), now)
        bars.label(self._limits, look.line(f"Usage left · {row.deck.name}" if row.deck else ""), Content())
        if windows:
            self._ageing.set(AGEING_S)
        hint = self.keymap.hint
        answers = {"y": "yes", "n": "no"} if self.card.armed and not self._was_stale and width >= PHONE_COLS else {}
        left = [hint(action, action) for key, action in answers.items() if answering.chosen(self.card, key)]
        left += [hint("next", "next")] if cards + unread > bool(row.item) else []
        left += [look.hint("enter", "step in" if row.deck else "try now")] if row is not NOTHING else []
        left += [hint("new_agent", "start a deck"), hint("filter", "filter")]
        leave = hint("detach", "quit") if width >= PHONE_COLS else Content()
        self._hints.show([each for each in left if each], look.joined([hint("help", "help"), leave]))

    def _unread(self) -> list[str]:
        live = ((key, row) for key, row in self._deck_rows.items() if row.deck and row.deck.live)
        return [key for key, row in live if row.agent and row.agent.unread and not row.item]

    def on_key(self, event: events.Key) -> None:
        name = self.keymap.action(event.key)
        # The selection may have moved since the last frame.
        self._draw_selection()
        if name in answering.LETTERS or (not name and event.key in tuple("123456789")):
            self._answer(answering.LETTERS.get(name or "", event.key))
        elif name:
            self._perform(name)
        elif event.key == "enter":
            self._enter()
        elif event.key in ("tab", "shift+tab"):
            self._follows_cards = self.focused is self.decks
            self.set_focus(self.cards if self._follows_cards and self._card_rows else self.decks)
        else:
            self._follows_cards = self.focused is self.cards
            return
        event.stop().prevent_default()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.widget in (self.cards, self.decks):
            self._follows_cards = event.widget is self.cards

    def _perform(self, name: str) -> None:
        match name:
            case "next":
                self._next()
            case "view_item":
                self._show_whole_card()
            case "new_agent":
                self.app.attempt(self._start_deck())
            case "filter":
                self.app.attempt(self._filter())
            case "unfilter":
                self.decks.filter = ""
                self.redraw()
            case "help":
                keys = {"j k": "Move; tab changes the list", "enter": "Step into the deck", "1-9": "Choose an option"}
                keys |= {self.keymap.shown(each.name): each.label for each in SHORTCUTS if self.keymap.key(each.name)}
                self.app.push_screen(Page("Keys", look.key_table(keys)))
            case "detach" if self._may_leave():
                self.app.exit()

    def _may_leave(self) -> bool:
        """Leaving this screen would call off an answer that is on its way, or hide that it has failed."""
        if sending := self.card.busy or self._hub.sending:
            self.app.tell("Your answer is still on its way. Try again in a moment.")
        return not sending

    def _answer(self, key: str, *, clicked: bool = False) -> None:
        deck = self.row.deck
        if self.card.item is None:
            self._next(only_cards=True)
        elif deck and not deck.live:
            self.app.warn(f"{deck.name} cannot be reached, so nothing was sent. {deck.problem}")
        elif guidance.too_small(*self.app.size):
            self.app.warn("Too small to show the card, so nothing was sent.")
        elif not answering.press(self.app, self.card, key, clicked=clicked):
            self._show_whole_card()

    def _show_whole_card(self) -> None:
        if item := (row := self.row).item:
            self.app.push_screen(WholeCard(item, self.keymap, rows.card_title(row, item), row.folder))

    def _next(self, *, only_cards: bool = False) -> None:
        """Cards first, oldest first, and then unread turns."""
        cards = {key: row.item for key, row in self._card_rows.items() if row.deck and row.deck.live}
        stops = [Stop(key, key) for key in cards] + ([] if only_cards else list(map(Stop, self._unread())))
        here = next((Stop(key, key) for key, item in cards.items() if item is self.row.item), Stop(self.row.place))
        if stop := attention.after(here, stops) or next(iter(stops), None):
            chosen, self.decks.filter = self.cards if stop.item else self.decks, ""
            self._follows_cards = bool(stop.item)
            self.redraw()
            chosen.select(stop.row)
            self.set_focus(chosen)
            self._draw_selection()
            if (deck := self.row.deck) and (agent := self.row.agent) and agent.unread:
                self.app.attempt(ask(deck.machine, deck.id, "mark_read", name=agent.name))
        elif not only_cards:
            self.app.tell("Nothing needs you, and nothing is unread.")

    def _enter(self) -> None:
        row = self.row
        if row.machine:
            row.machine.retry()
        elif row.deck and not row.deck.repo:
            self.app.warn(row.deck.problem)
        elif row.deck and self._may_leave():
            self._step_into(Destination(row.deck.machine, row.deck.repo, row.agent.name if row.agent else ""))

    async def _start_deck(self) -> None:
        recent = self._hub.recent()
        labels = {key: rows.recent_text(machine.host, repo) for key, (machine, repo) in recent.items()}
        empty = "Every repository that has had a deck has one now. `loopdeck` opens a deck in a new one."
        if (key := await self.app.ask(MenuPopup("Start a deck in", labels, empty=empty))) and self._may_leave():
            self._step_into(Destination(*recent[key]))

    async def _filter(self) -> None:
        typed = await self.app.ask(TextPrompt("Filter the decks and agents", value=self.decks.filter))
        self.decks.filter, self._follows_cards = typed or "", False
        self.set_focus(self.decks)
        self.redraw()

    def on_option_list_option_highlighted(self) -> None:
        self._draw_selection()

    def on_descendant_focus(self) -> None:
        self._draw_selection()

    def on_resize(self, event: events.Resize) -> None:
        if event.size == self.app.size:
            # In rows, because Textual ignores a relative limit here.
            height = event.size.height
            self.card.scroller.styles.max_height = int(height * (0.45 if height >= TALL_ROWS else 0.33))
            self.call_after_refresh(self._draw_selection)

    def on_screen_resume(self) -> None:
        # Keys that were meant for a popup must not answer a card.
        self.card.disarm()
        self.redraw()

    def on_card_view_changed(self) -> None:
        self._draw_selection()

    def on_card_view_clicked(self, event: CardView.Clicked) -> None:
        if event.item is self.card.item:
            self._answer(event.key, clicked=True)
