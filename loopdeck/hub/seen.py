"""What the hub knows of one deck, made from that deck's stream of changes."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from loopdeck.deck.status import AgentStatus, DeckStatus, ItemStatus, LimitStatus, LoopStatus
from loopdeck.hub.machine import GARBLED, Machine, on_host
from loopdeck.model.changes import Topic
from loopdeck.model.errors import Refusal
from loopdeck.model.figures import seconds_at
from loopdeck.model.inbox import InboxItem
from loopdeck.model.usage import UsageWindow
from loopdeck.usage.limits import is_sound


@dataclass(slots=True)
class DeckContents:
    """Each by its key in the stream."""

    agents: dict[str, AgentStatus] = field(default_factory=dict)
    items: dict[str, InboxItem] = field(default_factory=dict)
    loops: dict[str, LoopStatus] = field(default_factory=dict)
    limits: dict[str, UsageWindow] = field(default_factory=dict)


class SeenDeck:
    def __init__(self, machine: Machine, id: str, repo: str) -> None:
        self.machine, self.id, self.repo = machine, id, repo
        self.key = on_host(machine, id)
        self.accounts = ""
        self.has = DeckContents()
        self._arriving = self.has
        """A new stream fills this, and it replaces what is shown only once it is complete."""
        self.live = False
        self.problem = ""
        self.stale_since: float | None = None

    @property
    def name(self) -> str:
        return on_host(self.machine, self.repo.rpartition("/")[2] or self.id)

    @property
    def loop(self) -> LoopStatus | None:
        return next(iter(self.has.loops.values()), None)

    def lose(self, problem: str) -> None:
        if self.live:
            self.live, self.stale_since = False, time.time()
        self.problem = problem

    def take(self, change: Any) -> None:
        try:
            self._take(change["topic"], str(change["key"]), change["value"])
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            raise Refusal(GARBLED) from error

    def _take(self, topic: str, key: str, value: Any) -> None:
        has = self._arriving
        match topic:
            case Topic.DECK:
                deck = DeckStatus.model_validate(value)
                self.repo, self.accounts, self._arriving = deck.root, deck.accounts, DeckContents()
            case Topic.READY:
                self.has, self.live, self.problem, self.stale_since = has, True, "", None
            case Topic.AGENT:
                _put(has.agents, key, value and AgentStatus.model_validate(value))
            case Topic.INBOX:
                _put(has.items, key, value and self._item(ItemStatus.model_validate(value)))
            case Topic.LOOP:
                _put(has.loops, key, value and LoopStatus.model_validate(value))
            case Topic.LIMIT:
                window = LimitStatus.model_validate(value).window() if value else None
                _put(has.limits, key, window if window and is_sound(window) else None)

    def _item(self, status: ItemStatus) -> InboxItem:
        card = status.card()
        # A deck whose state was deleted counts from 1 again, so the hub's id also depends on what the card says.
        id = f"{self.key}/{status.id}/{hash(card):x}"
        return InboxItem(
            id, f"{self.key}:{card.agent or card.title}", card, seconds_at(status.since) if status.since else 0
        )


def _put(things: dict[str, Any], key: str, value: object) -> None:
    if value:
        things[key] = value
    else:
        things.pop(key, None)
