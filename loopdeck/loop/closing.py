"""When a loop ends: nothing is left that it can move by itself, and the owner has had time to move the rest."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import push
from loopdeck.loop import (
    admission,
    controls,
    dialogs,
    dispatch,
    edits,
    landing,
    lane_failures,
    lanes,
    phases,
    questions,
    queue,
    red_base,
    routes,
    start_up,
    wording,
)
from loopdeck.loop.effects import Rebase, RunCheck, RunReview, TakeCandidate, WatchCi, WatchTarget, WriteCloseout
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls import authors
from loopdeck.loop.pulls import tasks as pull_tasks
from loopdeck.loop.state import LaneMode, Work
from loopdeck.model.loop import LaneRole, Park, ParkReason, Phase
from loopdeck.model.states import State


def halt(loop: MutableLoop) -> None:
    """Park all that can still be called back, and call off what only reads."""
    start_up.give_up(loop)
    for work in loop.live():
        if not landing.cannot_be_withdrawn(loop, work):
            _put_aside(loop, work, f"the loop stopped ({loop.controls.closing})")
    for job in list(loop.jobs.values()):
        if isinstance(job.effect, RunCheck | RunReview | WatchCi):
            del loop.jobs[job.effect.id]


def consider(loop: MutableLoop) -> None:
    if not loop.halted and (loop.tickets is None or loop.controls.paused or is_moving(loop)):
        if loop.controls.owner_since is not None:
            loop.controls = replace(loop.controls, owner_since=None)
        return
    if loop.controls.owner_since is None:
        loop.controls = replace(loop.controls, owner_since=loop.now)
    if is_busy(loop) or not loop.due(deadline(loop)):
        return
    controls.close_out(loop, _why(loop))
    start_up.give_up(loop)
    if live := loop.live():
        # A task that only lacks a slot gets one when the others are parked.
        for work in [work for work in live if not _lacks_only_a_slot(loop, work)] or live:
            _put_aside(loop, work, "the loop closed before it could go on")
    if not (loop.live() or is_busy(loop)):
        loop.do(WriteCloseout(loop.new_id()))


def is_busy(loop: MutableLoop) -> bool:
    """An effect is under way that will end by itself."""
    return any(not isinstance(job.effect, WatchTarget) for job in loop.jobs.values())


def is_moving(loop: MutableLoop) -> bool:
    """Something will happen without the owner."""
    if any(_moves(loop, work) for work in loop.live()) or push.is_wanted(loop) or start_up.is_moving(loop):
        return True
    admits = not loop.controls.closing and dispatch.free_slots(loop) > 0
    return admits and any(_route_will_come(loop, ticket.role) for ticket in queue.ready(loop))


def deadline(loop: MutableLoop) -> float:
    """When the loop stops waiting for the owner."""
    policy, since = loop.policy, loop.controls.owner_since or loop.now
    if loop.controls.closing:
        at_dialog = any(dialogs.is_open(lane) for lane in loop.lanes.values()) or start_up.is_awaited(loop)
        return since + (policy.slot_wait_s if at_dialog and not loop.halted else 0.0)
    if loop.landing.staged or (loop.controls.overnight and start_up.is_awaited(loop)):
        return since + policy.merge_wait_s
    return since + (policy.owner_wait_s if _fixable_blocker(loop) or _awaits_owner(loop) else 0.0)


def _fixable_blocker(loop: MutableLoop) -> str:
    """What stands in the way of all work and takes no answer to end, so that it is waited for overnight too."""
    if red_base.shown(loop):
        return "the gate fails on the target itself"
    return "the board cannot be read" if loop.no_board else ""


def _why(loop: MutableLoop) -> str:
    return _fixable_blocker(loop) or (
        "the owner did not answer in time" if _awaits_owner(loop) else "nothing is left that can start"
    )


def _awaits_owner(loop: MutableLoop) -> bool:
    if loop.controls.overnight:
        return start_up.is_awaited(loop)
    asks_to_push = bool(loop.remote.foreign) and not loop.remote.declined
    held = any(ticket.id in loop.held for ticket in queue.waiting(loop))
    return bool(loop.live() or loop.questions or queue.ready(loop)) or held or asks_to_push


def _moves(loop: MutableLoop, work: Work) -> bool:
    if red_base.is_stuck(loop, work):
        return False
    lane = loop.lane_of(work)
    match work.phase:
        case Phase.QUEUED:
            return dispatch.free_slots(loop) > 0 and _lacks_only_a_slot(loop, work)
        case Phase.WORKING if lane and lane.mode is LaneMode.ASLEEP:
            return not routes.is_out(loop, lane.route) or _route_will_come(loop, work.role)
        case Phase.REVIEW if not work.helper:
            return _route_will_come(loop, LaneRole.REVIEWER)
        case Phase.WORKING | Phase.REVIEW | Phase.TRIPPED:
            return lane is None or not dialogs.is_open(lane)
        case Phase.PROVING:
            return not admission.waits_for_owner(loop, work)
        case Phase.LANDING if authors.is_proposed(loop, work):
            return pull_tasks.is_moving(loop, work)
        case Phase.LANDING:
            return not work.blocked and not landing.waits_for(loop, work)
    return False


def _route_will_come(loop: MutableLoop, role: LaneRole) -> bool:
    """A loop that is closing waits for no limit to reset."""
    time = routes.next_room(loop, role)
    return time is not None and (time <= loop.now or not loop.controls.closing)


def _lacks_only_a_slot(loop: MutableLoop, work: Work) -> bool:
    return work.phase is Phase.QUEUED and not edits.waits_for(loop, work) and _route_will_come(loop, work.role)


def _put_aside(loop: MutableLoop, work: Work, otherwise: str) -> None:
    if authors.is_proposed(loop, work):
        pull_tasks.leave(loop, work)
        return
    lane = loop.lanes.get(work.lane)
    is_held_up = lane is None or lane.seen in (*lane_failures.FAILED_STATES, State.TRUST)
    if work.untouched and is_held_up and not (work.candidate or work.comments or work.id in loop.questions):
        work = lanes.stop_worker(loop, work)
        if work.untouched:
            phases.give_back(loop, work)
            return
    if start_up.holds_back(loop, work) and _can_be_forgotten(loop, work):
        phases.leave_to_next_loop(loop, work, "its agent could not get past a start-up dialog")
        return
    loop.save(_park(loop, work, otherwise))


def _can_be_forgotten(loop: MutableLoop, work: Work) -> bool:
    """No answer to an effect, no batch and no word of the owner's still refers to it."""
    staged = loop.landing.staged
    in_landing = loop.landing.batch_of(work.id) or (staged and work.id in staged.commits)
    pending = (job.effect for job in loop.jobs.values())
    has_effects = any(isinstance(each, TakeCandidate | Rebase) and each.task == work.id for each in pending)
    return not (in_landing or has_effects or work.comments or work.id in loop.questions)


