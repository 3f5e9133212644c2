"""Keeps one goal's items in the inbox true to its state."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.agents.background import Tasks
from loopdeck.agents.inbox import Inbox
from loopdeck.model.inbox import Card
from loopdeck.runner import cards
from loopdeck.runner.record import Run


class Cards(cards.Cards):
    def __init__(self, run: Run, inbox: Inbox, tasks: Tasks, source: str) -> None:
        super().__init__(run, inbox, tasks)
        self._prefix = f"{source}:"

    def want(self, wanted: dict[str, Card], spans: dict[str, cards.Span]) -> None:
        self._wanted, self._spans = wanted, spans
        for span in set(spans.values()) - set(self._diffs):
            self._tasks.start(self._load(span))
        self._diffs = {span: self._diffs.get(span) for span in spans.values()}
        self.show()

    def show(self) -> None:
        for item in self._inbox.items():
            if item.key.startswith(self._prefix) and item.key.removeprefix(self._prefix) not in self._wanted:
                self._inbox.withdraw(item.key)
        for key, card in self._wanted.items():
            diff = self._diffs[self._spans[key]] if key in self._spans else ""
            if diff is not None:
                self._inbox.post(self._prefix + key, replace(card, diff=diff))
