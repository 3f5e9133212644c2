"""Hand-offs: starting the receiver, keeping to one writer in a worktree, and bringing the reply back."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from loopdeck.agents.agent import Agent
from loopdeck.agents.tools import wording
from loopdeck.agents.tools.catalogue import HandOff
from loopdeck.agents.tools.handover import OWNER, HandOffRecord, first_prompt
from loopdeck.agents.tools.mail import Mail
from loopdeck.agents.tools.roster import Roster
from loopdeck.background import Tasks
from loopdeck.model.agent import AgentEvent, AgentSpec, AgentTurnEnded, Closed
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.model.states import Autonomy, State
from loopdeck.store.database import Database
from loopdeck.store.documents import Document

MAX_DEPTH = 3
MAX_RECEIVERS = 6
"""The most agents that may run on hand-offs from other agents. Hand-offs by the owner do not count."""
AT_REST = (State.IDLE, State.EXITED, State.LIMITED, State.ERROR, State.SIGNIN)
HANDOFF = Document("handoff", HandOffRecord)


class HandOffs:
    def __init__(self, roster: Roster, mail: Mail, db: Database, root: Path, notify: Callable[[str], None]) -> None:
        self._roster, self._fleet, self._mail, self._db = roster, roster.fleet, mail, db
        self._root, self._notify = root, notify
        self._made = HANDOFF.all(db)
        """The hand-offs, by the receiver's name."""
        self._waiting: dict[str, asyncio.Task[None]] = {}
        self._tasks = Tasks()
        self._fleet.subscribe(self._hear)
        self._fleet.renamed.add(lambda name, new_name: self._drop(name))

    def start(self) -> None:
        for handover in list(self._made.values()):
            if not handover.started:
                self._begin_later(handover)

    async def stop(self) -> None:
        await self._tasks.cancel()

    def goal(self, name: str) -> str:
        if supervisor := self._roster.supervisor(name):
            return supervisor.work_status(name).goal
        agent = self._roster.hosted(name)
        return self._made[name].goal if name in self._made else agent.record.spec.prompt if agent else ""

    def awaited(self, name: str) -> str:
        """The names of the receivers that owe this agent a reply, or that wait to take over its worktree."""
        open_ = (each for each in self._made.values() if not each.replied)
        own = (each for each in open_ if each.reply_to == name or (each.sender == name and not each.started))
        return ", ".join(each.receiver.name for each in own)

    def involves(self, name: str) -> bool:
        """Whether the agent sends, receives or waits for a hand-off that has had no reply yet."""
        open_ = (each for each in self._made.values() if not each.replied)
        return any(name in (each.sender, each.receiver.name, each.reply_to) for each in open_)

    async def hand_off(self, sender: str, asked: HandOff, *, by_owner: bool) -> str:
        """Return the receiver's name.

        A receiver that takes over an agent's worktree starts when that agent's turn ends.
        """
        handover = self._plan(sender, asked, by_owner)
        if not by_owner:
            spare = self._make_room()
            self._mail.spend(sender, "new agents", f"A hand-off to {asked.provider}: {handover.goal}")
            if spare:
                self._drop(spare)
                self._tasks.start(self._fleet.close(spare))
        self._save(handover)
        if handover.expected == "implement" and not by_owner:
            self._begin_later(handover)
        else:
            # Shielded, so that a caller that is cancelled does not leave the hand-off half made.
            await asyncio.shield(self._tasks.start(self._begin(handover)))
        return handover.receiver.name

    def _plan(self, sender: str, asked: HandOff, by_owner: bool) -> HandOffRecord:
        agent, writes = self._roster.hosted(sender), asked.expected == "implement"
        provider = self._fleet.installed(asked.provider.lower())
        reply_to = asked.reply_to or (OWNER if by_owner and writes else sender)
        if reply_to != OWNER:
            self._mail.check_receiver(reply_to)
        depth = 0 if by_owner else 1 + (self._made[sender].depth if sender in self._made else 0)
        if depth > MAX_DEPTH:
            raise Refusal(f"This work has been handed on {MAX_DEPTH} times. Do it yourself, or ask the owner.")
        goal = asked.goal or wording.clipped(self.goal(sender), 4000)
        if not goal:
            raise Refusal(f"loopdeck knows no goal of {sender}'s. Say what the receiver is to do.")
        own = agent.record.spec if agent else AgentSpec(sender, provider, str(self._root))
        names = (f"{provider}-{asked.expected}" + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
        name = next(name for name in names if name not in self._made and not self._fleet.view(name))
        spec = AgentSpec(name, provider, own.cwd, Autonomy.PLAN, branch=own.branch, base=own.base, env=own.env)
        if own.sandbox:
            # The receiver gets the same sandbox, or a lane could use it to reach what the sandbox hides.
            spec = replace(spec, sandbox=replace(own.sandbox, read_only=True))
        if writes:
            spec = replace(spec, autonomy=self._level(agent, by_owner), allow=own.allow, network=own.network)
        summary = asked.summary or (_last_words(agent) if agent else "")
        files, spec = tuple(asked.files), replace(spec, title=wording.line(goal, 80))
        return HandOffRecord(sender, spec, asked.expected, goal, summary, files, asked.notes, reply_to, by_owner, depth)

    def _level(self, agent: Agent | None, by_owner: bool) -> Autonomy:
        """The autonomy of a receiver that takes over the worktree. No agent can give more than it has."""
        if agent is None or agent.record.spec.owner:
            why = "A loop or goal decides who writes in its worktree" if agent else "loopdeck cannot stop your writing"
            raise Refusal(f"{why}, so this can be handed off only for a review or an answer.")
        if by_owner and not any(map(agent.is_in, AT_REST)):
            raise Refusal(f"{agent.name} is in the middle of a turn. Let it finish, or interrupt it, then hand off.")
        if any(each.sender == agent.name and not each.started for each in self._made.values()):
            raise Refusal(f"{agent.name} has a hand-off that is yet to start.")
        level = agent.view().autonomy
        if level is Autonomy.PLAN and not by_owner:
            raise Refusal("You may only read, so you cannot start an agent that writes. Ask the owner.")
        level = Autonomy.ASK if level is Autonomy.PLAN else level
        self._fleet.check_sole_writer(replace(agent.record.spec, autonomy=level))
        return level

    def _make_room(self) -> str:
        """At the limit of receivers, the name of a finished read-only one to close; otherwise empty."""
        running = [each for each in self._made.values() if not each.by_owner]
        if len(running) < MAX_RECEIVERS:
            return ""
        for each in running:
            name = each.receiver.name
            if each.replied and each.expected != "implement" and any(map(self._fleet.pane(name).is_in, AT_REST)):
                return name
        raise Refusal(f"{MAX_RECEIVERS} agents are at work on hand-offs already. Wait for one of them to reply.")

    def _begin_later(self, handover: HandOffRecord) -> None:
        async def begin() -> None:
            try:
                if handover.expected == "implement" and not self._fleet.view(handover.receiver.name):
                    await self._fleet.pane(handover.sender).until(*AT_REST)
                del self._waiting[handover.receiver.name]
                await self._begin(handover)
            except Refusal as refusal:
                self._drop(handover.receiver.name)
                self._notify(text := f"The hand-off of {handover.sender} has failed. {refusal}")
                if handover.sender in self._roster.names():
                    self._mail.post(handover.sender, text)

        self._waiting[handover.receiver.name] = self._tasks.start(begin())

    async def _begin(self, handover: HandOffRecord) -> None:
        """Start the receiver. Every step can be repeated, in case the app dies between two of them."""
        fleet, spec, sender = self._fleet, handover.receiver, handover.sender
        writes = handover.expected == "implement"
        was_running = writes and fleet.pane(sender).state is not State.EXITED
        try:
            if writes:
                # End the sender's whole process tree, so that none of its background commands keeps writing.
                await fleet.halt(sender, f"it handed its worktree to {spec.name}")
            if not fleet.view(spec.name):
                tool = fleet.tool_name(spec.provider, "report_result")
                await fleet.start(replace(spec, prompt=await asyncio.to_thread(first_prompt, handover, tool)))
        except Refusal:
            self._drop(spec.name)
            if was_running:
                await fleet.resume(sender)
            raise
        self._save(replace(self._made.get(spec.name, handover), started=True))
        if was_running or (writes and handover.reply_to == sender):
            with contextlib.suppress(Refusal):
                reader = replace(fleet.pane(sender).record.spec, autonomy=Autonomy.PLAN, prompt="", allow=())
                await fleet.resume(sender, spec=reader)

    def reply(self, name: str, text: str) -> str:
        """Forward a receiver's one reply. Returns who got it, or an empty string if no reply was due."""
        handover = self._made.get(name)
        if handover is None or handover.replied:
            return ""
        with self._db.transaction():
            self._save(replace(handover, replied=True))
            takes_none = self._fleet.view(handover.reply_to) and not self._fleet.pane(handover.reply_to).takes_messages
            if handover.reply_to != OWNER and handover.reply_to in self._roster.names() and not takes_none:
                self._mail.forward(name, handover.reply_to, text, f"The reply to a hand-off ({handover.expected})")
                return handover.reply_to
            title, options = f"{name} replies to the hand-off of {handover.sender}", (Option("Understood", Role.YES),)
            self._fleet.inbox.post(f"result:{name}:reply", Card("escalation", name, title, text, options))
        return "the owner"

    def note_message(self, sender: str, to: str) -> None:
        """Count a message to the agent that awaits the reply as that reply, so that it does not get two."""
        if (handover := self._made.get(sender)) and handover.reply_to == to:
            self._save(replace(handover, replied=True))

    def _hear(self, event: AgentEvent) -> None:
        name = event.name
        if isinstance(event, AgentTurnEnded) and name in self._made:
            asking = any(item.key.startswith(f"ask:{name}:") for item in self._fleet.inbox.items())
            if not asking and not self.awaited(name):
                self.reply(name, wording.clipped(event.reply, 20_000) or "(It ended its turn without a word.)")
        elif isinstance(event, Closed):
            self._closed(name)

    def _closed(self, name: str) -> None:
        own = self._made.get(name)
        if own and not own.replied and own.reply_to in self._roster.names():
            self._mail.post(own.reply_to, f"{name} was closed before it replied to the hand-off.")
        self._drop(name)
        for receiver, each in list(self._made.items()):
            if each.sender == name and receiver in self._waiting:
                self._waiting.pop(receiver).cancel()
                self._drop(receiver)
            elif each.reply_to == name:
                # Redirect the reply to the owner, since a later agent with this name did not ask for it.
                self._save(replace(each, reply_to=OWNER))
                if each.sender == name and each.expected != "implement" and not each.by_owner:
                    # Close the receiver too: it was reading that agent's worktree, which may be removed next.
                    self._tasks.start(self._fleet.close(receiver))

    def _save(self, handover: HandOffRecord) -> None:
        HANDOFF.put(self._db, handover.receiver.name, handover)
        self._made[handover.receiver.name] = handover

    def _drop(self, name: str) -> None:
        if self._made.pop(name, None):
            HANDOFF.delete(self._db, name)


def _last_words(agent: Agent) -> str:
    said = (entry.text for entry in reversed(agent.feed.entries) if entry.kind == "assistant" and not entry.subagent)
    return wording.clipped(next(said, agent.feed.reply), 4000)
