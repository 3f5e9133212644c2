"""The owner's comments on a task's work. Each is held until a prompt carries it, and nothing lands past one."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import landing, phases, queue, wording
from loopdeck.loop.events import Commented, Retry
from loopdeck.loop.mutable import MutableLoop
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Phase


def on_comment(loop: MutableLoop, event: Commented) -> None:
    work, text = loop.works.get(event.task), event.text.strip()
    if not text:
        raise Refusal("A comment needs words.")
    if work is None:
        raise Refusal(f"{loop.policy.name} has not started {event.task}, so there is no work to comment on.")
    if work.phase is Phase.LANDED or landing.cannot_be_withdrawn(loop, work):
        when = "has landed" if work.phase is Phase.LANDED else "has passed the gate and is landing at this moment"
        raise Refusal(f"{work.id} {when}. Add a task to the board for what you want changed.")
    if loop.halted or work.phase is Phase.IN_PULL:
        raise Refusal(f"{loop.policy.name} is stopping, and prompts no lane again.")
    if work.phase is Phase.PARKED:
        queue.on_retry(loop, Retry(event.at, work.id))
        work = loop.works[work.id]
    loop.decide("comment", text, work.id)
    work = replace(work, comments=(*work.comments, wording.clip(text, 20_000)))
    if work.phase in (*phases.PROVED, Phase.STAGED):
        work = phases.call_back(loop, work)
    loop.save(work)
