"""The selected agent's live pane, and its card."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from loopdeck.deck.deck import Deck
from loopdeck.model.inbox import InboxItem
from loopdeck.model.states import DIALOG_STATES
from loopdeck.ui import answering, look
from loopdeck.ui.keymap import Keymap
from loopdeck.ui.main.sizes import TALL_ROWS, WIDE_COLS
from loopdeck.ui.pane import TerminalPane
from loopdeck.ui.screens.prompts import NoticePopup
from loopdeck.ui.widgets import bars
from loopdeck.ui.widgets.agent_rows import pane_subtitle, pane_title
from loopdeck.ui.widgets.card import CardView, heading
from loopdeck.ui.widgets.text import Text

LAYOUT_S = 0.05
WHOLE_DIALOGS = (80, 24)
"""An agent's terminal is kept at least this large while nobody types in it, so that its dialogs can be read whole."""


class AgentStage(Container):
    def __init__(self, deck: Deck, keymap: Keymap) -> None:
        super().__init__(id="stage")
        self._deck, self._keymap = deck, keymap
        self.agent_name = ""
        self.pane: TerminalPane = TerminalPane(leave_keys=deck.settings().leave_keys)
        self.card: CardView = CardView(answering.letters(keymap), id="inbox")
        self._empty_pane = Text(id="empty-pane")
        self._frame = Container(self.pane, self._empty_pane, id="pane")
        self._dialog_under_keys = ""

    def compose(self) -> ComposeResult:
        yield from (self._frame, self.card)

    def show_agent(self, name: str, otherwise: Callable[[], Content]) -> None:
        """`otherwise` gives the text that takes the pane's place if there is no such agent."""
        left, self.agent_name = self.agent_name, name
        view = self._deck.agents.find(name)
        terminal = self._deck.agents.terminal(name) if view else None
        if terminal is not self.pane.terminal:
            if self.pane.has_keyboard and self.screen.is_active:
                # What they go on typing must not become commands and answers.
                self.app.push_screen(NoticePopup(f"{left} has closed", Content("Its pane no longer takes your keys.")))
            self.pane.show(terminal)
            self._fit(left, shown=False)
        self._guard_dialog()
        self._empty_pane.display = view is None
        if view is None:
            self._empty_pane.show(otherwise())
        bars.label(self._frame, pane_title(view) if view else Content(), pane_subtitle(view) if view else Content())

    def show_card(self, here: Sequence[InboxItem], inbox: Sequence[InboxItem], wanted: str = "") -> None:
        """Show one of the cards `here`: the one whose key is `wanted`, or else the one that already shows."""
        key = wanted or (self.card.item.key if self.card.item else "")
        item = next((item for item in here if item.key == key), here[0] if here else None)
        agent = self._deck.agents.find(item.card.agent) if item else None
        self.card.show(item, agent.spec.cwd if agent else "")
        # A new class on the screen restyles every widget and delays the card, so set only those that have an effect.
        narrow = self.app.size.width < WIDE_COLS
        self.screen.update_classes(
            {
                "-asking": narrow and item is not None,
                "-toasts-below": narrow and item is None and not self.pane.has_keyboard,
                "-card-alone": item is not None and not self._deck.agents.find(self.agent_name),
            }
        )
        if item:
            place = f"{inbox.index(item) + 1} of {len(inbox)}" if inbox[1:] else ""
            title = look.joined([heading(item.card, agent, self._deck.providers.labels()), Content(place)])
            fits = self.card.whole and not self.card.hides_options
            bars.label(self.card, title, Content() if fits else self._keymap.hint("view_item", "shows all of it"))

    def limit_card(self, screen_rows: int) -> None:
        # The limit is in rows, because Textual ignores a relative one here and the card would hide the pane.
        self.card.scroller.styles.max_height = int(screen_rows * (0.45 if screen_rows >= TALL_ROWS else 0.33))

    def take_keyboard(self) -> None:
        self.pane.take_keyboard()
        self._guard_dialog()

    def _guard_dialog(self) -> None:
        """In a pane, a dialog that opens in the middle of a sentence would take its next digit or its Enter."""
        view = self._deck.agents.find(self.agent_name) if self.pane.has_keyboard else None
        name = view.spec.name if view and view.state in DIALOG_STATES else ""
        if name and name != self._dialog_under_keys:
            self.pane.wait_for_pause()
        self._dialog_under_keys = name

    def fit_soon(self) -> None:
        # Wait until the layout is final, because the agent repaints at every resize.
        self.set_timer(LAYOUT_S, lambda: self._fit(self.agent_name, shown=True))

    def _fit(self, name: str, *, shown: bool) -> None:
        view = self._deck.agents.find(name)
        # A card takes rows from the pane but not from the terminal, so that no agent repaints because of one.
        cols, rows = (size - 2 for size in self.size)
        if view is None or min(cols, rows) < 1 or not self._deck.host.attached:
            return
        if view.spec.provider and not (shown and self.pane.has_keyboard):
            cols, rows = cols if shown else max(cols, WHOLE_DIALOGS[0]), max(rows, WHOLE_DIALOGS[1])
        self._deck.agents.resize(name, cols, rows)

    def on_terminal_pane_resized(self) -> None:
        self.fit_soon()

    def on_terminal_pane_keyboard_changed(self) -> None:
        self.card.set_class(self.pane.has_keyboard or self.pane.browsing, "-aside")
        self._fit(self.agent_name, shown=True)
