"""One agent's messages: queued until typing is safe, typed once, and marked sent once the agent has taken them."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from enum import StrEnum

from loopdeck.agents.feed import ConversationFeed
from loopdeck.agents.screen_watcher import ScreenWatcher
from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Reading
from loopdeck.model.states import DIALOG_STATES, State
from loopdeck.model.text import squashed, typeable
from loopdeck.providers.ports import KeyJob, ScreenPort
from loopdeck.store.database import Database

FIRST_PROMPT = "prompt"
"""The message key of an agent's first prompt, when that is typed and not passed as an argument."""
MAX_CHARACTERS = 200_000
OWNER_FIRST_S = 1.5
"""Nothing is typed for this long after the owner's last key, since they are probably still typing."""
ECHO_S = 8.0
PASTES = 3
ENTER_GAP_S = 0.15
"""Some CLIs take an Enter that follows a paste more closely as part of it."""
TAKE_S = 6.0
ENTERS = 2


class MessageStage(StrEnum):
    """How far a message has got. Stored before each key press, so that after a crash nothing is typed twice."""

    QUEUED = "queued"
    PASTED = "pasted"
    ENTERED = "entered"
    SENT = "sent"
    FAILED = "failed"


@dataclass(slots=True)
class OutboxMessage:
    id: int
    key: str
    text: str
    stage: MessageStage


def _place(message: OutboxMessage) -> tuple[bool, int]:
    return message.key != FIRST_PROMPT, message.id


def takes_text(reading: Reading) -> bool:
    """Whether the input box is ready, and a prompt would start a new turn and not join a running one."""
    if reading.draft is None or reading.dialog:
        return False
    if reading.state is State.WORKING:
        return reading.background
    return reading.state in (State.IDLE, State.ERROR, State.LIMITED)


class Outbox:
    def __init__(self, db: Database, agent: str) -> None:
        self._db, self._agent = db, agent
        rows = db.execute("SELECT * FROM messages WHERE agent = ? AND stage != ?", agent, MessageStage.SENT)
        messages = []
        for row in rows:
            if row["stage"] in list(MessageStage) and isinstance(row["text"], str):
                messages.append(OutboxMessage(row["id"], row["key"], row["text"], MessageStage(row["stage"])))
            else:
                db.keep_unreadable("message", f"{agent}/{row['id']}", row["text"], "is damaged, and was not sent")
        self.waiting = sorted((message for message in messages if message.stage is not MessageStage.FAILED), key=_place)
        self.failed = {message.id: message for message in messages if message.stage is MessageStage.FAILED}

    def add(self, text: str, key: str = "") -> None:
        text = typeable(text)
        if not text:
            raise Refusal("The message is empty, so there is nothing to send.")
        if len(text) > MAX_CHARACTERS:
            raise Refusal(f"A message may have {MAX_CHARACTERS:,} characters. Save it in a file and send the path.")
        if key and self._db.execute("SELECT 1 FROM messages WHERE agent = ? AND key = ?", self._agent, key):
            return
        sql = "INSERT INTO messages (agent, key, text, stage) VALUES (?, ?, ?, ?)"
        self._db.execute(sql, self._agent, key, text, MessageStage.QUEUED)
        self.waiting.append(
            OutboxMessage(self._db.execute("SELECT last_insert_rowid()")[0][0], key, text, MessageStage.QUEUED)
        )
        self.waiting.sort(key=_place)

    def begin_with(self, prompt: str) -> None:
        """Put this start's first prompt at the front of the queue, in place of the previous start's."""
        self._db.execute("DELETE FROM messages WHERE agent = ? AND key = ?", self._agent, FIRST_PROMPT)
        self.waiting = [each for each in self.waiting if each.key != FIRST_PROMPT]
        self.failed = {id: each for id, each in self.failed.items() if each.key != FIRST_PROMPT}
        if prompt:
            self.add(prompt, FIRST_PROMPT)

    def mark(self, message: OutboxMessage, stage: MessageStage) -> None:
        text = "" if stage is MessageStage.SENT else message.text
        self._db.execute("UPDATE messages SET stage = ?, text = ? WHERE id = ?", stage, text, message.id)
        message.stage = stage
        self.failed.pop(message.id, None)
        others = [each for each in self.waiting if each is not message]
        if stage is MessageStage.FAILED:
            self.failed[message.id] = message
        done = stage in (MessageStage.SENT, MessageStage.FAILED)
        self.waiting = others if done else sorted([*others, message], key=_place)

    def unsent(self) -> list[str]:
        """The owner's messages that are not known to have reached the agent."""
        return [each.text for each in (*self.failed.values(), *self.waiting) if each.key in ("", FIRST_PROMPT)]

    def move_to(self, agent: str) -> None:
        self._db.execute("UPDATE messages SET agent = ? WHERE agent = ?", agent, self._agent)
        self._agent = agent

    def forget(self) -> None:
        self._db.execute("DELETE FROM messages WHERE agent = ?", self._agent)
        self.waiting, self.failed = [], {}


