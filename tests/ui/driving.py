"""Drives the interface as its owner does: presses keys, and waits for what the screen shows."""

import asyncio
import contextlib
import time

from textual.pilot import Pilot

from loopdeck.model.states import State
from loopdeck.ui.dashboard import Dashboard
from loopdeck.ui.pane.router import Input, InputRouter
from tests.harness import deck_at
from tests.support import PATIENCE_S, eventually

CALM_TURNS = 4
"""Turns of the event loop in which a popup's result reaches the work that waits for it, with no widget busy."""


class PatientPilot(Pilot):
    """Textual's pilot goes on as soon as the process uses no CPU, which is also the case while it waits for a core."""

    typing = None
    """The router of the words that were last typed at once."""

    async def catch_up(self):
        """Wait until every widget has handled its messages and those that they caused, and the screen is laid out."""
        calm, deadline = 0, time.monotonic() + PATIENCE_S
        while calm < CALM_TURNS and self.app.is_running:
            busy = [node for node in (self.app, *self.app._registry) if _is_busy(node)]
            busy += [self.typing] if self.typing and self.typing.busy else []
            assert time.monotonic() < deadline, f"these never came to rest: {busy}"
            calm = 0 if busy else calm + 1
            if calm == 1 and self.app.screen_stack:
                self.app.screen._on_timer_update()
            await asyncio.sleep(0.001 if busy else 0)

    async def press(self, *keys):
        for key in keys:
            await self.app._press_keys([key])
            await self.catch_up()

    async def pause(self, delay=None):
        await super().pause(delay)
        await self.catch_up()


def _is_busy(node):
    queue = node._message_queue
    return node._task and not node._task.done() and not (queue.empty() and queue.ready_event._waiters)


class Owner:
    def __init__(self, deck, app, pilot):
        self.deck, self.app, self.pilot = deck, app, PatientPilot(pilot.app)

    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        value = await eventually(condition, self.text)
        await self.pilot.catch_up()
        return value

    async def see(self, words):
        await self.until(lambda: words in self.text())

    async def reach(self, kind):
        """Wait for a screen of this class, and return it. Its words may be on the screen below it too."""
        return await self.until(lambda: isinstance(self.app.screen, kind) and self.app.screen)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def settled(self):
        """Wait until a key that settles something would count, and not be taken for typing."""
        await self.pilot.catch_up()
        await self.until(lambda: self.app.screen.takes_keys and self.app.keystrokes.quiet)

    async def mistype(self, words):
        """Type words that were meant for something else, and see that the screen stays."""
        screen = self.app.screen
        self.app.clear_notifications()
        await self.until(lambda: "looked like typing" not in self.text())
        await self.settled()
        type_at_once(self, words)
        await self.see("looked like typing")
        await self.settled()
        assert screen.is_active, words

    async def click(self, words):
        await self.see(words)
        await self.pilot.pause()
        rows = (await eventually(lambda: words in (text := self.text()) and text, self.text)).split("\n")
        y, row = next((y, row) for y, row in enumerate(rows) if words in row)
        await self.pilot.click(offset=(row.index(words) + 2, y))

    async def choose(self, label):
        """In the palette."""
        await self.press("colon")
        await self.see("Search for commands")
        self.app.screen.query_one("CommandInput").value = label
        found = self.app.screen.query_one("CommandList")
        await self.until(lambda: found.highlighted_option and label in found.highlighted_option.hit.text)
        await self.press("enter")

    def style_of(self, words):
        y, row = next((y, row) for y, row in enumerate(self.text().split("\n")) if words in row)
        return self.app.screen.get_style_at(row.index(words), y)

    async def go_to_card(self, words):
        """Bring up the card with these words, and wait until it takes a key."""
        main = self.app.main

        def has_words(item):
            return item and words in f"{item.card.title}\n{item.card.text}"

        await self.until(lambda: main.is_active and any(map(has_words, main.snapshot.items)))
        if main.pane.has_keyboard:
            await self.press("ctrl+backslash")
        while not has_words(main.card.item):
            await self.until(lambda: self.app.keystrokes.quiet)
            await self.press("i")
        await self.until(lambda: main.card.armed and self.app.keystrokes.quiet)

    async def answer(self, words, *keys):
        """Press each key on the card with these words, and wait until it has taken effect."""
        await self.go_to_card(words)
        for key in keys:
            await self.press(key)
            await self.until(lambda: not self.app.keystrokes.holding)
            await self.pilot.pause()

    async def start(self, name, prompt="", until=State.IDLE):
        await self.deck.agents.new(name, provider="standin", worktree=False, prompt=prompt)
        await self.deck.agents.wait(name, (until,), 60)

        def is_drawn():
            drawn = self.app.main.snapshot
            states = {view.spec.name: view.state for view in drawn.agents}
            return states.get(name) is self.deck.agents.view(name).state and list(drawn.items) == self.deck.inbox()

        await self.until(is_drawn)


def type_at_once(owner, text):
    """As from a terminal: without the pilot's wait after each key, which a busy machine could stretch into a pause."""
    router = owner.pilot.typing = InputRouter(owner.app, owner.app.post_message)
    owner.app.keystrokes._is_behind = lambda: router.busy
    router.route([Input("text", text.encode())])


@contextlib.asynccontextmanager
async def at_the_deck(root, size=(120, 40), *, welcomed=True):
    async with deck_at(root) as deck:
        if welcomed:

            async def no():
                return False

            deck.providers.needs_first_run = no
        app = Dashboard(deck)
        async with app.run_test(size=size, notifications=True) as pilot:
            owner = Owner(deck, app, pilot)
            await owner.pilot.catch_up()
            yield owner
