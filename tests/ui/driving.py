"""Drives the interface as its owner does: presses keys, and waits for what the screen shows."""

import contextlib

from loopdeck.model.states import State
from loopdeck.ui.dashboard import Dashboard
from loopdeck.ui.pane.router import Input, InputRouter
from tests.harness import deck_at
from tests.support import eventually


class Owner:
    def __init__(self, deck, app, pilot):
        self.deck, self.app, self.pilot = deck, app, pilot

    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        return await eventually(condition, self.text)

    async def see(self, words):
        await self.until(lambda: words in self.text())

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def settled(self):
        """Wait until a key that settles something would count, and not be taken for typing."""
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
        y, row = next((y, row) for y, row in enumerate(self.text().split("\n")) if words in row)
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

        await self.until(lambda: main.is_active and any(map(has_words, self.deck.inbox())))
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


def type_at_once(owner, text):
    """As from a terminal: without the pilot's wait after each key, which a busy machine could stretch into a pause."""
    InputRouter(owner.app, owner.app.post_message).route([Input("text", text.encode())])


@contextlib.asynccontextmanager
async def at_the_deck(root, size=(120, 40), *, welcomed=True):
    async with deck_at(root) as deck:
        if welcomed:

            async def no():
                return False

            deck.providers.needs_first_run = no
        app = Dashboard(deck)
        async with app.run_test(size=size, notifications=True) as pilot:
            yield Owner(deck, app, pilot)
