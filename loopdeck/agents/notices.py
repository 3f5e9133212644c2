"""Inbox cards about an agent that are not its own dialogs: a lost sign-in, an unknown screen, a stuck message."""

from __future__ import annotations

import shlex

from loopdeck.agents.outbox import MessageStage, Outbox, OutboxMessage, takes_text
from loopdeck.agents.pane import Pane
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Reading, Role
from loopdeck.model.states import State
from loopdeck.providers.ports import Provider

SIGNIN_S = 5.0
"""How long a sign-in notice must stay, since one CLI shows it for a moment at every start."""
STAYS_S = 10.0
STUCK_S = 30.0
"""After this long the owner is told of a start that hangs, or of a draft or page that blocks a message."""
TAIL_ROWS = 12


def observe(
    agent: Pane, provider: Provider, outbox: Outbox, reading: Reading, held_s: float, untouched_s: float
) -> None:
    """Post or withdraw the agent's notice.

    The screen has shown `reading` for `held_s`, and the owner has not typed for `untouched_s`.
    """
    key, inbox, state = f"notice:{agent.name}", agent.services.inbox, reading.state
    # Only report a picker that opened by itself, not one that the owner opened.
    unasked = state is State.OVERLAY and untouched_s > held_s + STAYS_S and agent.record.turn.open
    if state is State.SIGNIN and held_s >= SIGNIN_S:
        card = _signin(agent, provider, reading)
    elif state is State.UNKNOWN and provider.screen.knows_little and reading.message:
        card = _look(agent, f"It calls you: {reading.message}")
    elif ((state is State.UNKNOWN and not provider.screen.knows_little) or unasked) and held_s >= STAYS_S:
        card = _look(agent, "A screen that loopdeck does not know")
    elif state is State.STARTING and held_s >= STUCK_S:
        card = _look(agent, "It is still starting")
    elif (blocker := _blocker(provider, outbox, reading)) and min(held_s, untouched_s) >= STUCK_S:
        note = "loopdeck never types over it. The message goes in once you have finished that in the pane."
        card = Card("unknown", agent.name, f"A message waits behind {blocker}", reading.draft or "", note=note)
    else:
        inbox.withdraw(key)
        return
    posted = inbox.find(key)
    if posted is None or posted.card.title != card.title:
        inbox.post(key, card)


def _tail(pane: Pane) -> str:
    return "\n".join([row for row in pane.capture().split("\n") if row][-TAIL_ROWS:])


def _look(agent: Pane, title: str) -> Card:
    note = "Look at the pane. The agent's menu can save this screen for a bug report."
    return Card("unknown", agent.name, title, _tail(agent), note=note)


def _blocker(provider: Provider, outbox: Outbox, reading: Reading) -> str:
    """What blocks the next waiting message and only the owner can clear; empty if nothing does."""
    waiting = outbox.waiting
    if not waiting or outbox.failed:
        return ""
    if reading.state is State.OVERLAY:
        return "an open page"
    if reading.state is State.LIMITED and reading.dialog:
        return "the menu at a usage limit"
    if provider.screen.knows_little and reading.draft is None and reading.state in (State.UNKNOWN, State.IDLE):
        return "a screen on which no input box is found"
    own = provider.screen.holds(reading.draft or "", waiting[0].text) and waiting[0].stage is not MessageStage.QUEUED
    return "a draft" if reading.draft and takes_text(reading) and not own else ""


def withdraw(agent: Pane) -> None:
    agent.services.inbox.withdraw(f"notice:{agent.name}")


def _signin(agent: Pane, provider: Provider, reading: Reading) -> Card:
    command = shlex.join([provider.program, *provider.login])
    shell = Option(f"Open a shell pane that runs `{command}`", Role.YES)
    # A CLI notices a sign-in elsewhere only when restarted. Loops and goals restart their own agents.
    again = Option("I have signed in: start it again")
    return Card(
        "signin",
        agent.name,
        f"{provider.label} needs you to sign in",
        reading.message,
        (shell,) if agent.record.spec.owner else (shell, again),
        note="loopdeck never signs in for you.",
    )


def undelivered(agent: Pane, message: OutboxMessage, reason: str) -> None:
    options = (Option("Send it again when the input box is empty"), Option("Drop it", Role.NO))
    card = Card("escalation", agent.name, "A message was not sent", message.text, options, note=reason)
    agent.services.inbox.post(f"message:{agent.name}:{message.id}", card)


def started_over(failed: Pane) -> None:
    """Tell the owner that a resume failed and the agent started afresh. Agents of loops and goals need no card."""
    spec = failed.record.spec
    if not spec.owner:
        note = f"It has started afresh in {spec.cwd}" + (", from its first prompt." if spec.prompt else ".")
        title, options = "Its conversation could not be resumed", (Option("Noted", Role.YES),)
        card = Card("escalation", spec.name, title, _tail(failed), options, note=note)
        failed.services.inbox.post(f"afresh:{spec.name}", card)
