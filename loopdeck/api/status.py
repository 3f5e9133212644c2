"""The deck's state as `status --json` gives it. Fields may be added here, never changed."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Any

from loopdeck.api import goals, launch, loop, usage
from loopdeck.deck.deck import Deck
from loopdeck.model.agent import AgentView
from loopdeck.model.inbox import Item

Json = dict[str, Any]


async def ping(deck: Deck) -> Json:
    return {"app_pid": os.getpid(), "keeper_pid": deck.host.keeper_pid}


async def status(deck: Deck) -> Json:
    root = str(deck.paths.root)
    return {
        "deck": await ping(deck) | {"root": root},
        "agents": [agent_json(view, root) for view in deck.agents.views()],
        "inbox": [_item_json(item) for item in deck.inbox()],
        "loop": (shown := loop.describe(deck)) and shown | launch.describe(deck),
        "goals": [goals.describe(goal) for goal in deck.goals.views()],
        "limits": usage.limits(deck),
    }


def agent_json(view: AgentView, root: str) -> Json:
    spec = view.spec
    return {
        "name": spec.name,
        "provider": spec.provider or "shell",
        "state": view.state,
        "pid": view.pid,
        "task": spec.task or None,
        "worktree": spec.cwd if spec.cwd != root else None,
        "branch": spec.branch or None,
        "autonomy": view.autonomy if spec.provider else None,
        "background": view.background,
        "message": view.message,
        "queued": view.queued,
        "changes": asdict(view.changes) if view.changes else None,
        "context": asdict(view.context) if view.context else None,
    }


def _item_json(item: Item) -> Json:
    card = item.card
    return {
        "id": item.id,
        "agent": card.agent or None,
        "kind": card.kind,
        "text": card.text,
        "options": [option.label for option in card.options],
        "title": card.title,
        "diff": card.diff,
        "note": card.note,
        "multiple": card.multiple,
    }
