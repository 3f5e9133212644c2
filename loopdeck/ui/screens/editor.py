"""The field in which the owner writes for an agent, and a popup that holds only that field."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Static, TextArea

from loopdeck.model.text import printable
from loopdeck.ui import look
from loopdeck.ui.app import DeckApp, InboxApp
from loopdeck.ui.pane import TerminalPane
from loopdeck.ui.screens.base import Popup, frame
from loopdeck.ui.widgets.text import FittedText

SAVE_AFTER_S = 1.0


def editor_keys(width: int) -> Content:
    keys = {"ctrl+j": "new line", "up": "history", "ctrl+g": "$EDITOR"}
    return look.wrapped([look.hint(key, label) for key, label in keys.items()], width)


class MessageEditor(TextArea):
    """Several lines of text. What is not sent stays as a draft under `draft_key`, also across a restart.

    Enter posts `Submitted`. The screen then calls `take`, which moves the text from the draft to the history.
    With `enter_submits` off, Enter starts a new line.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+j,shift+enter,alt+enter", "new_line"),
        Binding("ctrl+g", "open_editor"),
    ]
    app: InboxApp

    @dataclass
    class Submitted(Message):
        editor: MessageEditor

    def __init__(self, draft_key: str, text: str = "", *, placeholder: str = "", enter_submits: bool = True) -> None:
        """A draft takes the place of `text`."""
        super().__init__(text, compact=True, highlight_cursor_line=False, placeholder=look.line(placeholder))
        self.cursor_blink = False
        self._draft_key, self._enter_submits = draft_key, enter_submits
        self._not_a_draft = text
        self._steps_back = 0
        self._own_text = ""
        """What the owner had written before they went back in the history."""
        self._save_timer: Timer | None = None

    def on_mount(self) -> None:
        self._put(self.app.drafts.get(self._draft_key) or self.text)

    def on_unmount(self) -> None:
        self._save()

    def take(self) -> str:
        if text := self.text.strip():
            self.app.drafts.remember(text)
        self._not_a_draft, self._steps_back = self.text, 0
        self._save()
        return text

    def _put(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)

    def _save(self) -> None:
        self._save_timer = None
        browsing = self._steps_back and self.text in self.app.drafts.history()
        text = self._own_text if browsing else self.text
        self.app.drafts.keep(self._draft_key, "" if text == self._not_a_draft else text)

    def on_text_area_changed(self) -> None:
        self._save_timer = self._save_timer or self.set_timer(SAVE_AFTER_S, self._save)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter" and self._enter_submits:
            event.stop().prevent_default()
            self.post_message(self.Submitted(self))

    def on_paste(self, event: events.Paste) -> None:
        # Terminals paste line ends as CR, which the text area would then use for the whole text.
        event.stop().prevent_default()
        self._type(printable("\n".join(event.text.replace("\r\n", "\n").split("\r"))))

    def _type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def action_new_line(self) -> None:
        self._type("\n")

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self.navigator.is_first_wrapped_line(self.cursor_location) or not self._recall(1):
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self.navigator.is_last_wrapped_line(self.cursor_location) or not self._recall(-1):
            super().action_cursor_down(select)

    def _recall(self, steps: int) -> bool:
        history = self.app.drafts.history()
        if not self._steps_back or self.text not in history:
            self._own_text, self._steps_back = self.text, 0
        if not 0 <= self._steps_back + steps <= len(history):
            return False
        self._steps_back += steps
        self._put(history[-self._steps_back] if self._steps_back else self._own_text)
        return True

    def action_open_editor(self) -> None:
        if not isinstance(self.app, DeckApp):
            self.app.warn("Your editor opens in a deck's pane. Step into the deck to use it.")
        elif self.screen.is_active:
            self._save()
            self.app.attempt(self._edit_outside(screen := OwnEditorScreen()))
            self.app.push_screen(screen)

    async def _edit_outside(self, screen: OwnEditorScreen) -> None:
        try:
            self._put(printable(await screen.app.deck.drafts.edit(self.text, screen.show)))
        finally:
            if screen.is_active:
                screen.dismiss(None)


class OwnEditorScreen(ModalScreen[None]):
    """The owner's own editor on the whole screen. It has every key until it exits."""

    app: DeckApp

    def __init__(self) -> None:
        super().__init__()
        self._pane, self._pane_name = TerminalPane(), ""

    def compose(self) -> ComposeResult:
        yield frame("Your editor: save and quit to go on", {}, self._pane, classes="wide")

    def show(self, pane_name: str) -> None:
        self._pane_name = pane_name
        self.call_later(self._connect)

    def _connect(self) -> None:
        if self.is_active and self.app.deck.agents.find(self._pane_name):
            self._pane.show(self.app.deck.agents.terminal(self._pane_name))
            self._pane.take_keyboard()
            if self._pane.size.area:
                self.app.deck.agents.resize(self._pane_name, *self._pane.size)

    def on_terminal_pane_resized(self) -> None:
        self._connect()

    def on_terminal_pane_keyboard_changed(self) -> None:
        self._connect()


class MessagePrompt(Popup[str]):
    """Asks for words that an agent will read. Ends with them, or with None after Esc."""

    def __init__(
        self, title: str, about: str = "", value: str = "", *, draft_key: str = "", verb: str = "send"
    ) -> None:
        """The draft is kept under the title, unless `draft_key` is given."""
        super().__init__()
        self._title, self._about, self._verb = title, about, verb
        self._editor = MessageEditor(draft_key or title, value)

    def compose(self) -> ComposeResult:
        about = [Static(look.text(self._about, look.MUTED), classes="about")] if self._about else []
        keys = FittedText(editor_keys, classes="status")
        yield frame(self._title, {"enter": self._verb, "esc": "keep as a draft"}, *about, self._editor, keys)

    def on_message_editor_submitted(self) -> None:
        if self.is_active:
            self.dismiss(self._editor.take())
