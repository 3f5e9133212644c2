"""All of a deck's agents: starting, adopting, resuming and closing them."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import shutil
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from loopdeck.agents import health, launch, notices, ports, records, sandboxing
from loopdeck.agents.access import ToolAccess
from loopdeck.agents.agent import Agent
from loopdeck.agents.inbox import Inbox, take_note
from loopdeck.agents.outbox import MessageStage, Outbox
from loopdeck.agents.pane import DEFAULT_SIZE, SAVED_SCREEN, Pane, PaneServices, open_terminal
from loopdeck.agents.records import AgentRecord
from loopdeck.agents.turns import Turn, TurnPhase
from loopdeck.background import Listeners, Tasks
from loopdeck.model.agent import AgentEvent, AgentSpec, AgentView, Closed, StateChanged
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.reading import Choice, Role
from loopdeck.model.states import Autonomy, State
from loopdeck.processes import working_folder
from loopdeck.providers import registry
from loopdeck.providers.ports import Provider, Session
from loopdeck.store.database import Database
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings
from loopdeck.terminal.host import Child, Host
from loopdeck.usage.meter import Meter

log = logging.getLogger(__name__)

UNREADABLE = "unknown"
"""Stands for the provider of an agent whose record cannot be read."""
GONE = "it ended with the last deck"
WORK_IS_THERE = (
    "You were started on this before and the conversation was lost. Work is already there in this folder: "
    "look at `git status` and `git diff` first, and go on from it."
)


class Fleet:
    def __init__(self, paths: DeckPaths, db: Database, host: Host, inbox: Inbox, settings: Callable[[], Settings]):
        self.inbox, self.access = inbox, ToolAccess(db)
        self._paths, self._db, self._host, self._settings = paths, db, host, settings
        self._services = PaneServices(db, inbox, Listeners(), Listeners())
        self.subscribe, self.on_change = self._services.announce.add, self._services.changed.add
        self.renamed: Listeners[[str, str]] = Listeners()
        """Called with the old name and the new, for whatever else is kept under an agent's name."""
        self._panes: dict[str, Pane] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._launching: dict[str, AgentSpec] = {}
        self._tasks = Tasks()
        self.meter = Meter(db)
        self.subscribe(self._time_work)
        host.on_exit(self._on_exit)
        inbox.handle("dialog", self._answer_dialog)
        inbox.handle("afresh", take_note)
        inbox.handle("message", self._answer_undelivered)

    def _lock(self, name: str) -> asyncio.Lock:
        """One lock per agent name. Unused locks are dropped, since a long loop goes through many names."""
        return self._locks.setdefault(name, asyncio.Lock())

    def _time_work(self, event: AgentEvent) -> None:
        pane = self._panes.get(event.name)
        if isinstance(pane, Agent) and pane.state is State.WORKING:
            self.meter.note_working(pane.record.spec)
        else:
            self.meter.note_resting(event.name)

    def signed_in(self) -> dict[str, Provider]:
        """The provider of each running agent that is signed in, by agent name."""
        absent = (State.EXITED, State.STARTING, State.SIGNIN)
        agents = (pane for pane in self._panes.values() if isinstance(pane, Agent))
        return {agent.name: agent.provider for agent in agents if agent.state not in absent}

    def panes(self) -> list[Pane]:
        return list(self._panes.values())

    def views(self) -> list[AgentView]:
        return [pane.view() for pane in self._panes.values()]

    def view(self, name: str) -> AgentView | None:
        return self._panes[name].view() if name in self._panes else None

    def pane(self, name: str) -> Pane:
        if name not in self._panes:
            there = f"There are: {', '.join(self._panes)}." if self._panes else "`loopdeck new NAME` starts one."
            raise Refusal(f'No agent is named "{name}". {there}')
        return self._panes[name]

    def get(self, name: str) -> Agent:
        pane = self.pane(name)
        if not isinstance(pane, Agent):
            provider = pane.record.spec.provider
            what = f"a plain pane, since no provider is named {provider}" if provider else "a shell pane"
            raise Refusal(f"{name} is {what}, and this needs an agent.")
        return pane

    def send(self, name: str, text: str, *, key: str = "") -> None:
        self.pane(name).send(text, key)

    def unsent(self, name: str) -> list[str]:
        pane = self.pane(name)
        return pane.outbox.unsent() if isinstance(pane, Agent) else []

    def check_free(self, name: str) -> None:
        launch.check_name(name)
        for other in self._panes:
            # On a disk that ignores letter case, two such agents would share their launch files.
            if other == name or (other.lower() == name.lower() and self._ignores_case):
                raise Refusal(f'There is already an agent named "{other}". Choose another name, or close that one.')

    @property
    def _ignores_case(self) -> bool:
        database = self._paths.database
        return database.with_name(database.name.upper()).exists()

    def check_sole_writer(self, spec: AgentSpec) -> None:
        """Refuse a second writing agent in one worktree. Only the owner's own checkout may be shared."""
        live = [replace(view.spec, autonomy=view.autonomy) for view in self.views() if view.state is not State.EXITED]
        writers = [each for each in (*live, *self._launching.values()) if _writes(each) and each.name != spec.name]
        for other in writers:
            if _writes(spec) and other.cwd == spec.cwd != str(self._paths.root):
                raise Refusal(f"{other.name} writes in {spec.cwd}, so {spec.name} may not. Close {other.name} first.")

    def launching_in(self) -> set[str]:
        return {spec.cwd for spec in self._launching.values()}

    def installed(self, provider: str) -> str:
        """Return the provider's name, or raise `Refusal` if its program is not installed."""
        health.require(self._settings(), self._host.environment(), registry.get(provider))
        return provider

    def providers(self) -> list[str]:
        found = []
        for name in registry.names():
            with contextlib.suppress(Refusal):
                found.append(self.installed(name))
        return found

    def tool_name(self, provider: str, tool: str) -> str:
        """What a newly started agent of this provider calls one of the deck's tools; empty if it gets no tools."""
        return self.access.url and launch.tool_name(self._settings(), self._host.environment(), provider, tool)

    async def start(self, spec: AgentSpec, *, resume: str = "", fork: bool = False) -> Agent:
        await self.open(spec, resume=resume, fork=fork)
        return self.get(spec.name)

    async def open(self, spec: AgentSpec, *, resume: str = "", fork: bool = False) -> Pane:
        """Start an agent or a shell pane."""
        async with self._lock(spec.name):
            self.check_free(spec.name)
            self._drop_leftovers(spec.name)
            try:
                # A resumed conversation counts as one turn, so that a later restart resumes it again even with no new
                # prompt.
                return await self._launch(spec, spec.prompt, resume, fork, turns=1 if resume else 0)
            except Refusal:
                self._drop_leftovers(spec.name)
                raise

    async def resume(self, name: str, *, spec: AgentSpec | None = None) -> Pane:
        """Restart an agent that has exited: in its old conversation if it has one, or else from its first prompt."""
        async with self._lock(name):
            old = self.pane(name)
            if old.state is not State.EXITED:
                return old
            return await self._again(old, spec or old.record.spec)

    async def restart(self, name: str) -> Pane:
        """Replace an agent's process, so that it reads its sign-in again. An exit is announced only if this fails."""
        async with self._lock(name):
            old = self.pane(name)
            await old.stop_reading()
            await self._host.end(old.record.process_name)
            self.inbox.withdraw(f"notice:{name}")
            try:
                return await self._again(old, old.record.spec)
            except Refusal as refusal:
                await old.exited(str(refusal))
                raise

    async def _again(self, old: Pane, spec: AgentSpec) -> Pane:
        record = old.record
        if isinstance(old, Agent) and record.fork_of and not old.feed.entries:
            # A CLI may save a forked conversation only at its first prompt, so fork the original again.
            return await self._launch(spec, "", record.fork_of, True, record.turn.number)
        resumes = isinstance(old, Agent) and old.provider.transcript.resumes
        if resumes and record.session and (record.turn.number or record.resuming):
            return await self._launch(spec, "", record.session, False, record.turn.number)
        return await self._start_over(spec, record.turn.number)

    async def _start_over(self, spec: AgentSpec, turns: int) -> Pane:
        prompt = f"{spec.prompt}\n\n{WORK_IS_THERE}" if spec.prompt and turns else spec.prompt
        return await self._launch(spec, prompt, "", False, turns)

    async def _launch(self, spec: AgentSpec, prompt: str, resume: str, fork: bool, turns: int = 0) -> Pane:
        self.check_sole_writer(spec)
        self._launching[spec.name] = spec
        try:
            return await self._spawn(spec, prompt, resume, fork, turns)
        finally:
            del self._launching[spec.name]

    async def _spawn(self, spec: AgentSpec, prompt: str, resume: str, fork: bool, turns: int) -> Pane:
        settings, old = self._settings(), self._panes.get(spec.name)
        port = await asyncio.to_thread(ports.first_port, spec.cwd) if spec.cwd != str(self._paths.root) else 0
        owner_env = {**self._host.environment(), **ports.variables(port)}
        process_name = old.record.process_name if old else self._free_process_name(spec.name)
        prompted = replace(spec, name=process_name, prompt=prompt)
        token = self.access.token(spec.name) if spec.provider else ""
        plan, env = await asyncio.to_thread(
            launch.prepare, self._paths, settings, owner_env, prompted, resume, fork, self.access.url, token
        )
        turn = Turn(turns, TurnPhase.LAUNCHED if prompt and plan.takes_prompt else TurnPhase.NONE)
        session = plan.session or ("" if fork else resume)
        record = AgentRecord(spec, session, started_at=time.time(), turn=turn, resuming=bool(resume and old))
        record.fork_of, record.port = resume if fork else "", port
        record.keys = dict(plan.keys)
        record.first_name = process_name if process_name != spec.name else ""
        record.by_turns = launch.runs_by_turns(spec)
        record.tools = bool(spec.provider and self.tool_name(spec.provider, "send_message"))
        if record.tools and prompt and registry.get(spec.provider).lists_tools_at_start:
            self.access.wanted.set()
            await self.access.served.wait()
        with self._db.transaction():
            # Save the record before starting the process, so that a crash cannot leave a process without a record.
            records.save(self._db, record)
            if prompt:
                self._queue_first(spec.name, "" if plan.takes_prompt else prompt)
        cols, rows = old.size if old else DEFAULT_SIZE
        child = await self._host.spawn(process_name, plan.argv, cwd=spec.cwd, env=env, cols=cols, rows=rows)
        pane = self._add(record, child, None)
        pane.begin()
        return pane

    def _free_process_name(self, name: str) -> str:
        """A renamed agent's process still has its first name. No agent's name has a plus."""
        taken = {pane.record.process_name for pane in self._panes.values()}
        while name in taken:
            name += "+"
        return name

    def _queue_first(self, name: str, prompt: str) -> None:
        outbox = Outbox(self._db, name)
        failed = set(outbox.failed)
        outbox.begin_with(prompt)
        for id in failed - set(outbox.failed):
            self.inbox.withdraw(f"message:{name}:{id}")

    def _add(self, record: AgentRecord, child: Child | None, saved: bytes | None, *, adopted: bool = False) -> Pane:
        spec, folder = record.spec, self._paths.agent_folder(record.process_name)
        terminal = open_terminal(child, self._settings().scrollback, saved)
        provider = registry.find(spec.provider)
        provider = provider.by_turns if provider and record.by_turns else provider
        if provider:
            pid = child.pid if child else None
            env = self._settings().of(spec.provider).environment(self._host.environment())
            session = Session(Path(spec.cwd), env, record.session, record.transcript, "", pid, record.started_at)
            pane: Pane = Agent(record, child, terminal, folder, self._services, provider, session, adopted=adopted)
        else:
            pane = Pane(record, child, terminal, folder, self._services)
        if old := self._panes.get(spec.name):
            old.retire(pane)
        self._panes[spec.name] = pane
        if isinstance(pane, Agent):
            # The callback holds the record and not the agent, to avoid a reference cycle through the agent's feed.
            pane.feed.heard.add(self.meter.listener(lambda: record.spec))
        self._services.changed()
        return pane

    async def recover(self) -> None:
        """Adopt the processes that outlived the previous app, and list the other agents as exited."""
        for item in self.inbox.items():
            if item.key.startswith(("dialog:", "notice:")):
                # A card may only answer a screen that this app has read. It is posted again if its dialog is still
                # open.
                self.inbox.withdraw(item.key)
        children = {child.key: child for child in await self._host.children()}
        ended: list[tuple[Pane, str]] = []
        # No await until every pane is added, because the exit of a process without a pane would be missed.
        for record in records.load_all(self._db):
            name = record.process_name
            child = children.pop(name, None)
            if record.turn.phase is TurnPhase.ENDED:
                # Announce the end of that turn again, since the previous app may have died before acting on it.
                record.turn = replace(record.turn, phase=TurnPhase.BUSY)
            saved = None
            with contextlib.suppress(OSError):
                saved = (self._paths.agent_folder(name) / SAVED_SCREEN).read_bytes()
            pane = self._add(record, child, saved, adopted=True)
            if child and child.exit_status is None:
                pane.terminal.redraw()
                pane.begin()
            else:
                known = record.ended_under and record.ended_under == self._host.keeper_pid
                ended.append((pane, _ending(child.exit_status or 0) if child else record.ending if known else GONE))
        for name in records.AGENT.stored_keys(self._db):
            if name not in self._panes and name in children and children[name].exit_status is None:
                self._adopt_unreadable(children.pop(name))
        for pane, why in ended:
            await pane.exited(why)
        for name in children:
            await self._host.end(name)

    def _adopt_unreadable(self, child: Child) -> None:
        """Keep a process whose record cannot be read as a plain pane that only the owner types in, with its
        worktree.
        """
        spec = AgentSpec(child.key, UNREADABLE, working_folder(child.pid) or str(self._paths.root))
        pane = self._add(AgentRecord(spec), child, None, adopted=True)
        pane.terminal.redraw()
        pane.begin()

    def _on_exit(self, process_name: str, status: int) -> None:
        names = (pane.name for pane in self._panes.values() if pane.record.process_name == process_name)
        self._tasks.start(self._exited(next(names, process_name.rstrip("+")), process_name, status))

    async def _exited(self, name: str, process_name: str, status: int) -> None:
        async with self._lock(name):
            pane = self._panes.get(name)
            if pane is None or pane.child is None or pane.record.process_name != process_name:
                return
            await pane.stop_reading()
            # End the agent's child processes too, so that none of them goes on writing in its worktree.
            await self._host.end(pane.record.process_name)
            if pane.record.resuming:
                log.info("%s could not resume its conversation, and starts from its brief", name)
                with contextlib.suppress(Refusal):
                    await self._start_over(pane.record.spec, pane.record.turn.number)
                    notices.started_over(pane)
                    return
            await self._mark_exited(pane, _ending(status))

    async def _mark_exited(self, pane: Pane, why: str) -> None:
        if not pane.record.spec.owner and pane.record.spec.provider != UNREADABLE:
            # Store the exit, or the next app would think that the agent died with the deck and offer to resume it.
            pane.record.ending, pane.record.ended_under = why, self._host.keeper_pid
            with contextlib.suppress(Refusal):
                records.save(self._db, pane.record)
        await pane.exited(why)

    async def halt(self, name: str, why: str) -> None:
        """End the agent's whole process tree, but keep it listed as exited so that it can be resumed."""
        async with self._lock(name):
            pane = self.pane(name)
            if pane.child:
                await pane.stop_reading()
                await self._host.end(pane.record.process_name)
                await self._mark_exited(pane, why)

    async def close(self, name: str) -> None:
        """End the agent's whole process tree and forget the agent. Its worktree and conversation stay."""
        async with self._lock(name):
            pane = self._panes.get(name)
            if pane is None:
                return
            await pane.stop_reading()
            await self._host.end(pane.record.process_name)
            self.meter.note_resting(name)
            if isinstance(pane, Agent):
                # Read the last model calls for the ledger now, since nothing reads this transcript later.
                await pane.feed.refresh()
            self.meter.ledger.flush()
            if isinstance(pane, Agent) and pane.record.spec.sandbox:
                await asyncio.to_thread(sandboxing.note_refusals, pane.record.spec, await pane.feed.conversation())
            for text in self.unsent(name):
                log.warning("%s was closed before it was sent: %s", name, text)
            del self._panes[name]
            pane.retire(None)
            self._drop_leftovers(name)
            await asyncio.to_thread(shutil.rmtree, pane.folder, ignore_errors=True)
        self._services.announce(Closed(name))
        self._services.changed()

    def rename(self, name: str, new_name: str) -> None:
        """The process runs on, and keeps its worktree, branch and conversation."""
        pane = self.pane(name)
        self.check_free(new_name)
        if pane.record.spec.owner or pane.record.spec.provider == UNREADABLE:
            raise Refusal(f"{name} keeps its name, because a loop, a goal or a stored record finds it by that.")
        if self._lock(name).locked() or self._lock(new_name).locked():
            raise Refusal(f"{name} or {new_name} is starting or closing. Try again in a moment.")
        for item in self.inbox.items():
            if item.card.agent == name and not item.key.startswith(("dialog:", "notice:")):
                raise Refusal(f'Answer "{item.card.title}" first, which is addressed to the name {name}.')
        self.inbox.withdraw(f"notice:{name}")
        self.meter.note_resting(name)
        with self._db.transaction():
            self._drop_leftovers(new_name)
            records.delete(self._db, name)
            self.access.move(name, new_name)
            pane.rename(new_name)
            records.save(self._db, pane.record)
        self._panes = {each.name: each for each in self._panes.values()}
        self._time_work(StateChanged(new_name, pane.state))
        self.renamed(name, new_name)
        self._services.changed()

    def release(self, name: str) -> None:
        """Hand an agent over to the owner, once the loop that ran it has ended."""
        if pane := self._panes.get(name):
            pane.record.spec = replace(pane.record.spec, owner="")
            records.save(self._db, pane.record)

    def _drop_leftovers(self, name: str) -> None:
        for item in self.inbox.items():
            if item.card.agent == name and item.key.startswith(("dialog:", "notice:", "afresh:", "message:")):
                self.inbox.withdraw(item.key)
        with self._db.transaction():
            Outbox(self._db, name).forget()
            self.access.revoke(name)
            records.delete(self._db, name)

    async def shutdown(self) -> None:
        """Stop watching the agents. Their processes belong to the host, and may keep running."""
        await self._tasks.cancel()
        await asyncio.gather(*(pane.stop_reading() for pane in self._panes.values()))
        self.meter.settle()

    async def _answer_dialog(self, item: InboxItem, choice: Choice) -> None:
        agent = self.get(item.card.agent)
        if reason := await agent.dialogs.answer(item, choice):
            agent.send(reason)

    async def _answer_undelivered(self, item: InboxItem, choice: Choice) -> None:
        agent = self.get(item.card.agent)
        if message := agent.outbox.failed.get(int(item.key.rpartition(":")[2])):
            dropped = item.card.options[choice.options[0]].role is Role.NO
            # PASTED, not QUEUED: if the text still stands in the box, it needs only its Enter.
            agent.outbox.mark(message, MessageStage.SENT if dropped else MessageStage.PASTED)
            agent.watcher.poke()


def _writes(spec: AgentSpec) -> bool:
    return bool(spec.provider) and spec.autonomy is not Autonomy.PLAN


def _ending(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    return f"ended by signal {-status} ({signal.strsignal(-status)})"
