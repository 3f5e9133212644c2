"""What all submitters of a deck share: the turn at the target, and the gate slots. Each goes by order of arrival."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from loopdeck.landing.state import LandingQueue


def has_turn(queue: LandingQueue, name: str) -> bool:
    """Whether it may begin a batch. Side by side, each batch would move the target under the other's gate."""
    return set(queue.landing) <= {name} and queue.waiting[:1] in ((), (name,))


def with_turn(queue: LandingQueue, name: str, *, landing: bool, waiting: bool) -> LandingQueue:
    """Record where a submitter stands. One that has had a turn and wants another goes to the back."""
    if (name in queue.landing, name in queue.waiting) == (landing, waiting):
        return queue
    return replace(queue, landing=_with(queue.landing, name, landing), waiting=_with(queue.waiting, name, waiting))


def ahead_of(queue: LandingQueue, name: str) -> tuple[str, ...]:
    """Those that a submitter waits for, at the target or for a gate slot."""
    if name in queue.waiting:
        return (*queue.landing, *queue.waiting[: queue.waiting.index(name)])
    return tuple(other for other in queue.gating if other != name) if name in queue.waiting_to_gate else ()


def free_slots(queue: LandingQueue, name: str) -> int:
    """How many more commands it may start, leaving a slot for each that has waited longer."""
    line = queue.waiting_to_gate
    return queue.slots - sum(queue.gating.values()) - (line.index(name) if name in line else len(line))


def with_slots(queue: LandingQueue, name: str, running: int) -> LandingQueue:
    if queue.gating.get(name, 0) == running:
        return queue
    return replace(queue, gating={other: count for other, count in (queue.gating | {name: running}).items() if count})


def with_wait_for_slot(queue: LandingQueue, name: str, waiting: bool) -> LandingQueue:
    if (name in queue.waiting_to_gate) == waiting:
        return queue
    return replace(queue, waiting_to_gate=_with(queue.waiting_to_gate, name, waiting))


def with_merge(queue: LandingQueue, name: str, waiting: bool) -> LandingQueue:
    if (name in queue.merging) == waiting:
        return queue
    return replace(queue, merging=_with(queue.merging, name, waiting))


def merges_next(queue: LandingQueue, name: str) -> bool:
    """One pull request at a time catches up with the target and is merged, since that puts all the others behind."""
    return queue.merging[:1] == (name,)


def next_up(queue: LandingQueue) -> list[str]:
    """Those that wait for something which they can now have. Each needs an event, to take it."""
    turn = [name for name in queue.waiting[:1] if has_turn(queue, name)] + list(queue.merging[:1])
    return list(dict.fromkeys([*turn, *(name for name in queue.waiting_to_gate if free_slots(queue, name) > 0)]))


def only(queue: LandingQueue, names: Collection[str]) -> LandingQueue:
    """Without the submitters that are gone, such as one whose stored state cannot be read."""
    lines = (queue.landing, queue.waiting, queue.waiting_to_gate)
    landing, waiting, waiting_to_gate = (tuple(name for name in line if name in names) for line in lines)
    queue = replace(queue, merging=tuple(name for name in queue.merging if name in names))
    gating = {name: count for name, count in queue.gating.items() if name in names}
    return replace(queue, landing=landing, waiting=waiting, gating=gating, waiting_to_gate=waiting_to_gate)


def _with(line: tuple[str, ...], name: str, stands_in_it: bool) -> tuple[str, ...]:
    if stands_in_it:
        return line if name in line else (*line, name)
    return tuple(other for other in line if other != name)
