"""Mail between agents: stored at once, delivered when the receiver may take it, and limited in amount."""

from __future__ import annotations

import time
import uuid

from loopdeck.agents.tools import wording
from loopdeck.agents.tools.roster import Roster
from loopdeck.model.agent import AgentEvent, Closed, Delivered
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.states import Autonomy, State
from loopdeck.model.text import typeable
from loopdeck.model.tools import NextAction
from loopdeck.store.database import Database
from loopdeck.store.documents import Document

ALLOWANCE = 8
"""How many messages one agent may send another before the owner steps in.

Each direction of each pair is counted, so agents that write to each other in a circle stop too.
"""
HELD = Document("mail", tuple[str, str])
SENT = Document("sent", dict[str, int])


class Mail:
    def __init__(self, roster: Roster, db: Database) -> None:
        self._roster, self._fleet, self._db = roster, roster.fleet, db
        self._held = HELD.all(db)
        """The messages that are in no outbox yet, as (receiver, text) by key."""
        self._typed_at: dict[str, float] = {}
        self._fleet.subscribe(self._hear)
        self._fleet.inbox.handle("mail", self._answer)

    def send(self, sender: str, to: str, text: str) -> str:
        """Returns the tool's reply to the sender."""
        self.check_receiver(to)
        if to == sender:
            raise Refusal("You cannot send a message to yourself.")
        self.spend(sender, to, text)
        self.forward(sender, to, text, "A message")
        view = self._fleet.view(to)
        if view is None:
            return f"Kept for {to}, which gets it the next time that it calls one of these tools."
        when = (
            "it has exited, and gets this if it is started again" if view.state is State.EXITED else "when it is free"
        )
        return f"Queued for {to}: {when}. Any reply comes as a message once you end your turn."

    def check_receiver(self, to: str) -> None:
        agent = self._roster.hosted(to)
        if agent and agent.record.spec.owner and agent.record.spec.autonomy is Autonomy.PLAN:
            raise Refusal(f"{to} judges or scouts for loopdeck. It takes no mail, so that its judgement is its own.")
        if agent and not agent.takes_messages:
            raise Refusal(f"{to} takes no mail, because only the owner can type to it.")

    def forward(self, sender: str, to: str, text: str, about: str) -> None:
        self.post(to, wording.mail_text(sender, self._roster.label(sender), text, self._roster.named(to), about))

    def post(self, to: str, text: str) -> None:
        key = f"mail:{uuid.uuid4().hex}"
        HELD.put(self._db, key, (to, text))
        self._held[key] = (to, text)
        self.deliver_held()

    def deliver_held(self) -> None:
        """Move held mail into the receivers' outboxes.

        A lane gets mail only while it works. At any other time its loop would mistake the resulting turn for the
        owner's answer or for a new claim.
        """
        for key, (to, text) in list(self._held.items()):
            supervisor = self._roster.supervisor(to)
            at_work = supervisor is None or supervisor.work_status(to).next is NextAction.CONTINUE
            # Remove the message before sending, because sending announces a change that calls this again.
            if at_work and self._fleet.view(to) and self._fleet.pane(to).takes_messages and self._held.pop(key, None):
                with self._db.transaction():
                    self._fleet.send(to, text, key=key)
                    HELD.delete(self._db, key)

    def collect(self, name: str) -> list[str]:
        """Remove and return an agent's held mail, for a tool's reply."""
        keys = [key for key, (to, _) in self._held.items() if to == name]
        for key in keys:
            HELD.delete(self._db, key)
        return [self._held.pop(key)[1] for key in keys]

    def spend(self, sender: str, to: str, text: str) -> None:
        """Count one message against the sender's allowance. Past the allowance, refuse it and tell the owner."""
        agent = self._roster.hosted(sender)
        if agent and agent.terminal.typed_at > self._typed_at.get(sender, 0.0):
            self._renew(sender)
        self._typed_at[sender] = time.monotonic()
        sent = SENT.get(self._db, sender) or {}
        sent[to] = sent.get(to, 0) + 1
        SENT.put(self._db, sender, sent)
        if sent[to] <= ALLOWANCE:
            return
        if sent[to] == ALLOWANCE + 1:
            options = (Option(f"Allow {ALLOWANCE} more", Role.YES), Option("Leave it stopped", Role.NO))
            title, note = f"{sender} has written to {to} {ALLOWANCE} times", "This one was not sent."
            card = Card("escalation", sender if agent else "", title, typeable(text), options, note=note)
            self._fleet.inbox.post(f"mail:{sender}", card)
        raise Refusal(
            f"Not sent: you have written to {to} {ALLOWANCE} times with no word from the owner, who has been told. "
            "Go on with your own work, or end your turn."
        )

    def _renew(self, sender: str) -> None:
        SENT.delete(self._db, sender)
        self._fleet.inbox.withdraw(f"mail:{sender}")

    def _hear(self, event: AgentEvent) -> None:
        if isinstance(event, Closed):
            self.collect(event.name)
            self._typed_at.pop(event.name, None)
            self._renew(event.name)
        elif isinstance(event, Delivered) and not event.key:
            # Only the owner's messages have no key.
            self._renew(event.name)

    async def _answer(self, item: InboxItem, choice: Choice) -> None:
        if item.card.options[choice.options[0]].role is Role.YES:
            sender = item.key.partition(":")[2]
            self._renew(sender)
            self.post(sender, "The owner lets you write to other agents again. What was refused has not been sent.")
