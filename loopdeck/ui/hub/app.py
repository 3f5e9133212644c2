"""The hub's app. It ends whenever the owner steps into a deck, and a new one starts when they are back."""

from __future__ import annotations

import asyncio
import signal
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.screen import Screen

from loopdeck.background import Tasks
from loopdeck.hub.hub import Hub
from loopdeck.hub.limits import share_limits
from loopdeck.hub.machine import Machine
from loopdeck.hub.stepping import Destination, step_into
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.text import line, printable
from loopdeck.ui.app import DraftStore, InboxApp
from loopdeck.ui.hub.screen import HubScreen
from loopdeck.ui.pane import outer_terminal

APART_S = 10.0
PRESENCE_S = 15.0
"""While the owner presses keys, the decks hear of it this often."""


@frozen
class HubOptions:
    drafts: DraftStore
    log: Path
    theme: str
    keys: Mapping[str, str]
    bell: bool
    desktop: bool


class HubApp(InboxApp):
    CSS_PATH: ClassVar = ["../deck.tcss", "hub.tcss"]
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c,ctrl+q", "quit")]
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, hub: Hub, options: HubOptions, row: str = "", warning: str = "") -> None:
        """`row` is selected at first, and `warning` shown."""
        super().__init__(hub, options.drafts, options.theme, options.log)
        self._hub, self._wanted, self._warning = hub, options, warning
        self.main = HubScreen(hub, options.keys, self._step_into, row)
        self.destination: Destination | None = None
        self.row = row
        """Where the owner was when they left."""
        self._called_at, self._acted_at = -APART_S, -PRESENCE_S
        self._known: dict[str, set[str]] = {}
        """The cards that each deck had at the last look."""

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        self._stop_listening = self._hub.subscribe(self._call_owner)
        self._call_owner()
        self.warn(self._warning)

    def on_unmount(self) -> None:
        self._stop_listening()

    def owner_acted(self) -> None:
        if time.monotonic() - self._acted_at >= PRESENCE_S:
            self._acted_at = time.monotonic()
            self.attempt(self._hub.tell_presence())

    def _step_into(self, destination: Destination) -> None:
        self.destination, self.row = destination, self.main.row.place
        self.exit()

    def _call_owner(self) -> None:
        """For a new card, as its deck would if it had the terminal. A loop that runs overnight wakes nobody."""
        for deck in self._hub.decks():
            items = deck.has.items
            new = [items[id].card for id in items if id not in self._known.get(deck.key, items)]
            self._known[deck.key] = set(items)
            if new and not (deck.loop and deck.loop.overnight) and time.monotonic() - self._called_at >= APART_S:
                self._called_at = time.monotonic()
                self.call_later(self._ring, line(" · ".join(filter(None, (deck.name, new[0].agent, new[0].title)))))

    def _ring(self, text: str) -> None:
        if self._wanted.bell:
            self.bell()
        if self._wanted.desktop:
            self.attempt(outer_terminal.notify_desktop(self, printable(text)))


async def show_hub(machines: Sequence[Machine], options: HubOptions) -> None:
    """The links stay up while the owner is in a deck, so the way back is quick."""
    hub, tasks, row, warning = Hub(machines), Tasks(), "", ""
    async with hub.following():
        tasks.start(share_limits(hub))
        try:
            while True:
                app = HubApp(hub, options, row, warning)
                await _run(app)
                if app.destination is None:
                    return
                row, warning = app.row, await step_into(hub, app.destination)
        finally:
            await tasks.cancel()


async def _run(app: HubApp) -> None:
    loop, ending = asyncio.get_running_loop(), (signal.SIGHUP, signal.SIGTERM)
    # Ending in order gives the terminal back as it was.
    for number in ending:
        loop.add_signal_handler(number, app.exit)
    try:
        await app.run_async()
    finally:
        for number in ending:
            loop.remove_signal_handler(number)
    if app.return_code:
        raise Refusal("The hub's interface has failed. The decks go on.")
