"""Runs a read-only agent in the owner's checkout for one answer in JSON. Prepare's scout and the planner are such."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from loopdeck.agents.fleet import Fleet
from loopdeck.model.agent import AgentEvent, AgentSpec, AgentTurnEnded, Closed, DeliveryFailed, StateChanged
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
PATIENCE_S = 20 * 60
READ_ONLY = "You may only read here. Go on without that, and give your answer as JSON in your last message."


async def consult(fleet: Fleet, spec: AgentSpec, who: str, parse: Callable[[str], T]) -> T:
    """An answer that `parse` refuses is sent back once. The agent is closed whatever happens."""
    events: asyncio.Queue[AgentEvent | None] = asyncio.Queue()

    async def turn(after: int) -> AgentTurnEnded:
        while True:
            match event := await events.get():
                case AgentTurnEnded() if event.turn > after:
                    return event
                case StateChanged(state=State.EXITED | State.LIMITED | State.ERROR | State.SIGNIN):
                    raise Refusal(f"The {who} stopped before it answered: {event.message or event.state}.")
                case DeliveryFailed():
                    raise Refusal(f"The {who} did not take its prompt: {event.reason}")
                case Closed():
                    raise Refusal(f"The {who} was closed before it answered.")
            await _refuse_permission(fleet, spec.name)

    stop_hearing = fleet.subscribe(lambda event: events.put_nowait(event) if event.name == spec.name else None)
    stop_looking = fleet.inbox.subscribe(lambda: events.put_nowait(None))
    try:
        await fleet.start(spec)
        async with asyncio.timeout(PATIENCE_S):
            first = await turn(after=0)
            try:
                return parse(first.reply)
            except Refusal as refusal:
                fleet.send(spec.name, f"{refusal} Answer again, with the whole JSON object.")
            return parse((await turn(after=first.turn)).reply)
    except TimeoutError:
        raise Refusal(f"The {who} gave no answer in {PATIENCE_S // 60} minutes.") from None
    finally:
        stop_hearing()
        stop_looking()
        await dismiss(fleet, spec.name, spec.owner)


async def dismiss(fleet: Fleet, name: str, owner: str) -> None:
    if (view := fleet.view(name)) and view.spec.owner == owner:
        await fleet.close(name)


async def _refuse_permission(fleet: Fleet, name: str) -> None:
    """One yes, such as to Claude Code's "Ready to code?", would let it write in the owner's checkout."""
    item = fleet.inbox.find(f"dialog:{name}")
    if item and item.card.kind == State.PERMISSION:
        # A dialog that cannot be refused stays in the inbox.
        with suppress(Refusal):
            await fleet.get(name).refuse(item, READ_ONLY)


def json_answer(reply: str, shape: type[M]) -> M:
    """The last object in the reply that begins with one of the shape's keys. A refusal can be sent to the agent."""
    keys = "|".join(shape.model_fields)
    starts = [found.start() for found in re.finditer(rf'\{{\s*"(?:{keys})"', reply)]
    if not starts:
        raise Refusal(f'The answer holds no JSON object that begins with "{next(iter(shape.model_fields))}".')
    try:
        return shape.model_validate(json.JSONDecoder(strict=False).raw_decode(reply, starts[-1])[0])
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(f"In the answer, {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The answer is not valid JSON: {error}.") from None
