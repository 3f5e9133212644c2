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
from loopdeck.agents.tools.calls import ToolCalls
from loopdeck.agents.tools.handoffs import HandOffs
from loopdeck.agents.tools.mail import Mail
from loopdeck.agents.tools.roster import Roster
from loopdeck.agents.tools.single_agents import SingleAgentSupervisor
from loopdeck.agents.tools.verdicts import Verdicts
from loopdeck.board.sources import task_source
from loopdeck.deck.services import Services
from loopdeck.deck.status import StartedAgent
from loopdeck.deck.table import command
from loopdeck.model.errors import Refusal
from loopdeck.model.task import NewTask
from loopdeck.model.tools import Note

log = logging.getLogger(__name__)


class DeckTools:
    instructions = catalogue.INSTRUCTIONS
    listing = staticmethod(catalogue.listing)
    registrable = staticmethod(registering.providers)

    def __init__(self, services: Services) -> None:
        self._services, self._access = services, services.fleet.access
        roster = Roster(services.fleet, services.supervisors)
        self._notes = Notes(services.db)
        self._mail = mail = Mail(roster, services.db)
        self._verdicts = Verdicts(roster, services.db, services.changed)
        self._hand_offs = HandOffs(roster, mail, services.db, services.paths.root, services.notify)
        singles = SingleAgentSupervisor(roster, mail, self._hand_offs, self._add_task)
        self._calls = ToolCalls(roster, singles, self._verdicts, mail, self._notes, self._hand_offs)
        self.wanted, self.served = self._access.wanted, self._access.served
        self.holder = self._access.holder
        """The name of the agent that a token belongs to, if any."""
        self.goal, self.providers = self._hand_offs.goal, services.fleet.providers
        self.is_in_hand_off = self._hand_offs.involves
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
        self._unsubscribe = self._services.changed.add(self._deliver)
        self._hand_offs.start()
        self._deliver()

    async def stop(self) -> None:
        self._unsubscribe()
        self._access.close()
        await self._hand_offs.stop()

    def _deliver(self) -> None:
        self._verdicts.deliver()
        self._mail.deliver_held()

    async def call(self, agent: str, tool: str, arguments: Mapping[str, Any]) -> str:
        """Run a tool for an agent. The reply, and the text of a `Refusal`, end with its standing order."""
        return await self._calls.answer(agent, tool, arguments)

    @command("admit_guest")
    def admit(self, name: str) -> tuple[str, str]:
        """The server's address, and the token of an agent that the deck does not host."""
        launch.check_name(name)
        if not self._access.url:
            raise Refusal(f"This deck serves no tools. Its log says why: {self._services.paths.log}")
        return self._access.url, self._access.token(GUEST + name)

    @command("notes")
    def notes(self, query: str = "") -> list[Note]:
        return self._notes.find(query)

    @command("forget_note")
    def forget_note(self, key: str) -> None:
        self._notes.forget(key)

    @command("hand_off")
    async def hand_off(
        self,
        name: str,
        provider: str,
        expected: str,
        goal: str = "",
        notes: str = "",
        files: Sequence[str] = (),
        reply_to: str = "",
    ) -> StartedAgent:
        """Returns the receiver. The owner's hand-off has the same limits as the agents' tool, so that checks it."""
        texts = {"provider": provider, "expected": expected, "goal": goal, "notes": notes, "reply_to": reply_to}
        asked = catalogue.parse("hand_off", {**texts, "files": list(files)})
        assert isinstance(asked, catalogue.HandOff)
        await self._services.fleet.get(name).feed.refresh()
        self._services.reload_settings()
        receiver = await self._hand_offs.hand_off(name, asked, by_owner=True)
        return StartedAgent.of(self._services.fleet.pane(receiver), self._services.paths.root)

    @command("register.plan")
    def register_command(self, provider: str) -> list[str]:
        return registering.command(self._services.reload_settings(), self._services.host.environment(), provider)

    @command("register")
    async def register(self, approved: Sequence[str]) -> str:
        return await asyncio.to_thread(registering.run, approved, self._services.host.environment())

    async def _add_task(self, title: str, text: str) -> None:
        new = NewTask(title, text, labels=("finding",))
        task = await asyncio.to_thread(task_source(self._services.paths.root).add, new)
        self._services.notify(f"Added {task.id} ({task.title}).")
