"""The product for tests: a fleet or a deck inside the test's own process, or the whole of it through the keeper."""

import contextlib
import json
import os

from loopdeck.agents.agent import Agent
from loopdeck.agents.fleet import Fleet
from loopdeck.agents.inbox import Inbox
from loopdeck.api.tool_server import tool_server
from loopdeck.deck.deck import Deck
from loopdeck.demo.standin.provider import PROVIDER
from loopdeck.model.agent import AgentTurnEnded
from loopdeck.model.usage import Usage
from loopdeck.providers import registry
from loopdeck.store.database import Database
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings
from loopdeck.terminal.host import LocalHost
from tests.support import eventually, loopdeck, wait_until


def paths_at(root):
    registry.add(PROVIDER)
    paths = DeckPaths.find(root)
    paths.create()
    return paths


def _keep_calls(fleet):
    """Give each agent `calls`: the model calls that its feed has read, by id."""
    add = fleet._add

    def add_and_listen(*args, **options):
        pane = add(*args, **options)
        if isinstance(pane, Agent):
            pane.calls = {}
            pane.feed.heard.add(lambda signal: isinstance(signal, Usage) and pane.calls.update({signal.id: signal}))
        return pane

    fleet._add = add_and_listen


@contextlib.asynccontextmanager
async def fleet_at(root, settings=None, host=None):
    """With a `host` of the test's own, the agents outlive the fleet, as they do under the keeper."""
    paths, own_host = paths_at(root), host or LocalHost()
    db = Database(paths.database)
    fleet = Fleet(paths, db, own_host, Inbox(db), lambda: settings or Settings())
    fleet.events = []
    fleet.subscribe(fleet.events.append)
    _keep_calls(fleet)
    try:
        await fleet.recover()
        yield fleet
    finally:
        await fleet.shutdown()
        if host is None:
            await own_host.close()
        db.close()


@contextlib.asynccontextmanager
async def deck_at(root):
    """Leaving it is a reboot: the agents die, and their records stay."""
    host = LocalHost()
    deck = Deck(paths_at(root), host)
    try:
        await deck.start()
        async with tool_server(deck):
            yield deck
    finally:
        await deck.stop(for_good=False)
        await host.close()


def _shown(fleet, name):
    agent = fleet.get(name)
    return f"{agent.reading}\n{agent.record.turn}\n{fleet.inbox.items()}\n{agent.capture()}"


async def card(fleet, name):
    return await eventually(lambda: fleet.inbox.find(f"dialog:{name}"), lambda: _shown(fleet, name))


async def turn_ended(fleet, name, turn):
    def found():
        ends = (event for event in fleet.events if isinstance(event, AgentTurnEnded))
        return next((event for event in ends if event.name == name and event.turn >= turn), None)

    return await eventually(found, lambda: _shown(fleet, name))


class Cli:
    def __init__(self, root, env):
        self.root, self.env = root, env

    def __call__(self, *args, **options):
        return loopdeck(self.root, *args, env=self.env, **options)

    def status(self):
        return json.loads(self("status", "--json").stdout)

    def item(self, kind):
        """Wait for an inbox item of this kind."""
        return wait_until(lambda: next((i for i in self.status()["inbox"] if i["kind"] == kind), None), self.status)


@contextlib.contextmanager
def running_deck(root, env=None):
    cli = Cli(root, {"LOOPDECK_STANDIN": "1", **(env or os.environ)})
    try:
        cli("start")
        yield cli
    finally:
        cli("stop", check=False)
