"""The app that the owner sees. It only wires the deck, the terminal, the main screen and its actions together."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.screen import Screen

from loopdeck.deck.deck import Deck
from loopdeck.ui.actions import GROUPS
from loopdeck.ui.actions.agents import first_run
from loopdeck.ui.actions.morning import greet_with_morning
from loopdeck.ui.app import DeckApp
from loopdeck.ui.main_screen import MainScreen
from loopdeck.ui.palette import PaletteEntries
from loopdeck.ui.pane import outer_terminal
from loopdeck.ui.pane.driver import raw_driver
from loopdeck.ui.screens.first_run import WelcomePopup

AWAY_S = 60
"""After this long without a key, a loop that ends opens its page by itself."""


class Dashboard(DeckApp):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c,ctrl+q", "explain_leaving")]
    COMMANDS: ClassVar = {PaletteEntries}

    def __init__(self, deck: Deck) -> None:
        super().__init__(deck)
        self.up = asyncio.Event()
        self._welcoming = self._greeting = False
        self._acted_at = time.monotonic()
        self._greeted_after = ""
        self.main = MainScreen(deck, GROUPS)

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        self.deck.on_notice(self.tell)
        self.deck.alerts.called.add(lambda text: self.call_later(self._call_owner, text))
        if driver := raw_driver(self):
            driver.router.touched.add(self.deck.phone.note_presence)
        self.deck.subscribe(self._drop_needless_welcome)
        self.deck.subscribe(self._greet_after_loop)
        self.deck.host.on_attach(self._attach_changed)
        self._attach_changed(self.deck.host.attached)
        self.up.set()

    def owner_acted(self) -> None:
        self._acted_at = time.monotonic()
        self.main.note_presence()

    def _greet_after_loop(self) -> None:
        """For a terminal that stays attached all night."""
        if (loop := self.deck.loop.finished) and loop.name != self._greeted_after:
            self._greeted_after = loop.name
            if time.monotonic() - self._acted_at >= AWAY_S:
                self.call_later(lambda: self.attempt(greet_with_morning(self.main)))

    def _call_owner(self, text: str) -> None:
        wanted = self.deck.settings().notify
        if wanted.bell:
            self.bell()
        if wanted.desktop:
            self.attempt(outer_terminal.notify_desktop(self, text))

    def _attach_changed(self, attached: bool) -> None:
        outer_terminal.attach_changed(self, attached)
        self.main.neighbours.follow(attached)
        if attached:
            self.call_later(self._greet)

    def _greet(self) -> None:
        self.main.follows_cards = True
        self.main.card.disarm()
        if self.main.is_mounted:
            # At once, so that the new terminal's first frame offers no key that would be ignored.
            self.main.redraw()
        if self.deck.agents.find(name := self.deck.visits.agent_to_select) and not self.main.pane.has_keyboard:
            self.main.select(name)
        self.deck.visits.agent_to_select = ""
        self.main.stage.fit_soon()
        # Finding out whether a provider is ready loads them all, so the first frame comes first.
        self.call_after_refresh(lambda: self.attempt(self._welcome()))
        self.attempt(greet_with_morning(self.main))

    def _has_work(self) -> bool:
        return bool(self.deck.agents.views() or self.deck.loop.view() or self.deck.goals.views())

    async def _welcome(self) -> None:
        # A terminal that attaches during the start is announced twice, and must get only one welcome.
        if self._greeting:
            return
        self._greeting = True
        try:
            if await self.deck.providers.needs_first_run() and self.screen is self.main and not self._has_work():
                self._welcoming = True
                await first_run(self.main)
        finally:
            self._greeting = False

    def _drop_needless_welcome(self) -> None:
        """An agent that was started from another terminal must not wait behind the welcome."""
        if self._welcoming and self._has_work():
            self._welcoming = False
            if isinstance(self.screen, WelcomePopup):
                self.screen.call_later(self.screen.action_back)

    def action_explain_leaving(self) -> None:
        shown = self.main.keymap.shown
        self.warn(f"{shown('detach')} leaves the deck, and {shown('stop')} stops it with its agents.")

    def refresh_css(self, animate: bool = True) -> None:
        super().refresh_css(animate)
        # Textual leaves its palette out of this, so one that is open would keep the colours of the last theme.
        for screen in self.screen_stack:
            if isinstance(screen, CommandPalette):
                self.stylesheet.update(screen, animate=animate)


@contextlib.asynccontextmanager
async def shown(deck: Deck) -> AsyncIterator[None]:
    """Run the interface beside the body. If it fails, so does the body, and the keeper starts a new app."""
    app = Dashboard(deck)
    leaving = False

    async def run() -> None:
        await app.run_async()
        if not leaving:
            raise RuntimeError("The interface has failed.")

    async with asyncio.TaskGroup() as group:
        group.create_task(run())
        await app.up.wait()
        try:
            yield
        finally:
            leaving = True
            app.exit()
