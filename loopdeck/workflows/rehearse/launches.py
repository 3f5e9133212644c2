"""Starts a route's CLI as a lane with no prompt, and takes its start-up dialogs the way the loop does."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from loopdeck.agents.agent import Agent
from loopdeck.agents.fleet import Fleet
from loopdeck.background import was_set
from loopdeck.loop.policy import Route
from loopdeck.loop.start_up import PATIENCE_S, SETTLE_S
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import InboxItem
from loopdeck.model.reading import Choice, Role
from loopdeck.model.rehearsal import RehearsalStep, StepResult
from loopdeck.model.start_up import GivenAnswer, StartUpDialog, given_option
from loopdeck.model.states import Autonomy, State
from loopdeck.store.database import Database
from loopdeck.workflows.rehearse import kept_answers

SOURCE = "rehearsal"
"""Begins the key of its inbox item."""
_LAST_ROWS = 8
SpecMaker = Callable[[str, Route], Awaitable[AgentSpec]]


class NotStarted(Exception):
    def __init__(self, detail: str, fix: str, dialog: StartUpDialog | None = None) -> None:
        self.detail, self.fix, self.dialog = detail, fix, dialog
        """The dialog that nobody was asked."""


def name_of(route: Route) -> str:
    model = f" {route.model}" if route.model else ""
    return f"{route.provider}{model} ({'read-only' if route.autonomy is Autonomy.PLAN else 'lane'})"


@dataclass
class RouteLauncher:
    fleet: Fleet
    db: Database
    lane: SpecMaker
    trial: SpecMaker
    show: Callable[[InboxItem], None] | None
    """Is told of each card. None when nobody is there to answer one."""
    _refused: set[str] = field(default_factory=set)

    async def try_route(self, route: Route) -> RehearsalStep:
        try:
            try:
                await self._launch(self.lane, route, may_ask=False)
            except NotStarted as stopped:
                if not (stopped.dialog and self.show) or route.provider in self._refused:
                    raise
                await self._launch(self.trial, route, may_ask=True)
                await self._launch(self.lane, route, may_ask=True)
        except NotStarted as stopped:
            return RehearsalStep(name_of(route), StepResult.FAILED, stopped.detail, stopped.fix)
        except Refusal as refusal:
            return RehearsalStep(
                name_of(route), StepResult.FAILED, str(refusal), "Put that right, or take the route out."
            )
        return RehearsalStep(name_of(route), StepResult.OK, "It starts, and waits for a prompt.")

    async def _launch(self, make: SpecMaker, route: Route, *, may_ask: bool) -> None:
        agent = await self.fleet.start(await make(f"{SOURCE}-{route.provider}", route))
        given: list[GivenAnswer] = []
        try:
            while dialog := await self._next_dialog(agent):
                option = given_option(kept_answers.answers(self.db), route.provider, dialog)
                if option is None or any(each.question == dialog.question for each in given):
                    option = await self._ask(agent, dialog, may_ask)
                if option is not None:
                    given.append(answer := dialog.answer(route.provider, option))
                    if option not in dialog.once:
                        kept_answers.remember(self.db, answer)
                    await agent.dialogs.answer_start_up(dialog.wording, option)
            _check_idle(agent)
        except (NotStarted, Refusal):
            # An answer that ends the CLI must not be given all night.
            for answer in given[-1:] if agent.state is State.EXITED else ():
                kept_answers.forget(self.db, answer)
            raise
        finally:
            await self.fleet.close(agent.name)

    async def _next_dialog(self, agent: Agent) -> StartUpDialog | None:
        """None once it has come to rest without one."""
        began = time.time()
        while not agent.dialogs.start_up:
            slow = agent.state in (State.STARTING, State.UNKNOWN, State.WORKING, State.TRUST)
            left_s = (began + PATIENCE_S if slow else max(began, agent.since) + SETTLE_S) - time.time()
            if left_s <= 0:
                return None
            await self._changed(min(left_s, SETTLE_S))
        return agent.dialogs.start_up

    async def _changed(self, timeout_s: float) -> None:
        changed = asyncio.Event()
        stop_listening = self.fleet.on_change(changed.set)
        try:
            await was_set(changed, timeout_s)
        finally:
            stop_listening()

    async def _ask(self, agent: Agent, dialog: StartUpDialog, may_ask: bool) -> int | None:
        """The owner's choice. None if they have answered in the pane."""
        provider, inbox, card = agent.provider.name, self.fleet.inbox, dialog.card(agent.provider.name, agent.name)
        asks = f"It asks before it starts: {dialog.title}\n{dialog.text.removeprefix(dialog.title).strip()}".strip()
        if not (may_ask and self.show):
            raise NotStarted(asks, "Run `loopdeck rehearse` on a terminal or in the deck, and answer it.", dialog)
        chosen: list[int] = []

        async def take(item: InboxItem, choice: Choice) -> None:
            chosen.append(choice.options[0])
            agent.services.changed()

        inbox.handle(SOURCE, take)
        self.show(item := inbox.post(f"{SOURCE}:{agent.name}", card))
        try:
            while not chosen and (now := agent.dialogs.start_up) and now.wording == dialog.wording:
                await self._changed(SETTLE_S)
        finally:
            inbox.withdraw(item.key)
        if chosen and card.options[chosen[0]].role is Role.NO:
            self._refused.add(provider)
            raise NotStarted(
                f'You said no to "{dialog.title}"', f"Rehearse again and say yes, or leave {provider} out."
            )
        return chosen[0] if chosen else None


def _check_idle(agent: Agent) -> None:
    if agent.state is State.IDLE:
        return
    provider = agent.provider
    shown = "\n".join([row for row in agent.last_output().split("\n") if row.strip()][-_LAST_ROWS:])
    if agent.state is State.SIGNIN:
        command = " ".join([provider.name, *provider.login])
        raise NotStarted(f"It is not signed in. {agent.message}".strip(), f"Run `{command}`, and sign in.")
    fix = f"Put right what it says. Running `{provider.name}` in the repository should show the same."
    if agent.state is State.EXITED:
        raise NotStarted(f"It exits at once: {agent.message}\n{shown}", fix)
    raise NotStarted(f"It does not come to its prompt, and is {agent.state}:\n{agent.message or shown}", fix)
