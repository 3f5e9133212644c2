"""The agents' tools, and the owner's side of them: hand-offs, notes and registering the bridge."""

from __future__ import annotations

import asyncio
import logging
import socket
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from loopdeck.agents import launch, registering
from loopdeck.agents.access import GUEST
from loopdeck.agents.notes import Notes
from loopdeck.agents.tools import catalogue
from loopdeck.agents.tools.calls import Calls
from loopdeck.agents.tools.handoffs import HandOffs
from loopdeck.agents.tools.mail import Mail
from loopdeck.agents.tools.roster import Roster
from loopdeck.agents.tools.singles import Singles
from loopdeck.agents.tools.verdicts import Verdicts
from loopdeck.deck.parts import Parts
from loopdeck.model.errors import Refusal
from loopdeck.model.task import NewTask
from loopdeck.protocol import board

log = logging.getLogger(__name__)


class DeckTools:
    instructions = catalogue.INSTRUCTIONS
    listing = staticmethod(catalogue.listing)
    registrable = staticmethod(registering.providers)

    def __init__(self, parts: Parts) -> None:
        self._parts, self._access = parts, parts.fleet.access
        roster = Roster(parts.fleet, parts.supervisors)
        self.notes = Notes(parts.db)
        self._mail = mail = Mail(roster, parts.db)
        self._verdicts = Verdicts(roster, parts.db, parts.changed)
        self._hand_offs = HandOffs(roster, mail, parts.db, parts.paths.root, parts.notify)
        singles = Singles(roster, mail, self._hand_offs, self._add_task)
        self._calls = Calls(roster, singles, self._verdicts, mail, self.notes, self._hand_offs)
        self.wanted, self.served = self._access.wanted, self._access.served
        self.holder = self._access.holder
        """The name of the agent that a token belongs to, if any."""
        self.goal, self.providers = self._hand_offs.goal, parts.fleet.providers
        self._unsubscribe: Callable[[], None] = lambda: None

    def listen(self) -> None:
        """Bind the port before any agent can start. Connections wait there until the server takes them."""
        try:
            if not self._access.listen():
                log.warning("The tools' port was taken. Agents that still run get tools when they are started again.")
        except Refusal as refusal:
            log.warning("%s", refusal)

    @property
    def listener(self) -> socket.socket | None:
        return self._access.listener

    def start(self) -> None:
        self._unsubscribe = self._parts.changed.add(self._deliver)
        self._hand_offs.start()
        self._deliver()

    async def stop(self) -> None:
        self._unsubscribe()
        self._access.close()
        await self._hand_offs.stop()

    def _deliver(self) -> None:
        self._verdicts.deliver()
        self._mail.hand_on()

    async def call(self, agent: str, tool: str, arguments: Mapping[str, Any]) -> str:
        """Run a tool for an agent. The reply, and the text of a `Refusal`, end with its standing order."""
        return await self._calls.answer(agent, tool, arguments)

    def admit(self, name: str) -> tuple[str, str]:
        """The server's address, and the token of an agent that the deck does not host."""
        launch.check_name(name)
        if not self._access.url:
            raise Refusal(f"This deck serves no tools. Its log says why: {self._parts.paths.log}")
        return self._access.url, self._access.token(GUEST + name)

    async def hand_off(self, agent: str, **fields: Any) -> str:
        """For the owner, with the arguments of the tool. Returns the receiver's name."""
        asked = catalogue.parse("hand_off", fields)
        assert isinstance(asked, catalogue.HandOff)
        await self._parts.fleet.get(agent).feed.refresh()
        self._parts.reload_settings()
        return await self._hand_offs.hand_off(agent, asked, by_owner=True)

    def register_command(self, provider: str) -> list[str]:
        return registering.command(self._parts.reload_settings(), self._parts.host.environment(), provider)

    async def register(self, approved: Sequence[str]) -> str:
        return await asyncio.to_thread(registering.run, approved, self._parts.host.environment())

    async def _add_task(self, title: str, text: str) -> None:
        new = NewTask(title, text, labels=("finding",))
        task = await asyncio.to_thread(board.create_task, self._parts.paths.root, new)
        self._parts.notify(f"Added {task.id} ({task.title}).")
