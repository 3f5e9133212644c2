"""Panes that work in an agent's folder: a shell, the owner's editor and the project's dev command."""

from __future__ import annotations

import asyncio
import os
import time
from dataclasses import replace

from loopdeck.agents import ports, records
from loopdeck.agents.pane import Pane
from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.services import Services
from loopdeck.deck.status import StartedAgent
from loopdeck.deck.table import Progress, Reply, command, no_progress
from loopdeck.model.agent import AGENT_MARK, AgentSpec
from loopdeck.model.editor import editor_command, editor_of
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from loopdeck.processes import TREE_MARKS
from loopdeck.repo.dev_command import suggested_dev_command
from loopdeck.store.documents import Document

LAST_DEV = Document("dev-command", str)
LOOK_EVERY_S = 0.3
OTHER_PORT_AFTER_S = 2.0
"""A server may open a debugger's port just before its own."""
NAME_STEM = 36


class DevCommand(Reply):
    command: str
    agreed: bool
    """Whether the owner has given it. One that is only suggested by the repository's files has to be shown first."""
    pane: State | None
    """The state of the pane that runs it in this folder, if there is one."""


class DevAddress(Reply):
    url: str
    note: str = ""


class DeckSidePanes:
    def __init__(self, services: Services, agents: DeckAgents) -> None:
        self._services, self._agents, self._fleet = services, agents, services.fleet

    @command("beside.folder")
    def folder(self, name: str) -> str:
        cwd = self._agents.view(name).spec.cwd
        if not os.path.isdir(cwd):
            raise Refusal(f"The folder of {name}, {cwd}, is gone.")
        return cwd

    def _spec(self, beside: str, kind: str, argv: tuple[str, ...] = ()) -> AgentSpec:
        cwd = self.folder(beside)
        stem = beside.removesuffix("-shell").removesuffix("-dev").removesuffix("-editor")[:NAME_STEM]
        return AgentSpec(self._agents.free_name(f"{stem}-{kind}"), "", cwd, command=argv, beside=kind)

    def _find(self, beside: str, kind: str) -> Pane | None:
        cwd = self._agents.view(beside).spec.cwd
        return next((p for p in self._fleet.panes() if (p.record.spec.cwd, p.record.spec.beside) == (cwd, kind)), None)

    async def _open(self, spec: AgentSpec) -> StartedAgent:
        return self._agents.started(await self._fleet.open(spec))

    @command("beside.shell")
    async def shell(self, beside: str, name: str = "", command: tuple[str, ...] = ()) -> StartedAgent:
        """Without a name, the shell that is open there already is used again."""
        if name:
            return await self._open(replace(self._spec(beside, "", command), name=name))
        if old := self._find(beside, "shell"):
            return self._agents.started(await self._fleet.resume(old.name))
        return await self._open(self._spec(beside, "shell", command))

    @command("beside.editor")
    async def edit(self, beside: str, started: Progress = no_progress, file: str = "", line: int = 0) -> str:
        """Run the editor in a pane, whose name `started` is given. Returns that name once the editor has ended well."""
        env = self._services.host.environment()
        # Without the mark, a window that the editor's command opens is not ended together with the pane.
        argv = ("env", "-u", TREE_MARKS, *editor_command(env, file, line))
        name = (await self._open(self._spec(beside, "editor", argv))).name
        pane = self._fleet.pane(name)
        started(name)
        await pane.until(State.EXITED)
        if pane.message not in ("exit status 0", "it was closed"):
            said = pane.last_output().rpartition("\n")[2]
            await self._fleet.close(pane.name)
            raise Refusal(f"`{editor_of(env)}` failed ({pane.message}). $EDITOR names the editor. {said}".strip())
        return pane.name

    @command("beside.dev_command")
    async def dev_command(self, beside: str) -> DevCommand:
        """From the owner's checkout, never from an agent's."""
        state = pane.state if (pane := self._find(beside, "dev")) else None
        if agreed := self._services.reload_settings().dev or LAST_DEV.get(self._services.db, "command"):
            return DevCommand(command=agreed, agreed=True, pane=state)
        found = await asyncio.to_thread(suggested_dev_command, self._services.paths.root)
        return DevCommand(command=found, agreed=False, pane=state)

    @command("beside.dev")
    async def dev(self, beside: str, command: str = "") -> StartedAgent:
        """Run the dev command in the agent's folder. One that runs there already goes on, unless `command` is given."""
        old, command = self._find(beside, "dev"), command.strip()
        if old and old.state is not State.EXITED and not command:
            return self._agents.started(old)
        known = await self.dev_command(beside)
        if not (command or known.agreed):
            example = known.command or "npm run dev"
            raise Refusal(f"No dev command is set. Give it once, as in `loopdeck dev {beside} '{example}'`.")
        spec = self._spec(beside, "dev", ("sh", "-c", command or known.command))
        # It runs the agent's code, so like a gate it may not use the owner's commands.
        spec = replace(spec, name=old.name if old else spec.name, env={AGENT_MARK: f"{self._services.paths.id}:dev"})
        if command:
            LAST_DEV.put(self._services.db, "command", command)
        if old:
            await self._fleet.close(old.name)
        return await self._open(spec)

    @command("beside.dev_address", only_waits=True)
    async def address(self, name: str, timeout_s: float = 120) -> DevAddress:
        """Wait until the dev command in this pane listens. The address then becomes the pane's title."""
        pane, began, first_heard = self._fleet.pane(name), time.monotonic(), None
        given = pane.record.port
        while pane.child:
            heard = await asyncio.to_thread(ports.listened_on, pane.child.pid)
            own = [port for port in heard if given <= port < given + ports.EACH]
            # A container's port is held by its daemon, which is not in the pane.
            if own or (given and await asyncio.to_thread(ports.accepts, given)):
                return self._serves(pane, own[0] if own else given, "")
            first_heard = first_heard or (time.monotonic() if heard else None)
            if heard and first_heard and time.monotonic() - first_heard >= OTHER_PORT_AFTER_S:
                note = f"It does not use $PORT ({given}), so it may collide with another worktree's." if given else ""
                return self._serves(pane, heard[0], note)
            if time.monotonic() - began > timeout_s and not heard:
                raise Refusal(f"{pane.name} listens on no port after {timeout_s:g} s. It goes on running.")
            await asyncio.sleep(LOOK_EVERY_S)
        last = "\n".join(pane.last_output().split("\n")[-5:])
        raise Refusal(f"{pane.name} ended before it listened on a port ({pane.message}).\n{last}".strip())

    def _serves(self, pane: Pane, port: int, note: str) -> DevAddress:
        url = f"http://localhost:{port}"
        if pane.child:
            pane.record.spec = replace(pane.record.spec, title=url)
            records.save(self._services.db, pane.record)
            self._services.changed()
        return DevAddress(url=url, note=note)