def _park(loop: MutableLoop, work: Work, otherwise: str) -> Work:
    if work.phase is Phase.ASKING:
        return questions.park(loop, work, "its question was not answered")
    return phases.park(loop, work, _reason(loop, work) or Park(ParkReason.OWNER, otherwise, "a loop takes it up again"))


def _reason(loop: MutableLoop, work: Work) -> Park | None:
    lane = loop.lane_of(work)
    if admission.waits_for_owner(loop, work):
        return admission.park_reason(work)
    if work.phase is Phase.APPROVAL:
        return Park(
            ParkReason.OWNER,
            "it waits for a review" if work.shares_gate else "it passed the gate and waits for a review",
            "the owner has reviewed it",
        )
    if work.phase is Phase.STAGED:
        return Park(ParkReason.OWNER, f"it is gated as {work.commit[:12]} but not merged", "the owner merges it")
    if work.red_base and red_base.is_stuck(loop, work):
        return Park(ParkReason.DEPENDENCY, red_base.described(work.red_base), "the gate passes there again")
    if work.blocked:
        return Park(ParkReason.OWNER, work.blocked, "that is out of the way")
    if work.phase is Phase.LANDING and (needs := landing.waits_for(loop, work)):
        return Park(ParkReason.DEPENDENCY, f"it needs {needs[0].id}", f"{needs[0].id} has landed")
    if added := edits.waits_for(loop, work):
        return Park(ParkReason.DEPENDENCY, f"it needs {added[0]}", f"{added[0]} has landed")
    if lane and dialogs.is_open(lane):
        return Park(ParkReason.AUTHORITY, f"nobody answered `{wording.line(lane.message)}`", "the owner grants that")
    role = LaneRole.REVIEWER if work.phase is Phase.REVIEW else work.role
    if not loop.halted and routes.choose(loop, role) is None:
        if routes.next_room(loop, role) is None:
            return Park(ParkReason.OWNER, f"no provider can be its {role}", "one is signed in and has credit")
        return Park(ParkReason.DEPENDENCY, f"every provider for its {role} is at a limit", "a limit has reset")
    return None
