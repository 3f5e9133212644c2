"""What the main screen reads from the deck for one redraw."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.deck.deck import Deck
from loopdeck.model.agent import AgentView
from loopdeck.model.frozen import frozen
from loopdeck.model.goal import GoalView
from loopdeck.model.inbox import InboxItem
from loopdeck.model.loop import LoopView
from loopdeck.model.merge import MergeOutcome
from loopdeck.model.states import State
from loopdeck.ui import attention
from loopdeck.ui.attention import Stop


@frozen
class DeckSnapshot:
    now: float = 0.0
    agents: Sequence[AgentView] = ()
    items: Sequence[InboxItem] = ()
    stops: Sequence[Stop] = ()
    goals: Sequence[GoalView] = ()
    loop: LoopView | None = None
    """The loop that is open, or else the one that has just ended."""

    @classmethod
    def of(cls, deck: Deck) -> DeckSnapshot:
        agents, items, loop = deck.agents.views(), deck.inbox(), deck.loop.view() or _ended_loop(deck)
        return cls(time.time(), agents, items, attention.stops(items, agents), deck.goals.views(), loop)

    def cards_of(self, row: str) -> list[InboxItem]:
        keys = {stop.item for stop in self.stops if stop.row == (row.partition("/")[0] or row)}
        return [item for item in self.items if item.key in keys]

    @property
    def ages_s(self) -> list[float]:
        """How long each thing that has a clock on the screen has been going."""
        ages = [self.now - view.since for view in self.agents if view.state is State.WORKING]
        ages += [self.now - gate.since for gate in self.loop.gates] if self.loop else []
        return ages + [goal.elapsed_s(self.now) for goal in self.goals if not goal.ended_at]


def _ended_loop(deck: Deck) -> LoopView | None:
    """Without the tasks that the owner has undone since, so that it counts what the morning's page counts."""
    if (loop := deck.loop.finished) is None:
        return None
    merged = (view.plan for view in deck.merges.views() if view.outcome is MergeOutcome.MERGED)
    undone = {plan.undo.commit for plan in merged if plan.undo}
    return replace(loop, landed=tuple(task for task in loop.landed if task.commit not in undone))
