"""The running loopdeck of one repository."""

from __future__ import annotations

from loopdeck.agents.inbox import choose
from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.alerts import OwnerAlerts
from loopdeck.deck.board import DeckBoard
from loopdeck.deck.comments import DeckComments
from loopdeck.deck.comparisons import DeckComparisons
from loopdeck.deck.drafts import DeckDrafts
from loopdeck.deck.goals import DeckGoals
from loopdeck.deck.loop import DeckLoop
from loopdeck.deck.merges import DeckMerges
from loopdeck.deck.morning import DeckMorning
from loopdeck.deck.news import DeckNews
from loopdeck.deck.offers import DeckOffers
from loopdeck.deck.older_clients import OlderClients
from loopdeck.deck.phone import DeckPhone
from loopdeck.deck.plans import DeckPlans
from loopdeck.deck.prepare import DeckPrepare
from loopdeck.deck.providers import DeckProviders
from loopdeck.deck.pulls import DeckPulls
from loopdeck.deck.rehearsal import DeckRehearsal
from loopdeck.deck.review import DeckReview
from loopdeck.deck.services import Services
from loopdeck.deck.side_panes import DeckSidePanes
from loopdeck.deck.state import DeckState
from loopdeck.deck.table import command, table_of
from loopdeck.deck.tools import DeckTools
from loopdeck.deck.usage import DeckUsage
from loopdeck.deck.visits import DeckVisits
from loopdeck.deck.worktrees import DeckWorktrees
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.reading import Choice
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.host import Host


class Deck:
    def __init__(self, paths: DeckPaths, host: Host) -> None:
        self._services = services = Services(paths, host)
        self.paths, self.host, self.settings = paths, host, services.settings
        self.subscribe = services.changed.add
        """Calls back whenever anything that the deck shows may have changed."""
        self.on_notice = services.notify.add
        self.agents = DeckAgents(services)
        self.drafts = DeckDrafts(services, self.agents)
        self.comments = DeckComments(services, self.agents, self.drafts)
        self.side_panes = DeckSidePanes(services, self.agents)
        self.providers = DeckProviders(services)
        self.usage = DeckUsage(services)
        self.goals = DeckGoals(services)
        self.loop = DeckLoop(services, self.goals)
        self.board = DeckBoard(services, self.loop)
        self.plans = DeckPlans(services, self.board)
        self.prepare = DeckPrepare(services)
        self.offers = DeckOffers(services)
        self.rehearsal = DeckRehearsal(services, self.loop)
        self.alerts = OwnerAlerts(services, lambda: self.loop.view() or self.loop.finished)
        self.tools = DeckTools(services)
        self.review = DeckReview(services, self.agents, self.loop, self.comments)
        self.morning = DeckMorning(services, self.loop, self.review)
        self.phone = DeckPhone(services, self.loop, self.morning)
        self.merges = DeckMerges(services, self.agents)
        self.worktrees = DeckWorktrees(services, self.agents, self.merges, self.review)
        self.comparisons = DeckComparisons(services, self.agents, self.worktrees)
        self.pulls = DeckPulls(services, self.agents)
        self.news = DeckNews(services, self.review, self.merges, self.goals)
        self.visits = DeckVisits(services)
        self.state = DeckState(services, self.loop, self.goals, self.merges, self.pulls)
        self._older_clients = OlderClients(services, self.loop, self.merges)
        self.commands = table_of(self, *vars(self).values())
        """Every method of the objects above that is marked as a command."""

    async def start(self) -> None:
        await self.usage.start()
        self.tools.listen()
        self._services.pulls.listen()
        self.loop.listen()
        self.goals.listen()
        self.merges.listen()
        await self._services.fleet.recover()
        self.loop.start()
        self.goals.start()
        self.merges.recover()
        self.pulls.start()
        await self.agents.start()
        await self.prepare.start()
        await self.plans.start()
        await self.rehearsal.start()
        self.offers.start()
        self.alerts.start()
        self.phone.start()
        self.news.start()
        self.tools.start()

    async def stop(self, *, for_good: bool) -> None:
        """Stop watching the agents. With `for_good` the owner has stopped the deck, so none is offered for resuming."""
        await self.phone.stop()
        await self.plans.stop()
        await self.offers.stop()
        await self.rehearsal.stop()
        await self.tools.stop()
        await self.comparisons.stop()
        self.pulls.stop_cards()
        await self.merges.stop()
        self.news.stop()
        await self.loop.stop()
        await self.goals.stop()
        await self._services.pulls.stop()
        await self.alerts.stop()
        await self.agents.stop()
        if for_good:
            await self.agents.close_singles()
        await self.state.stop()
        await self._services.fleet.shutdown()
        await self.usage.stop()
        self._services.db.close()

    def inbox(self) -> list[InboxItem]:
        return self._services.inbox.items()

    @command("rename")
    def rename(self, name: str, new_name: str) -> None:
        if self.merges.is_running(name):
            raise Refusal(f"The work of {name} is being merged. Rename it once that has ended.")
        if self.tools.is_in_hand_off(name):
            raise Refusal(f"{name} is part of a hand-off that is not finished. Rename it after that.")
        self._services.fleet.rename(name, new_name)

    @command("answer")
    async def answer(self, id: str, option: str | None = None, text: str = "") -> None:
        """Answer with `yes`, `no`, numbers from 1, or words alone."""
        await self.choose(id, choose(self._services.inbox.open_item(id).card, option, text))

    @command("choose")
    async def choose(self, id: str, choice: Choice) -> None:
        await self._services.inbox.answer(id, choice)
