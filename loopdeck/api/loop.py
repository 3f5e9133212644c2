"""The control socket's methods for the loop."""

from __future__ import annotations

from typing import Any

from loopdeck.deck.deck import Deck
from loopdeck.model.figures import instant

PATIENCE_S = 30


def describe(deck: Deck) -> dict[str, Any] | None:
    """The `loop` of `status --json`."""
    view = deck.loop.view()
    if view is None:
        return None
    lists = {
        "ready": view.ready,
        "hold": view.hold,
        "landing": view.landing,
        "landed": view.landed,
        "parked": view.parked,
    }
    return {
        "name": view.name,
        "state": view.state,
        **{name: [task.id for task in tasks] for name, tasks in lists.items()},
        "notes": {task.id: task.note for tasks in lists.values() for task in tasks if task.note},
        "lanes": [
            {
                "name": lane.name,
                "task": lane.task,
                "role": lane.role,
                "activity": lane.activity,
                "repairs": lane.repairs,
                "provider": lane.provider,
                "until": instant(lane.until),
            }
            for lane in view.lanes
        ],
        "overnight": view.overnight,
        "waiting_for": view.waiting_for,
        "waiting_until": instant(view.waiting_until),
        "push_held": view.push_held,
    }


async def run(deck: Deck, charter: str, overnight: bool) -> dict[str, Any]:
    opened = await deck.steering.run(charter, overnight=overnight)
    return {"name": opened.name, "how": opened.how, "closeout": str(opened.closeout), "notices": opened.notices}


async def progress(deck: Deck, name: str, after: int) -> dict[str, Any]:
    entries, closed = await deck.loop.progress(name, after, PATIENCE_S)
    return {
        "lines": [{"seq": entry.seq, "at": entry.at, "text": entry.data} for entry in entries],
        "inbox": [{"id": item.id, "title": item.card.title, "agent": item.card.agent} for item in deck.inbox()],
        "closed": closed,
    }


async def pause(deck: Deck) -> list[str]:
    return await deck.steering.pause()


async def resume(deck: Deck) -> list[str]:
    return await deck.steering.resume()


async def close_out(deck: Deck) -> None:
    await deck.loop.close_out()


async def emergency_stop(deck: Deck) -> list[str]:
    return await deck.steering.emergency_stop()


async def overnight(deck: Deck, on: bool, until: float | None) -> bool:
    return bool(await deck.steering.overnight(on, until))


async def amend(deck: Deck, text: str, lanes: int | None) -> None:
    await deck.loop.amend(text, lanes)


async def reorder(deck: Deck, task: str, position: int) -> None:
    await deck.loop.reorder(task, position)


async def hold(deck: Deck, task: str) -> None:
    await deck.loop.hold(task)


async def park(deck: Deck, task: str, why: str) -> None:
    await deck.loop.park(task, why)


async def retry(deck: Deck, task: str) -> None:
    await deck.loop.retry(task)


METHODS = {
    f"loop.{method.__name__}": method
    for method in (
        *(run, progress, pause, resume, close_out, emergency_stop, overnight),
        *(amend, reorder, hold, park, retry),
    )
}
