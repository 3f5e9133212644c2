"""Where a pull request stands, worked out from what it last read. Nothing here changes it."""

from __future__ import annotations

from loopdeck.landing.proposals import PullRepair
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE
from loopdeck.loop.pulls.state import BranchSources, Pull, Setback
from loopdeck.model.pulls import CiCheck, CiState, ReviewerComment
from loopdeck.model.text import clip, line

CHECKS_APPEAR_S = MINUTE
"""Just after a push a forge reports no checks at all, which must not pass for green."""
_SOONEST_S, _LATEST_S = 4.0, 5 * MINUTE


def pause_s(quiet_s: float) -> float:
    """How long to wait before looking again, after nothing has changed for that long."""
    return min(max(quiet_s / 4, _SOONEST_S), _LATEST_S)


def is_waiting_out(loop: MutableLoop, setback: Setback | None) -> bool:
    return setback is not None and not loop.due(setback.last + pause_s(4 * (setback.last - setback.since)))


def sources(pull: Pull) -> BranchSources:
    """What the next head would be made from."""
    if below := pull.stacked_on:
        return BranchSources(pull.branch_tip, below.shown.branch, below.head)
    return BranchSources(pull.branch_tip, pull.target, merged_below=pull.below.branch_tip if pull.below else "")


def is_outdated(pull: Pull) -> bool:
    """The head lacks the author's newest work or somebody's commits, or belongs on another base branch."""
    made, now = pull.made_from, sources(pull)
    others_pushed = pull.branch_tip not in (pull.head, made.branch_tip)
    return pull.committed != pull.proposal.id or others_pushed or made.base_branch != now.base_branch


def is_published(pull: Pull) -> bool:
    return (pull.branch_tip, pull.opened_into) == (pull.head, pull.made_from.base_branch) and bool(pull.number)


def is_current(pull: Pull) -> bool:
    """The reading is of the gated head, and that holds all the work."""
    return pull.reading is not None and is_published(pull) and not is_outdated(pull)


def is_behind(pull: Pull) -> bool:
    if below := pull.stacked_on:
        return below.head != pull.made_from.base
    return pull.reading is not None and pull.reading.behind


def is_redirected(pull: Pull) -> bool:
    """Somebody has pointed it at a branch that it was not gated for."""
    facts = pull.reading.facts if pull.reading else None
    return facts is not None and facts.base not in (pull.opened_into, pull.target)


def is_own_base(pull: Pull, base: str) -> bool:
    """loopdeck pointed it at that branch, and so may point it at another."""
    if pull.opened_into:
        return base == pull.opened_into
    # The reply was lost when it was opened.
    return base in (pull.target, pull.below.shown.branch if pull.below else "")


def checks(pull: Pull, *states: CiState) -> list[CiCheck]:
    found = pull.reading.checks if pull.reading and is_current(pull) else ()
    return [check for check in found if not states or check.state in states]


def is_green(pull: Pull) -> bool:
    if not (pull.reading and is_current(pull)) or checks(pull) != checks(pull, CiState.PASSED):
        return False
    # A reading from before the wait says nothing of what has appeared during it.
    return pull.reading.all_checks_known or pull.read_at >= pull.published_at + CHECKS_APPEAR_S


def checks_are_running(loop: MutableLoop, pull: Pull) -> bool:
    """They have not ended, and are not overdue."""
    has_ended = is_green(pull) or bool(checks(pull, CiState.FAILED))
    return bool(pull.number) and not has_ended and not loop.due(pull.published_at + pull.ci_max_s)


def is_in_forges_queue(loop: MutableLoop, pull: Pull) -> bool:
    """A forge does not say when its merge queue drops a pull request, so after a time it is offered again."""
    return pull.queued_at is not None and not loop.due(pull.queued_at + 2 * pull.ci_max_s)


def open_comments(pull: Pull) -> list[ReviewerComment]:
    comments = pull.reading.reviews.comments if pull.reading else ()
    return [comment for comment in comments if comment.id not in pull.answered]


def repair(pull: Pull) -> PullRepair | None:
    if pull.end or pull.fault:
        return None if pull.end else pull.fault
    if not (pull.reading and is_current(pull)):
        return None
    reds = [check for check in checks(pull, CiState.FAILED) if check.name not in pull.reading.red_on_target]
    comments = open_comments(pull)
    parts = [*map(_red_check, reds), *map(_comment, comments)]
    ids, evidence = tuple(comment.id for comment in comments), "\n\n".join(parts)
    if reds:
        return PullRepair("check", f"its check fails: {_names(reds)}", evidence, ids)
    if comments:
        authors = ", ".join(dict.fromkeys(comment.author for comment in comments))
        return PullRepair("comments", f"it has comments from {line(authors)}", evidence, ids)
    return None


def _names(found: list[CiCheck]) -> str:
    return line(", ".join(sorted({check.name for check in found})))


def _red_check(check: CiCheck) -> str:
    log = clip(check.log, 6000) or "The forge has no log of it."
    return "\n".join(filter(None, (f"The check `{line(check.name)}` fails.", clip(check.said, 1500), check.url, log)))


def _comment(comment: ReviewerComment) -> str:
    where = f" on {comment.where}" if comment.where else ""
    return f"{comment.author} comments{where}:\n{clip(comment.text, 8000)}"
