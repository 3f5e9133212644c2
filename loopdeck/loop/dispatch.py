"""Giving free slots to tasks. A task holds a slot from its prompt until it is proved."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import blame, edits, landing, lanes, phases, queue, routes, wording
from loopdeck.loop.effects import StartLane
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import LaneMode, Work
from loopdeck.model.loop import Phase


def fill(loop: MutableLoop) -> None:
    """Started tasks go first: finishing work is worth more than beginning it."""
    if loop.controls.paused or loop.halted:
        return
    queued = [work for work in loop.works.values() if work.phase is Phase.QUEUED]
    for work in sorted(queued, key=lambda work: (not work.has_slot, work.since)):
        if blame.is_open(work) or edits.waits_for(loop, work) or not _can_be_prompted(loop, work):
            loop.save(replace(work, has_slot=False) if work.has_slot else work)
        elif work.has_slot or _make_slot(loop):
            loop.save(_give_slot(loop, work))
    if not loop.controls.closing and (free_slots(loop) > 0 or _sleepers(loop)):
        for ticket in queue.ready(loop):
            if free_slots(loop) <= 0 and not _sleepers(loop):
                break
            if routes.choose(loop, ticket.role) and _make_slot(loop):
                loop.save(_give_slot(loop, phases.begin(loop, ticket)))
    _retire_spare_lanes(loop)


def free_slots(loop: MutableLoop) -> int:
    return loop.policy.lanes - sum([work.has_slot for work in loop.works.values()])


def _can_be_prompted(loop: MutableLoop, work: Work) -> bool:
    return _has_usable_lane(loop, work) or routes.choose(loop, work.role) is not None


def _has_usable_lane(loop: MutableLoop, work: Work) -> bool:
    return bool(work.lane) and not routes.is_out(loop, loop.lanes[work.lane].route)


def _make_slot(loop: MutableLoop) -> bool:
    """Whether a slot is free, if need be by ending a lane that sleeps in one: left alive, it might wake itself."""
    if free_slots(loop) == 0 and (sleepers := _sleepers(loop)):
        loop.save(replace(phases.hand_off(loop, sleepers[0]), has_slot=False))
    return free_slots(loop) > 0


def _sleepers(loop: MutableLoop) -> list[Work]:
    return [
        loop.works[lane.task]
        for lane in loop.lanes.values()
        if lane.mode is LaneMode.ASLEEP and routes.is_out(loop, lane.route)
    ]


def _give_slot(loop: MutableLoop, work: Work) -> Work:
    if work.edit or work.lacks_dependency:
        work = edits.pass_on(loop, work, same_lane=_has_usable_lane(loop, work))
    if work.comments:
        work = replace(work, prompt=f"{work.prompt}\n\n{wording.commented(work)}".strip(), comments=())
    if _has_usable_lane(loop, work):
        lanes.tell(loop, loop.lanes[work.lane], work.prompt)
    else:
        work = _start_lane(loop, lanes.stop_worker(loop, work))
    return replace(work, phase=Phase.WORKING, since=loop.now, has_slot=True)


def _start_lane(loop: MutableLoop, work: Work) -> Work:
    route = routes.choose(loop, work.role)
    assert route is not None
    name = lanes.register(loop, work, work.role, route)
    workspace = work.workspace or name
    note = wording.hand_off(work) if work.workspace else work.prompt
    at = landing.base_for(loop, work.ticket)
    loop.do(StartLane(loop.new_id(), name, work.id, work.role, route, workspace, at, note), track=work.id)
    return replace(work, lane=name, workspace=workspace, route=route)


def _retire_spare_lanes(loop: MutableLoop) -> None:
    """Proved lanes stay alive for repairs, but a night of work that waits for the owner must not fill the memory."""
    keep = max(2 * loop.policy.lanes, 4)
    if len(loop.lanes) > keep:
        spare = sorted((work for work in loop.live() if work.lane and not work.has_slot), key=lambda work: work.since)
        for work in spare[:-keep]:
            loop.save(lanes.stop_worker(loop, work))
