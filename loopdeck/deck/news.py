"""Remembers when the owner left, and tells what has happened since."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from loopdeck.deck.goals import DeckGoals
from loopdeck.deck.merges import DeckMerges
from loopdeck.deck.review import DeckReview
from loopdeck.deck.services import Services
from loopdeck.deck.table import Reply, command
from loopdeck.model.goal import GoalStage
from loopdeck.model.loop import Phase
from loopdeck.model.merge import MergeOutcome
from loopdeck.model.story import News
from loopdeck.store.database import StorageError
from loopdeck.store.documents import Document

OWNER = Document("owner", float)
"""Under the key `left`, the time that the owner left. It is stored so that it survives a restart of the app."""


class NewsSummary(Reply):
    since: float
    parts: dict[str, tuple[tuple[str, str], ...]]


class DeckNews:
    def __init__(self, services: Services, review: DeckReview, merges: DeckMerges, goals: DeckGoals) -> None:
        self._services, self._review, self._merges, self._goals = services, review, merges, goals
        self._left_at = time.time()
        self._unread: News | None = None
        self._back_at = 0.0

    @property
    def unread(self) -> News | None:
        """The news since the owner left, until they have read it or have answered every item in it."""
        news = self._unread and replace(self._unread, waiting=self._waiting(self._back_at))
        return news if news and news.parts else None

    def start(self) -> None:
        self._services.host.on_attach(self.attach_changed)
        self.attach_changed(self._services.host.attached)

    def stop(self) -> None:
        with suppress(StorageError):
            self.attach_changed(False)

    def attach_changed(self, attached: bool) -> None:
        db = self._services.db
        stored = OWNER.get(db, "left")
        if stored:
            self._left_at = stored
        if attached and stored:
            OWNER.delete(db, "left")
            self._unread, self._back_at = self._gather(), time.time()
            self._services.changed()
        elif not attached and not stored:
            self._left_at, self._unread = time.time(), None
            OWNER.put(db, "left", self._left_at)

    @command("news.read")
    def read(self) -> News:
        self._unread = None
        self._services.changed()
        return self._gather()

    @command("review.news")
    def summary(self) -> NewsSummary:
        """Unlike `read`, it leaves the news on the screen."""
        news = self._gather()
        return NewsSummary(since=news.since, parts=news.parts)

    def _gather(self) -> News:
        since, landed, parked = self._left_at, [], []
        for past in reversed(list(takewhile(lambda past: past.state.now >= since, self._review.loops()))):
            for work in sorted(past.state.works.values(), key=lambda work: work.since):
                if work.since >= since and work.phase is Phase.LANDED:
                    landed.append((work.id, f"{work.ticket.title}, as {work.commit[:10]}"))
                elif work.since >= since and work.park:
                    parked.append((work.id, f"{work.ticket.title}: {work.park.blocker}"))
        for goal in self._goals.views():
            if goal.stage in (GoalStage.MERGED, GoalStage.DONE) and (goal.ended_at or 0) >= since:
                landed.append((goal.name, goal.text))
        for merge in self._merges.views():
            if merge.outcome is MergeOutcome.MERGED and merge.at >= since:
                landed.append((merge.plan.agent, merge.said))
        return News(since, tuple(landed), tuple(parked), self._waiting(time.time()))

    def _waiting(self, by: float) -> tuple[tuple[str, str], ...]:
        cards = [
            (item.card, item.card.text.partition("\n")[0]) for item in self._services.inbox.items() if item.at <= by
        ]
        return tuple((card.agent or card.kind, f"{card.title or card.kind}: {text[:200]}") for card, text in cards)
