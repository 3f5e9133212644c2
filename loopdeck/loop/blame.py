"""Whether a failure is the task's, or is one that every task would meet on that route or on this machine.

A refused request or a failed start reads the same either way, so other tasks are the test. The task waits, without a
slot, while they try. If one gets through, the task has one more try in a new conversation, and parks if that fails too.
If they fail as well, the route or the machine is taken out, and no task is charged.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from loopdeck.loop import error_messages, lanes, phases, routes, tripwire, wording
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Lane, LaneFault, LaneMode, Work
from loopdeck.model.loop import LaneRole, Park, ParkReason, Phase
from loopdeck.model.states import DIALOG_STATES

_FAILED_STARTS = 2
_FAILED_CONVERSATIONS = 5
"""So many tasks in a row are taken to share a cause. A board may well have a few that a provider refuses."""


def on_fault(
    loop: MutableLoop, work: Work, lane: Lane, reason: str, *, at_start: bool, of_machine: bool = False
) -> Work:
    where = routes.MACHINE if of_machine else routes.name_of(loop, lane.route)
    fault = LaneFault(where, wording.gist(reason), loop.now, at_start)
    loop.decide("trouble", f"{lane.name} on {lane.route.provider}: {fault.reason}", work.id)
    if lane.role is LaneRole.SCOUT:
        if not at_start:
            return tripwire.escalate(loop, work)
        routes.at_fault(loop, fault)
        return lanes.stop_helper(loop, work)
    if work.fault and work.fault.looks_own and _is_repeat(work.fault, fault):
        return _charge(loop, work, lane, fault)
    others = _open_faults(loop).get((where, at_start), {})
    if len(others.keys() | {work.id}) >= (_FAILED_STARTS if at_start else _FAILED_CONVERSATIONS):
        _blame_the_route(loop, others, fault)
        work = replace(work, fault=None)
    else:
        work = replace(work, fault=fault)
    return lanes.stop_helper(loop, work) if lanes.is_helper(lane) else phases.hand_off(loop, work)


def _is_repeat(last: LaneFault, fault: LaneFault) -> bool:
    """A limit may have moved the second try to another route. Uncounted, the task could go back and forth for ever."""
    is_refused_alike = not fault.at_start and fault.reason == last.reason
    return fault.at_start == last.at_start and (fault.where == last.where or is_refused_alike)


def _charge(loop: MutableLoop, work: Work, lane: Lane, fault: LaneFault) -> Work:
    if lane.role is LaneRole.REVIEWER and fault.at_start:
        return phases.enter(loop, replace(work, fault=None), Phase.APPROVAL)
    if fault.at_start:
        return phases.park(loop, work, Park(ParkReason.DEFECT, fault.reason, "that is put right"))
    what = "review" if lane.role is LaneRole.REVIEWER else "conversation"
    where = " and ".join(dict.fromkeys(each.where for each in (work.fault, fault) if each))
    blocker = f"its {what} failed twice on {where}: {fault.reason}"
    return phases.park(loop, work, Park(ParkReason.DEFECT, blocker, "the task is changed, or has another route"))


def on_served(loop: MutableLoop, work: Work, lane: Lane) -> Work:
    """The lane has ended a turn or claimed its task, so its route and the machine work."""
    routes.served(loop, lane)
    for other in loop.live():
        if other.fault and routes.is_test_of(loop, lane, other.fault):
            loop.save(replace(other, fault=replace(other.fault, looks_own=True)))
    return replace(work, fault=None, untouched=False)


def is_open(work: Work) -> bool:
    """The task waits until it is known whose fault its failure was."""
    return work.fault is not None and not work.fault.looks_own


def settle(loop: MutableLoop) -> bool:
    """Decide what no lane under way is going to show. Call it once slots are filled. True if a task can go on."""
    if loop.controls.paused or loop.halted:
        return False
    settled = False
    for faults in _open_faults(loop).values():
        last = max(faults.values(), key=lambda fault: fault.at)
        if any(_is_trying(lane) and routes.is_test_of(loop, lane, last) for lane in loop.lanes.values()):
            continue
        settled = True
        if last.at_start or not _looks_like_task_fault(loop, list(faults.values())):
            _blame_the_route(loop, faults, last)
        else:
            for task, fault in faults.items():
                loop.save(replace(loop.works[task], fault=replace(fault, looks_own=True)))
    return settled


def _open_faults(loop: MutableLoop) -> dict[tuple[str, bool], dict[str, LaneFault]]:
    """By task, in groups of those that may have one cause."""
    groups: dict[tuple[str, bool], dict[str, LaneFault]] = {}
    for work in loop.live():
        if work.fault and is_open(work):
            groups.setdefault((work.fault.where, work.fault.at_start), {})[work.id] = work.fault
    return groups


def _blame_the_route(loop: MutableLoop, tasks: Iterable[str], fault: LaneFault) -> None:
    routes.at_fault(loop, fault)
    for task in tasks:
        loop.save(replace(loop.works[task], fault=None))


def _is_trying(lane: Lane) -> bool:
    return lane.mode in (LaneMode.BUSY, LaneMode.BACKOFF) and lane.seen not in DIALOG_STATES


def _looks_like_task_fault(loop: MutableLoop, faults: list[LaneFault]) -> bool:
    """With no other task to try, the words decide, and whether the route has worked in this loop."""
    first = faults[0]
    if first.where in loop.served:
        if all(error_messages.names_the_conversation(fault.reason) for fault in faults):
            return True
    elif any(work.park and work.fault and work.fault.where == first.where for work in loop.works.values()):
        # Tasks that come one at a time, as reviews do, would all park in turn.
        return False
    return len(faults) == 1 and not error_messages.names_the_set_up(first.reason)
