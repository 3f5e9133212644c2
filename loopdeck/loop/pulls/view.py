"""A pull request as its author and the owner see it."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing.proposals import PullReport
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import HOUR, MINUTE
from loopdeck.loop.pulls import ending, standing, talking
from loopdeck.loop.pulls.state import Pull
from loopdeck.model.pulls import CiState, PullStage, PullView

OUTAGE_PATIENCE_S = 2 * HOUR
"""How long a loop stays open for a forge that cannot be reached. The pull request goes on trying after that."""
SETBACK_PATIENCE_S = 2 * MINUTE
"""A shorter setback is not put to the owner. Gitea, for one, refuses a merge while it recomputes a pull request."""


def report(pull: Pull) -> PullReport:
    loop = MutableLoop(pull.loop, pull.loop.now)
    stage, note, is_moving = _stage(loop, pull)
    read = pull.reading.checks if pull.reading and pull.end else standing.checks(pull)
    shown = PullView(
        pull.subject,
        pull.proposal.title,
        stage,
        note,
        pull.branch,
        pull.opened_into or pull.target,
        pull.number,
        pull.url,
        tuple(replace(check, log="", said="") for check in read),
        needs_owner=pull.merged_red or (stage is PullStage.HELD and _has_lasted(pull)),
        ended_at=pull.ended_at,
    )
    return PullReport(
        pull.key,
        pull.author,
        shown,
        pull.proposal.id,
        pull.proposal.candidate,
        pull.head,
        pull.made_from.base,
        pull.head if pull.branch_tip in ("", pull.made_from.branch_tip) else pull.branch_tip,
        pull.on,
        pull.proposal.below,
        standing.repair(pull),
        pull.committed == pull.proposal.id and standing.is_published(pull),
        is_moving,
        pull.merged_as,
        pull.proposal.done,
        pull.reading.facts.merged_at if pull.reading and pull.reading.facts else 0.0,
    )


def _has_lasted(pull: Pull) -> bool:
    setback = pull.unreachable or (None if pull.red_base else pull.held)
    return setback is None or setback.last >= setback.since + SETBACK_PATIENCE_S


def _stage(loop: MutableLoop, pull: Pull) -> tuple[PullStage, str, bool]:
    """With its note, and whether it will move on without a person."""
    if pull.end:
        return pull.end, pull.end_note, pull.owes_gate
    stage, note, is_moving = _as_last_seen(loop, pull)
    if (trouble := pull.unreachable) is None or stage in (PullStage.REPAIR, PullStage.GATING):
        return stage, note, is_moving
    is_recent = trouble.last < trouble.since + OUTAGE_PATIENCE_S
    # An outage holds up nothing that only waits for people, unless it lasts.
    return (stage, note, False) if is_recent and not is_moving else (PullStage.HELD, trouble.reason, is_recent)


def _as_last_seen(loop: MutableLoop, pull: Pull) -> tuple[PullStage, str, bool]:
    below = pull.stacked_on
    if into := ending.merged_into(pull):
        return PullStage.WAITING, f"is merged into {into.shown.name}, and waits for that", False
    if repair := standing.repair(pull):
        return PullStage.REPAIR, repair.failure, False
    if below and not below.is_open:
        return PullStage.HELD, f"it is stacked on {below.shown.name}, which was closed", False
    if pull.loop.landing.batch:
        return PullStage.GATING, "is being tested", True
    if pull.held:
        return PullStage.HELD, pull.held.reason, not _has_lasted(pull)
    if below and not below.shown.number:
        return PullStage.WAITING, f"waits for the pull request of {below.shown.subject} to open", False
    if not standing.is_current(pull):
        return (
            PullStage.CHECKING,
            "is being pushed" if not standing.is_published(pull) else "waits for its checks",
            True,
        )
    if standing.checks_are_running(loop, pull):
        return PullStage.CHECKING, "waits for its checks", True
    if below:
        return PullStage.WAITING, f"is stacked on {below.shown.name}", False
    if reds := standing.checks(pull, CiState.FAILED):
        return PullStage.HELD, f"{reds[0].name} fails on {pull.target} too", False
    if not standing.is_green(pull):
        names = ", ".join(check.name for check in standing.checks(pull) if check.state is not CiState.PASSED)
        return PullStage.HELD, f"not passed after {pull.ci_max_s / MINUTE:g} minutes: {names or 'its checks'}", False
    return _when_green(loop, pull)


def _when_green(loop: MutableLoop, pull: Pull) -> tuple[PullStage, str, bool]:
    if standing.is_in_forges_queue(loop, pull):
        return PullStage.MERGING, "is in the merge queue", True
    if why := talking.people_hold_it(pull):
        return PullStage.WAITING, why, False
    if not pull.may_merge:
        return PullStage.WAITING, "waits for somebody to merge it", False
    if refused := pull.refused:
        is_recent = refused.last < refused.since + SETBACK_PATIENCE_S
        return PullStage.WAITING, f"the forge does not merge it yet: {refused.reason}", is_recent
    return PullStage.MERGING, "waits for its turn to merge", True
