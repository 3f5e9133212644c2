"""The moves that a task can make from anywhere.

    QUEUED ─▶ WORKING ─▶ PROVING ─▶ REVIEW ─▶ (APPROVAL) ─▶ LANDING ─▶ (STAGED) ─▶ LANDED
      ▲          │          │          │           │           │
      ├─ ASKING ◀┘          ▼          ▼           ▼           ▼
      ├──────────────────── a repair, with the evidence ─▶ TRIPPED ─▶ PARKED
      └────────────────────────────────────────────────────────┴─────────┘

A rule takes a task's `Work` and returns it as it should be; whoever called it saves that.
"""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import lanes, wording
from loopdeck.loop.effects import MarkTask, RemoveWorkspace, TakeCandidate, TaskMark
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.loop.values import Ticket
from loopdeck.model.loop import Park, Phase

BOARD = "board"
"""The track of all writes to the board."""

UNPROVED = (Phase.QUEUED, Phase.WORKING, Phase.ASKING, Phase.PROVING)
PROVED = (Phase.REVIEW, Phase.APPROVAL, Phase.LANDING)


def enter(loop: MutableLoop, work: Work, phase: Phase) -> Work:
    work = lanes.stop_helper(loop, work)
    has_slot = work.has_slot and phase in UNPROVED
    return replace(work, phase=phase, since=loop.now, has_slot=has_slot, blocked="", red_base=None)


def mark_task(loop: MutableLoop, ticket: Ticket, stage: TaskMark, note: str = "", ticks: tuple[int, ...] = ()) -> None:
    loop.do(MarkTask(loop.new_id(), ticket.id, stage, note, ticks, ticket.origin, ticket.revision), track=BOARD)


def is_being_marked(loop: MutableLoop, task: str) -> bool:
    return any(isinstance(job.effect, MarkTask) and job.effect.task == task for job in loop.jobs.values())


def begin(loop: MutableLoop, ticket: Ticket) -> Work:
    mark_task(loop, ticket, "started")
    return Work(ticket, Phase.QUEUED, loop.now, ticket.role, untouched=True)


def send_back(loop: MutableLoop, work: Work, prompt: str) -> Work:
    """Give the task's lane more to do, as soon as it has a slot."""
    return enter(loop, replace(work, prompt=prompt, merge_approved=False), Phase.QUEUED)


def call_back(loop: MutableLoop, work: Work) -> Work:
    """A repair for the owner's comments, which its next prompt adds. It is no failure, so the tripwire ignores it."""
    return send_back(loop, replace(work, repairs=work.repairs + 1, commit=""), "")


def hand_off(loop: MutableLoop, work: Work) -> Work:
    """End the lane, and let another take over its worktree."""
    return enter(loop, lanes.stop_worker(loop, work), Phase.QUEUED)


def take_candidate(loop: MutableLoop, work: Work) -> None:
    reviewed = work.review.candidate if work.review else None
    loop.do(
        TakeCandidate(loop.new_id(), work.id, work.workspace, work.reply, reviewed, work.owners_word), track=work.id
    )


def park(loop: MutableLoop, work: Work, why: Park, *, mark: bool = True) -> Work:
    """Put the task aside. Its worktree and its candidate are kept."""
    work = enter(loop, lanes.stop_worker(loop, work), Phase.PARKED)
    loop.decide(f"park {why.reason}", f"{why.blocker} · resume: {why.resume}", work.id)
    if mark:
        note = wording.park_note(loop.policy.name, why, work.workspace)
        mark_task(loop, work.ticket, "parked", note)
    return replace(work, park=why)


def give_back(loop: MutableLoop, work: Work) -> None:
    """Return a task on which nothing has been done to the board, as if the loop had never taken it."""
    if work.workspace:
        loop.do(RemoveWorkspace(loop.new_id(), work.workspace, None), track=work.id)
    mark_task(loop, work.ticket, "todo")
    del loop.works[work.id]


def leave_to_next_loop(loop: MutableLoop, work: Work, why: str) -> None:
    """Return a task to the board as To Do. What has been done on it stays in its worktree."""
    work = lanes.stop_helper(loop, lanes.stop_worker(loop, work))
    kept = f" Its work is kept in the worktree of lane {work.workspace}." if work.workspace else ""
    loop.decide("trouble", f"it is To Do again, as {why}.{kept}", work.id)
    mark_task(loop, work.ticket, "todo", f"{loop.policy.name} left it, as {why}.{kept}")
    del loop.works[work.id]


def unpark(loop: MutableLoop, work: Work, prompt: str) -> Work:
    """Start a parked task again, with its work and a clean record."""
    loop.questions.pop(work.id, None)
    fresh = replace(begin(loop, work.ticket), comments=work.comments, lacks_dependency=work.lacks_dependency)
    fresh = replace(fresh, untouched=False)
    return replace(fresh, workspace=work.workspace, candidate=work.candidate, review=work.review, prompt=prompt)
