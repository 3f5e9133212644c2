"""The deck's pull requests: their state to read, and their cards."""

from __future__ import annotations

import time
from collections.abc import Callable

from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.services import Services
from loopdeck.landing.proposals import Author, PullReport
from loopdeck.loop.pulls import cards
from loopdeck.loop.pulls.state import GivenUp, TryAgain
from loopdeck.model.agent import AgentSpec
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.pulls import PullView
from loopdeck.model.reading import Choice
from loopdeck.workflows.merge_plan import is_pull_of

SOURCE = "pull"


class DeckPulls:
    def __init__(self, services: Services, agents: DeckAgents) -> None:
        self._services, self._agents, self._host = services, agents, services.pulls
        self._answered: dict[str, Card] = {}
        """The card that each last had answered. It is not posted again until it changes."""
        self._announced: dict[str, tuple[int, bool]] = {}
        self._unsubscribe: Callable[[], None] = lambda: None
        services.inbox.handle(SOURCE, self._answer)

    def start(self) -> None:
        self._announced = {key: (each.shown.number, each.is_open) for key, each in self._host.reports.items()}
        self._unsubscribe = self._host.changed.add(self._follow)
        self._host.start()
        self._show_cards()

    def stop_cards(self) -> None:
        """Authors leave as the deck stops, which is no reason for a card."""
        self._unsubscribe()

    def views(self) -> list[PullView]:
        """The open ones and those that ended in the last 30 days, oldest first."""
        return [report.shown for report in self._host.reports.values()]

    def of_agent(self, spec: AgentSpec) -> PullView | None:
        """The newest pull request of a single agent, or of the task or goal that a lane works on."""
        found = (each.shown for each in reversed(self._host.reports.values()) if _is_of(each, spec))
        return next(found, None)

    def of_agents(self) -> dict[str, PullView]:
        """By the agent's name."""
        panes = self._services.fleet.panes() if self._host.reports else ()
        return {pane.name: pull for pane in panes if (pull := self.of_agent(pane.record.spec))}

    def of_tasks(self) -> dict[str, PullView]:
        """Each task's newest."""
        return {each.shown.subject: each.shown for each in self._host.reports.values() if each.author is Author.TASK}

    def _follow(self) -> None:
        for key, report in self._host.reports.items():
            shown, now = report.shown, (report.shown.number, report.is_open)
            if shown.number and now != self._announced.get(key):
                news = f"is open: {shown.url}" if report.is_open else f"was {shown.note}."
                self._services.notify(f"{shown.name} of {shown.subject} {news}")
            self._announced[key] = now
        self._show_cards()
        self._services.changed()

    def _show_cards(self) -> None:
        inbox, wanted, causes = self._services.inbox, {}, set()
        for key, report in self._host.reports.items():
            card = cards.card(report, is_attended=self._host.is_attended(report), agent=self._single_agent(report))
            if card is None:
                self._answered.pop(key, None)
                continue
            # One outage holds them all, and is one card.
            cause = key if report.repair else report.shown.note
            if card != self._answered.get(key) and cause not in causes:
                wanted[f"{SOURCE}:{key}"] = card
            causes.add(cause)
        for item in inbox.items():
            if item.key.startswith(f"{SOURCE}:") and item.key not in wanted:
                inbox.withdraw(item.key)
        for key, card in wanted.items():
            inbox.post(key, card)

    def _single_agent(self, report: PullReport) -> str:
        panes = self._services.fleet.panes() if report.author is Author.AGENT and report.is_open else ()
        return next((pane.name for pane in panes if _is_of(report, pane.record.spec)), "")

    async def _answer(self, item: InboxItem, choice: Choice) -> None:
        key, option = item.key.partition(":")[2], item.card.options[choice.options[0]]
        report = self._host.reports[key]
        card = cards.card(report, is_attended=False, agent=item.card.agent)
        if option == cards.AGAIN:
            same = [each for each in self._host.reports.values() if each.shown.note == report.shown.note]
            for runner in [self._host.runner(each.key) for each in same if each.is_open]:
                await runner.command(TryAgain(time.time()))
        elif option == cards.GIVE_UP:
            await self._host.runner(key).command(GivenUp(time.time()))
        elif card:
            if option == cards.SEND and report.repair:
                self._agents.send(item.card.agent, cards.for_single_agent(report, report.repair))
            self._answered[key] = card


def _is_of(report: PullReport, spec: AgentSpec) -> bool:
    if report.author is Author.AGENT:
        return is_pull_of(report.key, spec)
    subject = report.shown.subject
    return spec.task == subject if report.author is Author.TASK else spec.owner.partition("-")[0] == subject
