"""Runs the scout: one read-only agent in the owner's checkout, for one answer."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path

from loopdeck.agents.fleet import Fleet
from loopdeck.model.agent import AgentEvent, AgentSpec, AgentTurnEnded, Closed, DeliveryFailed, StateChanged
from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy, State
from loopdeck.model.task import Task
from loopdeck.store.settings.loop import RouteSettings
from loopdeck.workflows.prepare.scout import Triage, parse_triage, scout_brief

NAME = "prepare-scout"
OWNER = "prepare"
PATIENCE_S = 20 * 60


async def run_scout(
    fleet: Fleet, root: Path, route: RouteSettings, aim: str, tasks: Sequence[Task]
) -> tuple[Triage, ...]:
    """An answer that is not valid is sent back once. The scout is closed whatever happens."""
    events: asyncio.Queue[AgentEvent] = asyncio.Queue()
    brief = scout_brief(aim, tasks)
    spec = AgentSpec(
        NAME, route.provider, str(root), Autonomy.PLAN, route.model, route.effort, brief, owner=OWNER, title="triage"
    )
    unsubscribe = fleet.subscribe(lambda event: events.put_nowait(event) if event.name == NAME else None)
    try:
        await fleet.start(spec)
        try:
            async with asyncio.timeout(PATIENCE_S):
                first = await _turn(events, after=0)
                try:
                    return parse_triage(first.reply, tasks)
                except Refusal as refusal:
                    fleet.send(NAME, f"{refusal} Answer again, with the whole JSON object.")
                return parse_triage((await _turn(events, after=first.turn)).reply, tasks)
        except TimeoutError:
            raise Refusal(f"The scout gave no answer in {PATIENCE_S // 60} minutes.") from None
        finally:
            await dismiss_scout(fleet)
    finally:
        unsubscribe()


async def dismiss_scout(fleet: Fleet) -> None:
    if (view := fleet.view(NAME)) and view.spec.owner == OWNER:
        await fleet.close(NAME)


async def _turn(events: asyncio.Queue[AgentEvent], after: int) -> AgentTurnEnded:
    while True:
        match event := await events.get():
            case AgentTurnEnded() if event.turn > after:
                return event
            case StateChanged(state=State.EXITED | State.LIMITED | State.ERROR | State.SIGNIN):
                raise Refusal(f"The scout stopped before it answered: {event.message or event.state}.")
            case DeliveryFailed():
                raise Refusal(f"The scout did not take its prompt: {event.reason}")
            case Closed():
                raise Refusal("The scout was closed before it answered.")
