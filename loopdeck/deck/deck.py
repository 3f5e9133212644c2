"""The running loopdeck of one repository."""

from __future__ import annotations

from loopdeck.agents.inbox import choose
from loopdeck.deck.absence import Absence
from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.any_loop import AnyLoop
from loopdeck.deck.attention import Attention
from loopdeck.deck.goals import DeckGoals
from loopdeck.deck.merges import DeckMerges
from loopdeck.deck.morning import DeckMorning
from loopdeck.deck.parts import Parts
from loopdeck.deck.prepare import DeckPrepare
from loopdeck.deck.providers import DeckProviders
from loopdeck.deck.review import DeckReview
from loopdeck.deck.steering import Steering
from loopdeck.deck.tools import DeckTools
from loopdeck.deck.usage import DeckUsage
from loopdeck.model.inbox import Item
from loopdeck.model.reading import Choice
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.host import Host


class Deck:
    def __init__(self, paths: DeckPaths, host: Host) -> None:
        self._parts = parts = Parts(paths, host)
        self.paths, self.host, self.settings = paths, host, parts.settings
        self.subscribe = parts.changed.add
        """Calls back whenever anything that the deck shows may have changed."""
        self.on_notice = parts.notify.add
        self.agents = DeckAgents(parts)
        self.providers = DeckProviders(parts)
        self.usage = DeckUsage(parts)
        self.loop = AnyLoop(parts)
        self.morning = DeckMorning(parts)
        self.goals = DeckGoals(parts)
        self.steering = Steering(self.loop, self.goals)
        self.prepare = DeckPrepare(parts)
        self.attention = Attention(parts, lambda: self.loop.view() or self.loop.finished)
        self.tools = DeckTools(parts)
        self.review = DeckReview(parts, self.agents, self.loop)
        self.merges = DeckMerges(parts, self.agents)
        self.absence = Absence(parts, self.review, self.merges, self.goals)

    async def start(self) -> None:
        await self.usage.start()
        self.tools.listen()
        self.loop.listen()
        self.goals.listen()
        await self._parts.fleet.recover()
        self.loop.start()
        self.goals.start()
        await self.agents.start()
        await self.prepare.start()
        self.attention.start()
        self.absence.start()
        self.tools.start()

    async def stop(self, *, for_good: bool) -> None:
        """Let go of the agents. `for_good` is the owner's stop, after which none is offered for resuming."""
        await self.tools.stop()
        await self.merges.stop()
        self.absence.stop()
        await self.loop.stop()
        await self.goals.stop()
        await self.attention.stop()
        await self.agents.stop()
        if for_good:
            await self.agents.close_singles()
        await self._parts.fleet.shutdown()
        await self.usage.stop()
        self._parts.db.close()

    def inbox(self) -> list[Item]:
        return self._parts.inbox.items()

    async def answer(self, id: str, option: str | None, text: str = "") -> None:
        """Answer with `yes`, `no`, numbers from 1, or words alone."""
        await self.choose(id, choose(self._parts.inbox.open_item(id).card, option, text))

    async def choose(self, id: str, choice: Choice) -> None:
        await self._parts.inbox.answer(id, choice)
