"""One step of a loop.

An event only records a fact. Then every rule looks at the whole state and does what is due, so a rule does not depend
on which event woke it, and a restart needs no rules of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from loopdeck.landing import push
from loopdeck.landing.proposals import PullSeen
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import (
    blame,
    cards,
    checks,
    closing,
    comments,
    controls,
    dialogs,
    dispatch,
    edits,
    jobs,
    landing,
    lanes,
    proof,
    questions,
    queue,
    red_base,
    review,
    start_up,
    tripwire,
    turns,
)
from loopdeck.loop import events as ev
from loopdeck.loop.effects import Effect, WriteCloseout
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls import authors
from loopdeck.loop.pulls import tasks as pull_tasks
from loopdeck.loop.state import Loop, Work
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Phase

_COMMANDS: dict[type[ev.Event], Callable[[MutableLoop, Any], None]] = {
    ev.Answered: cards.on_answer,
    **controls.OF_ALL_WORK,
    ev.CloseOut: controls.on_close_out,
    ev.Amend: controls.on_amend,
    ev.Reorder: queue.on_reorder,
    ev.Hold: queue.on_hold,
    ev.ParkTask: queue.on_park,
    ev.Retry: queue.on_retry,
    ev.Commented: comments.on_comment,
}

_PHASES: dict[Phase, Callable[[MutableLoop, Work], Work]] = {
    Phase.ASKING: questions.advance,
    Phase.PROVING: proof.advance,
    Phase.TRIPPED: tripwire.advance,
    Phase.REVIEW: review.advance,
    Phase.LANDING: landing.advance_task,
}


def step(state: Loop, landing_queue: LandingQueue, event: ev.Event) -> tuple[Loop, LandingQueue, list[Effect]]:
    """The next states, and the effects to start. Raises `Refusal` for an owner's command that cannot be followed."""
    loop = MutableLoop(state, max(event.at, state.now), landing_queue)
    over = state.controls.closed or (bool(state.controls.closing) and loop.doing(WriteCloseout))
    restarted = isinstance(event, ev.Restarted)
    if lanes.was_away(state, event):
        _discount_downtime(loop, loop.now - state.now)

    if isinstance(event, ev.Result):
        jobs.on_result(loop, event)
    elif command := _COMMANDS.get(type(event)):
        if over:
            raise Refusal(f"{state.policy.name} has closed. Start the next loop with `loopdeck prepare`.")
        command(loop, event)
    elif not over:
        _observe(loop, event)

    if not over:
        _advance(loop)
    effects = (jobs.replay(loop) if restarted else []) + jobs.release(loop)
    return loop.freeze(), loop.queue, effects


def _observe(loop: MutableLoop, event: ev.Event) -> None:
    match event:
        case ev.LaneEvent():
            start_up.on_lane_event(loop, event)
            turns.on_lane_event(loop, event)
        case ev.BoardRead():
            queue.on_board(loop, event)
        case ev.BoardUnreadable():
            queue.on_unreadable(loop, event)
        case PullSeen():
            pull_tasks.on_seen(loop, event)
        case ev.LimitsRead():
            loop.windows = event.windows
        case ev.SpendRead():
            controls.on_spend(loop, event)


def _advance(loop: MutableLoop) -> None:
    queue.follow_board(loop)
    controls.watch_clock(loop)
    if loop.halted:
        closing.halt(loop)
    start_up.advance(loop)
    for work in loop.live():
        loop.save(_advance_task(loop, work))
    landing.advance(loop)
    pull_tasks.advance(loop)
    red_base.watch(loop)
    push.advance(loop)
    edits.make_way(loop)
    dispatch.fill(loop)
    if blame.settle(loop):
        _advance(loop)
        return
    checks.launch(loop)
    closing.consider(loop)
    authors.steer(loop)


def _advance_task(loop: MutableLoop, work: Work) -> Work:
    work = dialogs.deny_late(loop, work)
    if work.helper or work.phase is Phase.WORKING:
        work = turns.watch(loop, work, loop.lanes[work.helper or work.lane])
    while rule := _PHASES.get(work.phase):
        phase, work = work.phase, rule(loop, work)
        if work.phase is phase:
            break
    return work


def _discount_downtime(loop: MutableLoop, gap_s: float) -> None:
    """While the app was down or the machine asleep, no lane was slow and the owner could not answer."""
    lanes.discount_downtime(loop, gap_s)
    start_up.discount_downtime(loop)
    if loop.controls.owner_since is not None:
        loop.controls = replace(loop.controls, owner_since=loop.controls.owner_since + gap_s)
