"""Agents that sit in a turn while the test calls the tools in their name."""

import json

from loopdeck.model.states import State
from tests.support import eventually


def tool(name, /, **arguments):
    """The stand-in's directive for one call."""
    return f"[[tool {name} {json.dumps(arguments)}]]"


async def start(deck, name, prompt="", *, worktree=False, until=State.IDLE, **options):
    await deck.agents.new(name, provider="standin", worktree=worktree, prompt=prompt, **options)
    await deck.agents.wait(name, (until,), 60)


def agent(deck, name):
    return deck._services.fleet.get(name)


def said(deck, name, kind):
    there = deck._services.fleet.view(name)
    return [entry.text for entry in agent(deck, name).feed.entries if entry.kind == kind] if there else []


async def prompted(deck, name, words):
    """Wait for the prompt with these words, and return it."""
    found = lambda: next((text for text in said(deck, name, "user") if words in text), None)  # noqa: E731
    return await eventually(found, lambda: f"{deck.agents.views()}\n{deck.inbox()}\n{said(deck, name, 'user')}")


async def call(deck, name, tool, /, **arguments):
    return await deck.tools.call(name, tool, arguments)