class MessageSender:
    """Types one message from the outbox into the agent's input box, and sends it."""

    def __init__(
        self, outbox: Outbox, message: OutboxMessage, watcher: ScreenWatcher, screen: ScreenPort, feed: ConversationFeed
    ) -> None:
        self._outbox, self._message, self._watcher, self._screen, self._feed = outbox, message, watcher, screen, feed

    def _in_box(self, reading: Reading) -> bool:
        return bool(reading.draft) and self._screen.holds(reading.draft or "", self._message.text)

    async def deliver(self) -> bool:
        """True once the agent has the message, False if the message must wait. Raises `Refusal` if sending failed."""
        reading = await self._watcher.read_frame()
        if self._message.stage is MessageStage.ENTERED and not self._in_box(reading):
            return self._confirm_after_restart(reading)
        if not takes_text(reading) or self._watcher.untouched_s < OWNER_FIRST_S:
            return False
        typed_at, submit = self._watcher.terminal.typed_at, self._watcher.key_for(KeyJob.SUBMIT, self._screen.submit)
        if self._message.stage is not MessageStage.QUEUED and self._in_box(reading):
            return await self._enter(submit, typed_at)
        if reading.draft:
            return False
        if self._screen.before_paste:
            await self._watcher.run(self._screen.before_paste(reading))
        return await self._paste(typed_at) and await self._enter(submit, typed_at)

    def _confirm_after_restart(self, reading: Reading) -> bool:
        text = squashed(self._message.text)
        if any(text in squashed(prompt) for prompt in self._feed.prompts):
            return True
        if takes_text(reading):
            raise Refusal("It was being sent when loopdeck or the agent stopped, and may or may not have arrived.")
        return False

    async def _paste(self, typed_at: float) -> bool:
        terminal = self._watcher.terminal
        self._outbox.mark(self._message, MessageStage.PASTED)
        # A CLI that is still starting drops its input. Pasting again is safe, as the box is empty and Enter unpressed.
        for _ in range(PASTES):
            terminal.write(self._screen.paste(self._message.text))
            if await self._watcher.until(self._in_box, ECHO_S):
                return True
            reading = await self._watcher.read_frame()
            if reading.draft and not self._in_box(reading):
                raise Refusal("The input box shows something else than the message, so Enter was not pressed.")
            if reading.draft or not takes_text(reading) or terminal.typed_at != typed_at:
                return bool(reading.draft)
        raise Refusal("The text never appeared in the input box.")

    async def _enter(self, submit: bytes, typed_at: float) -> bool:
        terminal = self._watcher.terminal
        for _ in range(ENTERS):
            await asyncio.sleep(ENTER_GAP_S)
            reading = await self._watcher.read_frame()
            if terminal.typed_at != typed_at:
                raise Refusal("You typed in the pane meanwhile, so Enter was not pressed. The text is in the box.")
            if self._message.stage is MessageStage.ENTERED and _left_the_box(reading):
                return True
            if not (takes_text(reading) and self._in_box(reading)):
                return False
            self._outbox.mark(self._message, MessageStage.ENTERED)
            terminal.write(submit)
            if await self._watcher.until(_left_the_box, TAKE_S):
                return True
        raise Refusal("The agent did not take Enter as sending. The text is in its input box.")


def _left_the_box(reading: Reading) -> bool:
    if reading.draft is None:
        return reading.state in DIALOG_STATES or reading.state is State.WORKING
    return not reading.draft
