"""What all parts of the deck share: paths, settings, the database, the inbox and the agents."""

from __future__ import annotations

import logging
from contextlib import suppress

from loopdeck.agents import own_providers
from loopdeck.agents.fleet import Fleet
from loopdeck.agents.inbox import Inbox
from loopdeck.background import Listeners
from loopdeck.deck.moving import follow_move
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.tools import Supervisor
from loopdeck.runner.landing_queue import StoredQueue
from loopdeck.runner.pulls.host import PullHost
from loopdeck.store import settings
from loopdeck.store.database import Database
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings
from loopdeck.terminal.host import Host

log = logging.getLogger(__name__)


class Services:
    def __init__(self, paths: DeckPaths, host: Host) -> None:
        self.paths, self.host = paths, host
        self._loaded = settings.load(paths)
        # A faulty section must not keep the deck from its running agents. It refuses the next start.
        with suppress(Refusal):
            own_providers.offer(self._loaded.settings)
        self._declined: tuple[str, ...] = ()
        self.db = Database(paths.database)
        follow_move(paths, self.db)
        self.changed: Listeners[[]] = Listeners()
        """Call it when anything that the deck shows may have changed."""
        self.notify: Listeners[[str]] = Listeners()
        """Call it with a line for the owner that needs no answer."""
        self.supervisors: dict[str, Supervisor] = {}
        """Who answers the tools of the agents that a loop or goal runs, by `AgentSpec.owner`."""
        self.landing = StoredQueue(self.db, self.settings)
        self.inbox = Inbox(self.db)
        self.fleet = Fleet(paths, self.db, host, self.inbox, self.settings)
        self.pulls = PullHost(paths, self.settings, self.db, self.landing, self.fleet, self.notify)
        self.notify.add(lambda text: log.info("%s", text))
        self.inbox.subscribe(self.changed)
        self.fleet.on_change(self.changed)
        self.inbox.handle("settings", self._answer_settings)
        self._ask_about_settings()

    def settings(self) -> Settings:
        return self._loaded.settings

    def reload_settings(self) -> Settings:
        """Read the files again, as is done before anything is started. A fault in them refuses that start."""
        self._loaded = settings.load(self.paths)
        self._ask_about_settings()
        own_providers.offer(self._loaded.settings)
        return self._loaded.settings

    def _ask_about_settings(self) -> None:
        lines = self._loaded.unaccepted
        if not lines or lines == self._declined:
            self.inbox.withdraw("settings:repository")
            return
        options = (Option("Accept these settings", Role.YES), Option("Leave them out", Role.NO))
        note = (
            "They run with your rights, widen an agent's, or change your keys. Until you accept them they are left out."
        )
        title = "This repository's loopdeck.toml asks for"
        self.inbox.post("settings:repository", Card("trust", "", title, "\n".join(lines), options, note=note))

    async def _answer_settings(self, item: InboxItem, choice: Choice) -> None:
        shown = self._loaded.unaccepted
        if item.card.options[choice.options[0]].role is Role.NO:
            self._declined = shown
            return
        settings.accept(self.paths, shown)
        try:
            self.reload_settings()
        except Refusal as refusal:
            self.notify(str(refusal))
