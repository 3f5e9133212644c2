"""One inbox item on the whole screen, for a long command or diff."""

from __future__ import annotations

from typing import ClassVar

from rich.cells import cell_len
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from loopdeck.model.inbox import InboxItem
from loopdeck.ui import answering, look
from loopdeck.ui.app import DeckApp
from loopdeck.ui.keymap import Keymap
from loopdeck.ui.screens.base import ReadOnlyPopup
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.widgets.card import CardView

LARGE = (120, 34)
BOX_TEXT_COLS = 80
"""Less than the box has in the stylesheet, which allows for words that wrap early."""


class WholeCard(ReadOnlyPopup[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"answer('{key}')") for key in "123456789"),
        Binding("j,down", "move(1)"),
        Binding("k,up", "move(-1)"),
        Binding("space,pagedown", "page(1)"),
        Binding("pageup", "page(-1)"),
        Binding("end", "page(9999)"),
        Binding("d,D", "diff"),
    ]

    def __init__(self, item: InboxItem, keymap: Keymap, title: Content, folder: str) -> None:
        super().__init__()
        self._item, self._keymap, self._title, self._folder = item, keymap, title, folder
        self._view = CardView(answering.letters(keymap), id="whole-card")

    def compose(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self._view.show(self._item, self._folder)
        self._view.border_title = self._title
        by_file = look.hint("d", "by file") if self._has_files else Content()
        self._view.border_subtitle = look.joined([look.hint("j/k space", "scroll"), by_file, look.hint("esc", "back")])
        self._stop_listening = self.app.cards.subscribe(lambda: self.call_later(self._leave_if_gone))

    def on_resize(self, event: events.Resize) -> None:
        """A card that needs less than half of a large screen is shown as a box of its own size."""
        card, (cols, rows) = self._item.card, self.app.size
        texts = [card.text, card.diff, card.note, *(f"{each.label} {each.detail}" for each in card.options)]
        needed = sum(cell_len(row.expandtabs()) // BOX_TEXT_COLS + 1 for text in texts for row in text.splitlines())
        self.set_class(cols >= LARGE[0] and rows >= LARGE[1] and needed <= rows // 2, "-boxed")

    def on_unmount(self) -> None:
        self._stop_listening()

    def on_screen_resume(self) -> None:
        self._view.disarm()
        self._leave_if_gone()

    def _leave_if_gone(self) -> None:
        if self.is_active and self._item not in self.app.cards.inbox():
            self.dismiss(None)

    def on_key(self, event: events.Key) -> None:
        if letter := answering.LETTERS.get(self._keymap.action(event.key) or ""):
            event.stop().prevent_default()
            self.action_answer(letter)

    def action_answer(self, key: str, clicked: bool = False) -> None:
        if not answering.press(self.app, self._view, key, clicked=clicked):
            self.action_page(1)
            self._view.disarm()

    def on_card_view_clicked(self, event: CardView.Clicked) -> None:
        self.action_answer(event.key, clicked=True)

    @property
    def _has_files(self) -> bool:
        """The hub has only the card's text, and no repository to read."""
        return bool(self._item.card.diff) and isinstance(self.app, DeckApp)

    def action_diff(self) -> None:
        if self._has_files:
            self.app.push_screen(DiffScreen(lambda: self.app.deck.review.card_diff(self._item)))

    def action_move(self, rows: int) -> None:
        self._view.scroller.scroll_relative(y=rows, animate=False, immediate=True)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * (self._view.scroller.size.height - 1))
