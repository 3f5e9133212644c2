"""A hasty owner: sends in bursts, leaves drafts in the box, answers in the pane and in the inbox at once."""

import asyncio
import contextlib
import re
import time

from loopdeck.agents.inbox import choose
from loopdeck.model.agent import DeliveryFailed
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from tests.stress.judge import Story

STUCK_S = 90
SHAPES = (
    "{}",
    "{}",
    "/help {}",
    "!ls {}",
    "@README.md {}",
    "{} see @README",
    "{} costs $price",
    "{}\nsecond line\n\n  fourth, with `code` and 日本語",
    "{}\n" + "\n".join(f"row {number}" for number in range(30)),
    "{} " + "many words here " * 260,
)
DRAFT_LETTERS = "wxzv"
"""No dialog acts on these, so a draft that meets one is not the owner answering it."""


class Stuck(Exception):
    pass


class Owner:
    def __init__(self, fleet, agent, model, random):
        self.fleet, self.agent, self.model, self.random = fleet, agent, model, random
        self.story = Story()
        self.draft = ""
        """Typed and not yet sent or deleted."""
        self.unseen = ""
        """Typed just as a dialog opened. Most CLIs drop it, and Copilot may show it once the dialog has closed."""
        self.answered = []
        self.serial = 0

    @property
    def operations(self):
        return self.story.counts["sends"] + self.story.counts["answers"]

    async def play(self, operations):
        try:
            await self._until(lambda: self.agent.is_in(State.IDLE), "the start")
            while self.operations < operations:
                await self._round()
            if self.draft:
                # A draft that was stashed to answer a dialog comes back after the next message.
                self._send(commands=0)
                await self._settle()
            if self.draft:
                self.story.faults.append(f"lost draft: {self.draft}")
        except Stuck as stuck:
            self.story.faults.append(f"stuck at {stuck}\n{self.agent.reading}\n{self.agent.capture()}")
        failures = (event for event in self.fleet.events if isinstance(event, DeliveryFailed))
        self.story.faults += [f"undelivered: {each.reason}" for each in failures if each.name == self.agent.name]
        return self.story

    async def _round(self):
        roll = 1 if self.draft else self.random.random()
        if roll < 0.15:
            await self._type_draft()
        elif roll < 0.3:
            self._send(commands=self.random.randint(1, 2), slow=True)
            await self._until(lambda: not self.agent.outbox.waiting, "a delivery")
            await self._type_draft()
        for _ in range(self.random.randint(1, 3)):
            self._send(commands=self.random.choice((0, 1, 1, 2, 3)))
        await self._settle()

    def _mark(self, kind):
        self.serial += 1
        return f"{self.agent.name}-{kind}{self.serial:04}"

    def _send(self, commands, slow=False):
        names = [self._mark("c") for _ in range(commands)]
        parallel = commands > 1 and self.random.random() < 0.7
        directive = self.model.directive([f"echo ran >> {name}" for name in names], parallel=parallel, slow=slow)
        mark = self._mark("m")
        text = self.story.messages[mark] = self.random.choice(SHAPES).format(f"{mark} {directive}")
        self.story.turns.append(names)
        self.story.counts.update(sends=1, parallel=parallel)
        self.agent.send(text)

    async def _type_draft(self):
        draft = "".join(self.random.choices(DRAFT_LETTERS, k=16))
        if (await self.agent.watcher.read_frame()).draft != "":
            return
        self.agent.terminal.type(draft.encode())
        # A dialog that opened at this instant has swallowed the keys, as it would in any terminal.
        if await self.agent.watcher.until(lambda now: now.draft == draft, 5) or draft in self.agent.capture():
            self.draft = draft
            self.story.counts["drafts"] += 1
        else:
            self.unseen = draft

    async def _settle(self):
        """Deal with whatever comes, until the agent is idle with nothing waiting."""
        while True:
            await self._until(lambda: self._card() or self._draft_waits() or self.agent.is_in(State.IDLE), "a turn")
            if item := self._card():
                await self._answer(item)
            elif self._draft_waits():
                await self._finish_draft()
            else:
                return

    def _card(self):
        return self.fleet.inbox.find(f"dialog:{self.agent.name}")

    def _draft_waits(self):
        if self.unseen and self.agent.reading.draft == self.unseen:
            self.draft, self.unseen = self.unseen, ""
            self.story.counts["drafts"] += 1
        return self.draft and self.agent.state is State.IDLE and self.agent.reading.draft

    async def _finish_draft(self):
        # Longer than loopdeck yields to someone who is typing, so only the draft itself holds the messages back.
        await asyncio.sleep(self.random.uniform(1.6, 2.2))
        reading = await self.agent.watcher.read_frame()
        if reading.state is not State.IDLE or not reading.draft:
            return
        if reading.draft != self.draft:
            raise Stuck(f"a changed draft: {self.draft} became {reading.draft}")
        draft, self.draft = self.draft, ""
        if self.random.random() < 0.5:
            self.story.messages[draft] = draft
            self.agent.terminal.type(b"\r")
        else:
            self.story.discarded.append(draft)
            self.agent.terminal.type(b"\x15")
        await self._until(lambda: self.agent.reading.draft != draft, "the end of a draft")

    async def _answer(self, item):
        names = set(re.findall(rf"{self.agent.name}-c\d{{4}}", item.card.text))
        if len(names) != 1 or not item.card.options:
            await self._until(lambda: self._card() != item, f"a card that names no one command: {item.card}")
            return
        name = names.pop()
        if self.answered and self.random.random() < 0.25:
            await self._press_again(self.answered[-1])
        roll = self.random.random()
        if roll < 0.2 and not self.draft:
            await self._answer_in_both_places(item, name)
        else:
            await self._answer_in_the_inbox(item, name, yes=roll < 0.75, reason=roll > 0.88)
        self.answered.append(item)
        self.story.counts["answers"] += 1

    async def _answer_in_the_inbox(self, item, name, *, yes, reason):
        mark = self._mark("r")
        text = f"{mark} is why not" if reason else ""
        try:
            await self.fleet.inbox.answer(item.id, choose(item.card, "yes" if yes else "no", text))
        except Refusal as refusal:
            # A card can outlast its dialog by a moment. Any other refusal is a fault.
            if "stale" not in str(refusal):
                raise Stuck(f"the answer to {name}: {refusal}") from None
            self.story.counts["overtaken"] += 1
            await self._until(lambda: self._card() != item, "a stale card that stays")
            return
        if yes:
            self.story.approved.add(name)
        if text:
            self.story.messages[mark] = text

    async def _press_again(self, item):
        """A second press on a card that was answered, now that another dialog is open."""
        self.story.counts["stale"] += 1
        with contextlib.suppress(Refusal):
            await self.fleet.inbox.answer(item.id, choose(item.card, "yes"))
            self.story.faults.append(f"a stale answer was taken: {item.card.text}")

    async def _answer_in_both_places(self, item, name):
        """The card's yes races the owner's own key, and must not land on the dialog that comes next."""
        await asyncio.sleep(0.4)
        dialog = (await self.agent.watcher.read_frame()).dialog
        if dialog is None or name not in dialog.subject:
            return
        yes = self.random.random() < 0.7
        self.agent.terminal.type(b"\r" if yes else b"\x1b")
        if yes:
            self.story.approved.add(name)
        self.story.counts["stale"] += 1
        await asyncio.sleep(self.random.choice((0, 0, 0.02, 0.1)))
        with contextlib.suppress(Refusal):
            await self.fleet.inbox.answer(item.id, choose(item.card, "yes"))
            self.story.approved.add(name)
        await self._until(lambda: self._card() != item, "a card that outlives its dialog")

    async def _until(self, condition, what):
        deadline = time.monotonic() + STUCK_S
        while not condition():
            if time.monotonic() > deadline:
                raise Stuck(what)
            await asyncio.sleep(0.01)
