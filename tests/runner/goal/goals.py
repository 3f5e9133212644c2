"""Goals in a deck inside the test's own process."""

import contextlib

from tests.harness import deck_at
from tests.support import eventually

PATIENCE_S = 120


class Owner:
    def __init__(self, deck):
        self.deck, self.goals = deck, deck.goals

    def story(self):
        panes = [self.deck.agents.capture(view.spec.name) for view in self.deck.agents.views()]
        return "\n".join(map(str, [*self.goals.views(), *self.deck.inbox(), *panes]))

    async def until(self, condition):
        return await eventually(condition, self.story, PATIENCE_S)

    async def item(self, title):
        return await self.until(lambda: next((item for item in self.deck.inbox() if title in item.card.title), None))

    async def answer(self, title, option, text=""):
        item = await self.item(title)
        await self.deck.answer(item.id, option, text)
        return item.card

    async def over(self, name="goal1"):
        """Wait until it has ended and tidied up."""
        await self.until(lambda: name not in self.goals._runners)
        return self.goals.view(name)


@contextlib.asynccontextmanager
async def owning(root):
    async with deck_at(root) as deck:
        yield Owner(deck)
