"""What every screen can ask of the app: the deck, work in the background, popups and toasts."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar, Protocol, TypeVar

from textual import events
from textual.app import App
from textual.screen import Screen

from loopdeck.deck.deck import Deck
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.reading import Choice
from loopdeck.model.text import printable
from loopdeck.ui.keystrokes import Keystrokes
from loopdeck.ui.pane import RawDriver
from loopdeck.ui.pane.driver import raw_driver

log = logging.getLogger(__name__)
T = TypeVar("T")


class CardSource(Protocol):
    """A deck, or the hub."""

    @property
    def subscribe(self) -> Callable[[Callable[[], object]], Callable[[], None]]: ...
    def inbox(self) -> list[InboxItem]: ...
    async def choose(self, id: str, choice: Choice) -> None: ...


class DraftStore(Protocol):
    def get(self, key: str) -> str: ...
    def keep(self, key: str, text: str) -> None: ...
    def history(self) -> list[str]: ...
    def remember(self, text: str) -> None: ...


class InboxApp(App[None], inherit_bindings=False):
    """What a deck's app and the hub's share, so that a card is answered in the same guarded way in both."""

    def __init__(self, cards: CardSource, drafts: DraftStore, theme: str, log_file: Path) -> None:
        super().__init__(driver_class=RawDriver)
        self.cards, self.drafts, self._log_file = cards, drafts, log_file
        if theme not in self.available_themes:
            raise Refusal(f'There is no theme "{theme}". There are: {", ".join(self.available_themes)}.')
        self.theme = theme
        self.animation_level = "none"
        self.keystrokes = Keystrokes(self.warn, lambda: bool((driver := raw_driver(self)) and driver.router.busy))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste | events.MouseDown) and not event.is_forwarded:
            self.owner_acted()
            if isinstance(event, events.MouseDown):
                self.keystrokes.clicked()
            elif not self.keystrokes.admits(event):
                return
        await super().on_event(event)

    def owner_acted(self) -> None:
        """Called for every key, paste and click, before it has any effect."""

    def attempt(self, work: Awaitable[object]) -> None:
        """Run in the background."""
        self.run_worker(self.guarded(work))

    async def guarded(self, work: Awaitable[object]) -> None:
        """Show a refusal or an exception as a warning, so that one failed action does not end the app."""
        try:
            await work
        except Refusal as refusal:
            self.warn(str(refusal))
        except Exception as error:
            log.exception("an action failed")
            self.warn(f"loopdeck has a bug here ({error!r}). The details are in {self._log_file}.")

    async def ask(self, popup: Screen[T]) -> T:
        """Show a popup and wait for its result. Textual allows that only in work that `attempt` has started."""
        return await self.push_screen_wait(popup)

    def tell(self, text: str) -> None:
        self.notify(printable(text), markup=False)

    def warn(self, text: str) -> None:
        if text:
            self.notify(printable(text), severity="warning", markup=False, timeout=10)


class DeckApp(InboxApp):
    CSS_PATH: ClassVar = ["deck.tcss", "review.tcss", "beside.tcss", "pages.tcss"]

    def __init__(self, deck: Deck) -> None:
        super().__init__(deck, deck.drafts, deck.settings().theme, deck.paths.log)
        self.deck = deck
