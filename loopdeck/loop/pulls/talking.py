"""What a pull request asks of its forge next, one step at a time, and what it makes of the answers."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import events as ev
from loopdeck.landing import forge_steps as steps
from loopdeck.landing import queue
from loopdeck.loop import wording
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls import standing
from loopdeck.loop.pulls.state import Pull, Setback
from loopdeck.model.pulls import CiState, MergeAnswer

TRACK = "forge"
_BRIEF_REFUSAL_S = 30.0
"""Just after a push, a forge refuses to merge while it works out whether it can. That costs no place in the line."""


def stand_in_line(loop: MutableLoop, pull: Pull) -> None:
    loop.queue = queue.with_merge(loop.queue, loop.policy.name, _wants_to_merge(loop, pull))


def _wants_to_merge(loop: MutableLoop, pull: Pull) -> bool:
    if pull.end or not pull.may_merge or pull.stacked_on or pull.held or pull.unreachable or standing.repair(pull):
        return False
    if people_hold_it(pull) or standing.is_in_forges_queue(loop, pull):
        return False
    refused = pull.refused
    if refused and refused.last > refused.since + _BRIEF_REFUSAL_S and standing.is_waiting_out(loop, refused):
        return False
    if standing.is_green(pull):
        return True
    # The first keeps its place while it catches up and is checked again, or no merge might ever come to an end.
    is_catching_up = bool(loop.landing.batch) or not standing.is_current(pull)
    is_first = queue.merges_next(loop.queue, loop.policy.name)
    return is_first and (is_catching_up or standing.checks_are_running(loop, pull))


def people_hold_it(pull: Pull) -> str:
    if pull.reading is None or (facts := pull.reading.facts) is None:
        return ""
    if wanting := pull.reading.reviews.changes_wanted_by:
        return f"waits for {', '.join(wanting)}, who asked for changes"
    if standing.is_redirected(pull):
        return f"it has been pointed at {facts.base}"
    return "it is a draft" if facts.draft else ""


def ask(loop: MutableLoop, pull: Pull, *, has_just_read: bool) -> Pull:
    if pull.end or any(job.track == TRACK for job in loop.jobs.values()):
        return pull
    if standing.is_waiting_out(loop, pull.unreachable):
        return pull
    # After a failure it reads first: the pull request may have been merged or closed meanwhile.
    may_write = not loop.landing.batch and (has_just_read or not (pull.unreachable and pull.number))
    if may_write and _is_to_be_published(pull):
        loop.do(steps.PublishPull(loop.new_id(), pull.head, pull.made_from.base_branch), track=TRACK)
    elif may_write and pull.replies and standing.is_published(pull):
        loop.do(steps.CommentOnPull(loop.new_id(), *pull.replies[0]), track=TRACK)
    elif may_write and (cancelled := _cancelled(pull)):
        loop.do(steps.RerunCi(loop.new_id(), cancelled[0][1]), track=TRACK)
        return replace(pull, rerun=(*pull.rerun, cancelled[0][0]))
    elif may_write and _is_to_be_merged(loop, pull):
        # Only straight after a reading, so that no comment or push goes unseen.
        kind = steps.MergePull if has_just_read else steps.ReadPull
        loop.do(kind(loop.new_id(), pull.head), track=TRACK)
    elif _is_to_be_read(loop, pull):
        loop.do(steps.ReadPull(loop.new_id(), pull.head), track=TRACK)
    return pull


def _is_to_be_published(pull: Pull) -> bool:
    below = pull.stacked_on
    has_base = below is None or (below.is_open and bool(below.shown.number))
    return bool(pull.head) and has_base and not (standing.is_published(pull) or standing.is_outdated(pull))


def _cancelled(pull: Pull) -> list[tuple[str, int]]:
    found = standing.checks(pull, CiState.CANCELLED)
    return [(check.name, check.job) for check in found if check.job and check.name not in pull.rerun]


def _is_to_be_merged(loop: MutableLoop, pull: Pull) -> bool:
    is_first = queue.merges_next(loop.queue, loop.policy.name)
    is_ready = is_first and standing.is_green(pull) and not standing.is_behind(pull)
    return is_ready and not standing.is_waiting_out(loop, pull.refused)


def _is_to_be_read(loop: MutableLoop, pull: Pull) -> bool:
    if not (pull.number or pull.red_base):
        return False
    if pull.reading is None and not loop.landing.batch:
        return True
    return loop.due(pull.read_at + standing.pause_s(pull.read_at - pull.changed_at))


def on_answer(loop: MutableLoop, pull: Pull, step: steps.ForgeStep, event: ev.Result) -> Pull:
    if isinstance(event, ev.Failed):
        if isinstance(step, steps.RerunCi | steps.TellOwner):
            return pull
        since = pull.unreachable.since if pull.unreachable else loop.now
        unreachable = Setback(wording.gist(event.reason), since, loop.now)
        return replace(pull, unreachable=unreachable, read_at=0.0)
    if isinstance(step, steps.ReadPull):
        assert isinstance(event, steps.PullRead)
        return _on_read(loop, pull, step, event.reading)
    pull = replace(pull, unreachable=None, changed_at=loop.now)
    match event, step:
        case steps.PullPublished(facts=facts), steps.PublishPull(head=head, base=base):
            opened = replace(pull, number=facts.number, url=facts.url, branch_tip=head, opened_into=base)
            opened = replace(opened, pushed=head, made_from=replace(pull.made_from, branch_tip=head))
            if not facts.is_open:
                # Nothing was pushed, so no comment may say that a commit was added.
                opened = replace(opened, replies=())
            elif pull.committed == pull.proposal.id:
                opened = replace(opened, earlier=None)
            return replace(opened, published_at=loop.now, reading=None, rerun=(), queued_at=None)
        case steps.BranchMoved(tip=tip), steps.PublishPull():
            return replace(pull, branch_tip=tip, reading=None)
        case steps.PullMergeTried(answer=MergeAnswer.REFUSED, reason=reason), _:
            since = pull.refused.since if pull.refused else loop.now
            # Trying again is no change, so it does not bring the readings closer together.
            return replace(pull, refused=Setback(wording.gist(reason), since, loop.now), changed_at=since)
        case steps.PullMergeTried(answer=answer), _:
            queued_at = loop.now if answer is MergeAnswer.QUEUED else None
            reading = None if answer is MergeAnswer.MOVED else pull.reading
            return replace(pull, reading=reading, read_at=0.0, refused=None, queued_at=queued_at)
        case _, steps.CommentOnPull(key=key):
            return replace(pull, replies=tuple(reply for reply in pull.replies if reply[0] != key))
    return pull


def _on_read(loop: MutableLoop, pull: Pull, step: steps.ReadPull, reading: steps.PullReading) -> Pull:
    before = pull.reading
    if reading.branch_tip and reading.branch_tip != pull.branch_tip:
        # Somebody's commits may be the very repair that it needed.
        pull = replace(pull, branch_tip=reading.branch_tip, fault=None, published_at=loop.now, rerun=())
    if before and before.reviews.approved_by != reading.reviews.approved_by:
        pull = replace(pull, refused=None)
    # A reading shows that the forge is there, but not that it would take what it has refused.
    has_to_write = _is_to_be_published(pull) or bool(pull.replies)
    changed_at = pull.changed_at if before in (None, reading) else loop.now
    pull = replace(
        pull, read_at=loop.now, changed_at=changed_at, unreachable=pull.unreachable if has_to_write else None
    )
    return replace(pull, reading=reading if step.head == pull.head else None)
