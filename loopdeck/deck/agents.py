"""The owner's commands for single agents and shell panes."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import re
from dataclasses import replace
from pathlib import Path

from loopdeck.agents import health
from loopdeck.agents.fleet import GONE
from loopdeck.agents.outbox import MAX_CHARACTERS
from loopdeck.agents.pane import Pane
from loopdeck.agents.recording import ScreenRecording
from loopdeck.agents.worktrees import Worktrees
from loopdeck.deck.services import Services
from loopdeck.deck.status import StartedAgent
from loopdeck.deck.table import command
from loopdeck.model.agent import AgentEvent, AgentSpec, AgentView, Closed, StateChanged
from loopdeck.model.chat import ChatEntry, Conversation
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.states import Autonomy, State
from loopdeck.model.text import typeable
from loopdeck.providers import registry
from loopdeck.store.paths import state_home
from loopdeck.terminal.terminal import Terminal

FILLER_WORDS = frozenset(
    [
        "a",
        "an",
        "and",
        "can",
        "could",
        "for",
        "i",
        "in",
        "is",
        "it",
        "me",
        "my",
        "of",
        "on",
        "please",
        "that",
        "the",
        "this",
        "to",
        "we",
        "with",
        "you",
    ]
)
NAME_LENGTH = 16


class DeckAgents:
    def __init__(self, services: Services) -> None:
        self._services, self._fleet = services, services.fleet
        self.worktrees = Worktrees(services.paths, services.db, services.fleet, services.changed)
        self.on_rename = self._fleet.renamed.add
        self._fleet.subscribe(self._offer_to_resume)
        services.inbox.handle("resume", self._answer_resume)
        services.inbox.handle("notice", self._answer_signin)

    async def start(self) -> None:
        self.worktrees.start()

    async def stop(self) -> None:
        await self.worktrees.stop()

    def views(self) -> list[AgentView]:
        return self._fleet.views()

    def view(self, name: str) -> AgentView:
        return self._fleet.pane(name).view()

    def find(self, name: str) -> AgentView | None:
        return self._fleet.view(name)

    def terminal(self, name: str) -> Terminal:
        """Do not keep it: a resumed agent has a new terminal."""
        return self._fleet.pane(name).terminal

    def resize(self, name: str, cols: int, rows: int) -> None:
        self._fleet.pane(name).resize(cols, rows)

    def free_name(self, stem: str) -> str:
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return next(name for name in names if self._fleet.view(name) is None)

    def name_for(self, prompt: str) -> str:
        """A free name made of the prompt's first two telling words, such as `fix-login`."""
        words = [word for word in re.findall(r"[a-z][a-z0-9]*", prompt.lower()) if word not in FILLER_WORDS]
        return self.free_name("-".join(words[:2])[:NAME_LENGTH].rstrip("-") or "agent")

    @command("new")
    async def new(
        self,
        name: str,
        *,
        provider: str = "",
        autonomy: Autonomy | None = None,
        model: str = "",
        effort: str = "",
        worktree: bool = True,
        prompt: str = "",
        resume: str = "",
        never_in_place: bool = False,
    ) -> StartedAgent:
        """Start an agent; with `resume`, in that past conversation and the folder where it was held."""
        self._fleet.check_free(name)
        prompt = typeable(prompt)
        if len(prompt) > MAX_CHARACTERS:
            raise Refusal(f"A prompt may have {MAX_CHARACTERS:,} characters. Save it in a file and give the path.")
        settings, env = self._services.reload_settings(), self._services.host.environment()
        past = await self._past(resume, provider) if resume else None
        provider = past.provider if past else provider or await asyncio.to_thread(health.pick, settings, env)
        # Before the worktree, so that a provider that cannot start leaves none behind.
        health.require(settings, env, registry.get(provider))
        spec = AgentSpec(name, provider, self._root, autonomy or settings.autonomy, model, effort, prompt)
        if past:
            spec = await self.worktrees.at(spec, past.cwd) or spec
            self._check_no_writer(spec)
        return await self._open(
            spec, worktree and not past and spec.autonomy is not Autonomy.PLAN, resume, never_in_place
        )

    @command("shell")
    async def shell(self, name: str, command: tuple[str, ...] = (), *, worktree: bool = False) -> StartedAgent:
        self._fleet.check_free(name)
        self._services.reload_settings()
        return await self._open(AgentSpec(name, "", self._root, command=command), worktree)

    @property
    def _root(self) -> str:
        return str(self._services.paths.root)

    async def _open(
        self, spec: AgentSpec, worktree: bool, resume: str = "", never_in_place: bool = False
    ) -> StartedAgent:
        warning = ""
        if worktree:
            spec, warning = await self.worktrees.provide(
                spec, self._services.settings(), self._services.host.environment(), never_in_place=never_in_place
            )
        try:
            return self.started(await self._fleet.open(spec, resume=resume), warning)
        except Refusal:
            if worktree and spec.branch:
                with contextlib.suppress(Refusal):
                    await self.worktrees.remove(spec.cwd)
            raise

    def started(self, pane: Pane, warning: str = "") -> StartedAgent:
        return StartedAgent.of(pane, self._services.paths.root, warning=warning)

    def _check_no_writer(self, spec: AgentSpec) -> None:
        for other in self.views():
            if spec.branch and other.spec.cwd == spec.cwd and other.spec.provider and other.state is not State.EXITED:
                raise Refusal(f"{other.spec.name} is at work in {spec.cwd}. Close it first, or fork it.")

    @command("conversations")
    async def conversations(self, provider: str = "") -> list[Conversation]:
        """The past conversations of this folder and its single agents' worktrees, newest first."""
        settings, env = self._services.settings(), self._services.host.environment()
        providers = [registry.get(name) for name in ([provider] if provider else registry.names())]
        folders = [Path(self._root), *(tree.path for tree in self.worktrees.known())]

        def find() -> list[Conversation]:
            pairs = itertools.product(providers, folders)
            return [
                past
                for each, cwd in pairs
                for past in each.transcript.list_conversations(health.install(settings, env, each), cwd)
            ]

        # Set-ups that share a folder list the same conversations. Each is kept for the first of them.
        found = {past.id: past for past in reversed(await asyncio.to_thread(find))}
        return sorted(found.values(), key=lambda past: -past.updated_at)

    async def _past(self, id: str, provider: str) -> Conversation:
        for past in await self.conversations(provider):
            if past.id == id:
                return past
        raise Refusal(f'This folder has no conversation "{id}". `loopdeck conversations` lists those that it has.')

    @command("fork")
    async def fork(self, name: str, new_name: str) -> StartedAgent:
        """A copy of the conversation as a new agent. It shares the folder, so it starts read-only."""
        agent = self._fleet.get(name)
        await agent.feed.refresh()
        if not agent.provider.transcript.forks:
            raise Refusal(f"{agent.provider.label} cannot fork a conversation.")
        if not (agent.session.id and agent.feed.entries):
            raise Refusal(f"{name} has no conversation to fork yet. Give it a prompt first.")
        spec = replace(
            agent.record.spec, name=new_name, prompt="", owner="", task="", autonomy=Autonomy.PLAN, sandbox=None
        )
        return self.started(await self._fleet.open(spec, resume=agent.session.id, fork=True))

    @command("revive")
    async def resume(self, name: str) -> StartedAgent:
        """Start an agent that has exited again."""
        view, warning = self.view(name), ""
        if view.state is not State.EXITED:
            raise Refusal(f"{name} is still running.")
        spec = view.spec
        if spec.branch and not await self.worktrees.is_real(spec):
            lost = spec.cwd
            spec, warning = await self.worktrees.provide(
                spec, self._services.settings(), self._services.host.environment()
            )
            warning = f"Git no longer lists {lost} on its branch, so {name} works in {spec.cwd}. {warning}".strip()
        pane = await self._fleet.resume(name, spec=spec)
        self._services.inbox.withdraw(f"resume:{name}")
        return self.started(pane, warning)

    @command("mark_read")
    def mark_read(self, name: str) -> None:
        if self.view(name).unread:
            self._fleet.get(name).mark_read()

    def conversation(self, name: str) -> list[ChatEntry]:
        """Its end, as far as it has been read, which may be a second or two behind the screen."""
        return list(self._fleet.get(name).feed.entries)

    @command("unsent")
    def unsent(self, name: str = "") -> dict[str, list[str]]:
        """The owner's messages that closing this agent would drop; with no name, those that a stop would."""
        names = [name] if name else [view.spec.name for view in self.views() if not view.spec.owner]
        return {each: texts for each in names if (texts := self._fleet.unsent(each))}

    @command("close")
    async def close(self, name: str, *, remove_worktree: bool = False) -> dict[str, list[str]]:
        """Returns the owner's messages that it was never sent."""
        spec, dropped = self.view(name).spec, self.unsent(name)
        if remove_worktree:
            await self.worktrees.remove(spec.cwd)
        await self._fleet.close(name)
        return dropped

    async def close_singles(self) -> None:
        """Close the agents that no loop or goal runs, so that the next deck does not offer to resume them."""
        await asyncio.gather(*(self._fleet.close(view.spec.name) for view in self.views() if not view.spec.owner))

    @command("send")
    def send(self, name: str, text: str) -> None:
        if self.view(name).state is State.EXITED:
            raise Refusal(f"{name} has exited. `loopdeck revive {name}` starts it again.")
        self._fleet.send(name, text)

    @command("capture")
    def capture(self, name: str) -> str:
        return self._fleet.pane(name).capture()

    @command("record_screen")
    async def record_screen(self, name: str) -> str:
        """Save the agent's screen for a bug report, and return the file's path."""
        agent = self._fleet.get(name)
        reading = await agent.watcher.read_frame() if agent.child else agent.reading
        provider, read_as = agent.provider.like or agent.provider.name, f"{reading.state} ({reading.rule})"
        recording = ScreenRecording.of(provider, agent.watcher.snapshot(), read_as)
        return str(await asyncio.to_thread(recording.save, state_home() / "screens", name))

    @command("wait", only_waits=True)
    async def wait(self, name: str, states: tuple[State, ...], timeout_s: float | None) -> State:
        return await self._fleet.pane(name).until(*states, timeout_s=timeout_s)

    @command("command")
    async def provider_command(self, name: str, command: str) -> None:
        """`interrupt`, `compact`, `rewind` or `mcp`, where the agent's abilities name it."""
        await self._fleet.get(name).command(command)

    @command("autonomy")
    async def set_autonomy(self, name: str, level: Autonomy) -> None:
        self._fleet.check_sole_writer(replace(self.view(name).spec, autonomy=level))
        await self._fleet.get(name).set_autonomy(level)

    @command("chat")
    async def chat(self, name: str) -> list[ChatEntry]:
        return await self._fleet.get(name).feed.conversation()

    @command("chat_after")
    async def chat_after(self, name: str, after: int) -> tuple[list[ChatEntry], int]:
        """The conversation's entries after the first `after`, or a long one's end, and the count to pass next time."""
        return await self._fleet.get(name).feed.entries_after(after)

    def _offer_to_resume(self, event: AgentEvent) -> None:
        key = f"resume:{event.name}"
        if isinstance(event, Closed):
            self._services.inbox.withdraw(key)
        elif isinstance(event, StateChanged) and event.message == GONE:
            spec = self.view(event.name).spec
            if not spec.owner:
                how = "in the same conversation" if spec.provider else "with the same command"
                options = (Option("Resume it", Role.YES), Option("Close it; its files stay", Role.NO))
                text = f"It can start again in {spec.cwd}, {how}."
                self._services.inbox.post(
                    key, Card("escalation", spec.name, "It ended with the last deck", text, options)
                )

    async def _answer_resume(self, item: InboxItem, choice: Choice) -> None:
        if item.card.options[choice.options[0]].role is Role.NO:
            await self.close(item.card.agent)
        elif warning := (await self.resume(item.card.agent)).warning:
            self._services.notify(warning)

    @command("sign_in")
    async def sign_in(self, provider: str) -> StartedAgent:
        """A shell pane with the provider's own login command."""
        settings = self._services.reload_settings()
        found = registry.get(provider)
        program = health.install(settings, self._services.host.environment(), found).program
        name = self.free_name(f"{provider}-login")
        spec = AgentSpec(name, "", self._root, command=(program, *found.login), signs_in=provider)
        return await self._open(spec, worktree=False)

    async def _answer_signin(self, item: InboxItem, choice: Choice) -> None:
        agent = self._fleet.get(item.card.agent)
        if item.card.options[choice.options[0]].role is Role.YES:
            started = await self.sign_in(agent.provider.name)
            self._services.notify(f"Sign in in the pane {started.name}.")
            # Read its screen again, so that the card returns and offers the restart that follows a sign-in.
            agent.watcher.poke()
        else:
            await self._fleet.restart(agent.name)
