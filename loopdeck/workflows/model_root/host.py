"""Keeps one model root going: follows its files, types to it, and prompts it when it stops without saying why."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import watchfiles

from loopdeck.agents.fleet import GONE, Fleet
from loopdeck.background import Listeners, Tasks, WhenCancelled, was_set
from loopdeck.formats.names import write_time
from loopdeck.model.agent import AgentEvent, AgentTurnEnded, Closed, StateChanged
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.loop import LoopView
from loopdeck.model.reading import Choice, Role
from loopdeck.model.runfiles import RootTurnEnding
from loopdeck.model.states import State
from loopdeck.store.database import Database
from loopdeck.store.documents import Document
from loopdeck.workflows.model_root import cards
from loopdeck.workflows.model_root.following import read_view
from loopdeck.workflows.model_root.state import ModelRootState, after_turn

log = logging.getLogger(__name__)

LOOK_ANYWAY_S = 30
"""Laptops suspend, and a network disk sends no events."""
RETRY_S = {State.ERROR: 120, State.LIMITED: 900}
AFTER_RESET_S = 60
CARRY_ON = "Read your run directory again, and carry on with the loop."
AWAY = (
    "The owner is away and can answer nothing, so this is refused. Record it verbatim in DECISIONS.md, "
    "do not look for a way round it, and carry on with what does not need it."
)
ROOT = Document("root", ModelRootState)


def load_root(db: Database) -> ModelRootState | None:
    return next(iter(ROOT.all(db).values()), None)


class RootHost:
    def __init__(self, root: ModelRootState, repository: Path, db: Database, fleet: Fleet) -> None:
        self.root, self._repository, self._db, self._fleet = root, repository, db, fleet
        self.changed: Listeners[[]] = Listeners()
        self.ended: Listeners[[LoopView | None]] = Listeners()
        """With the last view if it has closed out, and None if the owner has ended it before."""
        self._files = LoopView(root.name, "running", root.cap, 0)
        self._turn: AgentTurnEnded | None = None
        self._look, self._tasks = asyncio.Event(), Tasks()
        self._unsubscribe: list[Callable[[], None]] = [fleet.subscribe(self._hear), fleet.inbox.subscribe(self._night)]
        self._save(root)

    def start(self) -> None:
        self._tasks.start(self._keep())
        self._tasks.start(self._watch())

    async def stop(self) -> None:
        for unsubscribe in self._unsubscribe:
            unsubscribe()
        await self._tasks.cancel()

    def view(self) -> LoopView:
        root, ending = self.root, self.root.ending
        paused = ending is not None and ending.kind == "paused"
        return replace(
            self._files,
            state="paused" if paused else "closing" if root.closing else "running",
            questions=tuple(each for each in self._files.questions if cards.key_of(each) not in root.answered),
            overnight=root.overnight,
            overnight_until=root.overnight_until,
            waiting_for="you" if root.stuck or paused else ending.text if ending else "",
            waiting_until=ending.until if ending else None,
        )

    def tell(self, text: str, **changes: object) -> None:
        """The owner's words. They give the root its three prompts afresh."""
        with self._db.transaction():
            self._fleet.send(self.root.agent, text)
            self._save(replace(self.root, prompts=0, stuck="", **changes))  # type: ignore[arg-type]
        self._look.set()

    async def answer(self, item: InboxItem, choice: Choice) -> None:
        role = item.card.options[choice.options[0]].role
        if role is Role.LASTING:
            await self._fleet.close(self.root.agent)
            return
        await self._fleet.resume(self.root.agent)
        if item.key == cards.STUCK:
            self.tell(choice.text or CARRY_ON)
            return
        question = next((each for each in self._files.questions if cards.key_of(each) == item.key), None)
        if question is None:
            raise Refusal("The root no longer lists that question. Nothing was sent.")
        words = choice.text if role is Role.TEXT else f"{question.recommendation} {choice.text}".strip()
        text = f'The owner answers {item.card.title} ("{question.text}"): {words}'
        self.tell(text, answered=(*self.root.answered, item.key))

    def _save(self, root: ModelRootState) -> None:
        ROOT.put(self._db, root.id, root)
        self.root = root
        self.changed()

    def _hear(self, event: AgentEvent) -> None:
        if event.name == self.root.agent and isinstance(event, StateChanged | AgentTurnEnded | Closed):
            if isinstance(event, AgentTurnEnded):
                self._turn = event
            self._look.set()

    def _night(self) -> None:
        if self.root.overnight:
            self._look.set()

    async def _watch(self) -> None:
        while True:
            try:
                folder = Path(self.root.closeout).parent
                async for _ in watchfiles.awatch(
                    folder, watch_filter=lambda _, path: path.endswith(".md"), step=100, stop_event=WhenCancelled()
                ):
                    self._look.set()
            except (OSError, RuntimeError) as error:
                log.info("cannot watch the run directory: %s", error)
                await asyncio.sleep(LOOK_ANYWAY_S)

    async def _keep(self) -> None:
        while True:
            self._look.clear()
            # Before the files are read: a turn that ends meanwhile may have written the closeout since.
            turn = self._turn
            try:
                self._files = await asyncio.to_thread(read_view, self._repository, self.root)
                if self._files.state == "closed" or self._fleet.view(self.root.agent) is None:
                    await self._end()
                    return
                await self._attend(turn)
            except Refusal as refusal:
                log.warning("%s: %s", self.root.name, refusal)
            self._show(cards.cards(self.root, self._files.questions))
            deadlines = (self.root.overnight_until, self.root.ending and self.root.ending.until)
            await was_set(self._look, min([LOOK_ANYWAY_S, *(max(at - time.time(), 1) for at in deadlines if at)]))

    async def _attend(self, turn: AgentTurnEnded | None) -> None:
        agent, now = self._fleet.get(self.root.agent), time.time()
        if self.root.overnight_until and self.root.overnight_until <= now:
            self._save(replace(self.root, overnight=False, overnight_until=None))
        if turn and turn.turn > self.root.turn:
            self._prompt(*after_turn(self.root, turn.turn, turn.reply, now))
        root = self.root
        if agent.state is State.EXITED:
            await self._exited(agent.message)
        # A restart opens the last turn again, to announce its end once more. That is no new work.
        elif agent.outbox.waiting or (agent.record.turn.open and agent.record.turn.number > root.turn):
            if root.ending or root.stuck:
                self._save(replace(root, ending=None, stuck=""))
        elif root.ending and root.ending.until and root.ending.until <= now:
            over = f"Your wait for {root.ending.text} ran out at {write_time(root.ending.until)}. {CARRY_ON}"
            self._prompt(replace(root, ending=None), over)
        elif agent.state in RETRY_S and root.ending is None:
            resets_at = agent.provider.limits.reset_time(agent.message, now) if agent.state is State.LIMITED else None
            until = resets_at + AFTER_RESET_S if resets_at and resets_at > now else now + RETRY_S[agent.state]
            self._save(replace(root, ending=RootTurnEnding("waiting", "its provider", until)))
        item = self._fleet.inbox.find(f"dialog:{root.agent}")
        if root.overnight and item and item.card.kind in (State.PERMISSION, State.QUESTION):
            await agent.refuse(item, AWAY)

    def _prompt(self, root: ModelRootState, text: str) -> None:
        with self._db.transaction():
            if text:
                self._fleet.send(root.agent, text)
            self._save(root)

    async def _exited(self, message: str) -> None:
        if self.root.stuck:
            return
        if message == GONE:
            try:
                await self._fleet.resume(self.root.agent)
            except Refusal as refusal:
                message = str(refusal)
            else:
                paused = self.root.ending and self.root.ending.kind == "paused"
                after = "The loop is still paused." if paused else CARRY_ON
                self._prompt(self.root, f"You were stopped, and any lanes that you had running have ended. {after}")
                return
        self._save(replace(self.root, ending=None, stuck=f"It has exited with no closeout: {message}"))

    def _show(self, wanted: dict[str, Card]) -> None:
        inbox = self._fleet.inbox
        for item in inbox.items():
            if item.key.startswith(f"{cards.SOURCE}:") and item.key not in wanted:
                inbox.withdraw(item.key)
        for key, card in wanted.items():
            inbox.post(key, card)
        self.changed()

    async def _end(self) -> None:
        with self._db.transaction():
            self._fleet.release(self.root.agent)
            ROOT.delete(self._db, self.root.id)
        self._show({})
        await self.stop()
        self.ended(self._files if self._files.state == "closed" else None)
