import asyncio
import gc
import json
import weakref

import pytest

from loopdeck.api.control import control_socket
from loopdeck.model.version import PROTOCOL
from tests.harness import deck_at
from tests.support import eventually


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


async def test_a_closed_agent_is_freed_without_waiting_for_the_collector(repo, no_collector):
    async with deck_at(repo) as deck:
        fleet = deck._services.fleet
        await deck.agents.new("a", provider="standin", worktree=False, prompt="[[use 5 5]] [[permit true]]")
        await eventually(deck.inbox)
        await deck.tools.call("a", "list_agents", {})
        kept = [*map(weakref.ref, (fleet.get("a"), fleet.get("a").feed, deck.agents.terminal("a").emulator.screen))]
        await deck.agents.close("a")
        await eventually(lambda: not any(each() for each in kept), lambda: [each() for each in kept])
        assert (dict(fleet._locks), fleet.access._tokens, deck.inbox()) == ({}, {}, [])


async def test_a_wait_ends_with_the_command_that_asked(repo):
    async with deck_at(repo) as deck, control_socket(deck):
        await deck.agents.shell("a", ("cat",))
        listeners = deck._services.inbox._changed._callbacks
        before = len(listeners)
        _, writer = await asyncio.open_unix_connection(deck.paths.control_socket)
        params = {"name": "a", "states": ["question"], "timeout_s": None}
        writer.write(json.dumps({"protocol": PROTOCOL, "method": "wait", "params": params}).encode() + b"\n")
        await eventually(lambda: len(listeners) > before)
        writer.close()
        await eventually(lambda: len(listeners) == before)
