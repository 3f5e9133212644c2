"""Inbox cards about an agent that are not its own dialogs: a lost sign-in, an unknown screen, a failed message."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from loopdeck.agents.outbox import Message
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.model.states import State

if TYPE_CHECKING:
    from loopdeck.agents.agent import Agent

SIGNIN_S = 5.0
"""One CLI reports a missing sign-in for a moment at every start."""
STAYS_S = 10.0
TAIL_ROWS = 12


def observe(agent: Agent, held_s: float) -> None:
    key, inbox, state = f"notice:{agent.name}", agent.around.inbox, agent.reading.state
    # A picker that the owner opened is no news to them.
    unasked = state is State.OVERLAY and agent.sight.untouched_s > held_s + STAYS_S and agent.record.turn.open
    if state is State.SIGNIN and held_s >= SIGNIN_S:
        card = _signin(agent)
    elif (state is State.UNKNOWN or unasked) and held_s >= STAYS_S:
        tail = "\n".join([row for row in agent.capture().split("\n") if row][-TAIL_ROWS:])
        card = Card("unknown", agent.name, "A screen that loopdeck does not know", tail, note="Look at the pane.")
    else:
        inbox.withdraw(key)
        return
    posted = inbox.find(key)
    if posted is None or posted.card.kind != card.kind:
        inbox.post(key, card)


def withdraw(agent: Agent) -> None:
    agent.around.inbox.withdraw(f"notice:{agent.name}")


def _signin(agent: Agent) -> Card:
    provider = agent.provider
    command = shlex.join([provider.program, *provider.login])
    return Card(
        "signin",
        agent.name,
        f"{provider.label} needs you to sign in",
        agent.reading.message,
        (Option(f"Open a shell pane that runs `{command}`", Role.YES),),
        note="loopdeck never signs in for you.",
    )


def undelivered(agent: Agent, message: Message, reason: str) -> None:
    options = (Option("Send it again when the input box is empty"), Option("Drop it", Role.NO))
    card = Card("escalation", agent.name, "A message was not sent", message.text, options, note=reason)
    agent.around.inbox.post(f"message:{agent.name}:{message.id}", card)
