"""The control socket's methods for goals."""

from __future__ import annotations

import time
from typing import Any

from loopdeck.deck.deck import Deck
from loopdeck.model.goal import GoalView

Json = dict[str, Any]
UNDER_WAY_S = 30


async def new(deck: Deck, text: str, checks: list[str], provider: str, yes: bool) -> Json:
    goal = await deck.goals.new(text, checks, provider=provider, yes=yes)
    return describe(await deck.goals.under_way(goal.name, UNDER_WAY_S))


async def stop(deck: Deck, name: str) -> Json:
    await deck.goals.end(name)
    return describe(deck.goals.view(name))


async def ask(deck: Deck, name: str) -> Json:
    await deck.goals.ask_again(name)
    return describe(deck.goals.view(name))


def describe(goal: GoalView) -> Json:
    criteria = [
        {
            "text": each.text,
            "command": each.command or None,
            "state": each.state,
            "passed_before": each.passed_before,
        }
        for each in goal.criteria
    ]
    return {
        "name": goal.name,
        "text": goal.text,
        "state": goal.stage,
        "note": goal.note,
        "paused": goal.paused,
        "provider": goal.provider,
        "agent": goal.agent or None,
        "branch": goal.branch or None,
        "worktree": goal.worktree or None,
        "target": goal.target or None,
        "criteria": criteria,
        "turns": goal.counts.turns,
        "checks": goal.counts.checks,
        "tokens": goal.counts.tokens or None,
        "elapsed_s": round(goal.elapsed_s(time.time()), 1),
    }


METHODS: dict[str, Any] = {"goal.new": new, "goal.stop": stop, "goal.ask": ask}
