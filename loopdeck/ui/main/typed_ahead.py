"""What the owner types while a new pane starts."""

from __future__ import annotations

from textual import events

from loopdeck.deck.status import StartedAgent
from loopdeck.model.text import printable
from loopdeck.ui.app import DeckApp


class TypedAhead:
    def __init__(self) -> None:
        self._typed: list[str] = []

    def press(self, event: events.Key) -> None:
        if event.key == "backspace":
            del self._typed[-1:]
        elif event.key == "enter" or event.is_printable:
            self._typed.append("\r" if event.key == "enter" else event.character or "")

    def paste(self, text: str) -> None:
        # On one line, since the shell has not said yet that it can tell a paste from Enter.
        self._typed.append(" ".join(printable(text.replace("\r", "\n")).split()))

    def deliver(self, app: DeckApp, started: StartedAgent) -> None:
        text = "".join(self._typed)
        if text and started.provider == "shell":
            app.deck.agents.terminal(started.name).type(text.encode(errors="replace"))
        elif text:
            # An agent may start with a dialog, which these keys would answer.
            app.deck.drafts.keep(f"Message for {started.name}", text.replace("\r", "\n"))
            app.tell(f"What you typed while {started.name} started is kept as a draft of a message to it.")
