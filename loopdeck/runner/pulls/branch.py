"""The effects on a pull request's branch, and on the worktree of its author. All of this blocks."""

from __future__ import annotations

import threading

from loopdeck.landing.proposals import ResumePull
from loopdeck.landing.values import Rejection
from loopdeck.loop.pulls.state import Pull
from loopdeck.repo.compose import Composer
from loopdeck.repo.merging import CommitRefused, commit_pending
from loopdeck.repo.pull_branch import take_in, take_in_squashed
from loopdeck.runner import workspaces
from loopdeck.runner.batches import BuiltCommits
from loopdeck.runner.record import Run


def build_head(run: Run, pull: Pull, base: str, message: str, stop: threading.Event) -> BuiltCommits:
    """One more commit for a new proposal, then a merge of what others have pushed, then one of the base."""
    proposal, sources, git = pull.proposal, pull.composing_from, run.git
    candidate, is_new = proposal.candidate, pull.committed != proposal.id
    # With nothing of ours left to push, the branch counts as it is, even if somebody has rewritten it.
    so_far = sources.branch_tip if pull.head == pull.pushed else pull.head
    start = (pull.on or candidate.base) if is_new else so_far
    log = run.folder / "commit.log"
    with run.checkouts(stop).lease(start, log) as checkout:
        composer, commit = Composer(checkout, log, run.timeout_s), start
        if is_new:
            newer_base = "" if git.contains(start, candidate.base) else candidate.base
            try:
                commit = commit_pending(composer, candidate.tree, message, newer_base)
            except CommitRefused as refusal:
                return BuiltCommits(base, rejected=[Rejection(proposal.id, "hook", str(refusal))])
        theirs = f"Merge what was pushed to {pull.branch}"
        conflicts = take_in(composer, sources.branch_tip, theirs) if sources.branch_tip else ()
        if conflicts := conflicts or _take_in_base(composer, pull, base):
            return BuiltCommits(base, rejected=[Rejection(proposal.id, "conflict", ", ".join(conflicts), conflicts)])
        return BuiltCommits(checkout.git.resolve("HEAD"), {proposal.id: commit})


def _take_in_base(composer: Composer, pull: Pull, base: str) -> tuple[str, ...]:
    git, sources = composer.git, pull.composing_from
    message = f"Merge {sources.base_branch} into {pull.branch}"
    if pull.below and sources.merged_below:
        is_squashed = git.contains(base, pull.below.merged_as) and not git.contains(base, sources.merged_below)
        if is_squashed and not git.contains("HEAD", pull.below.merged_as):
            return take_in_squashed(composer, base, sources.merged_below, message)
    return take_in(composer, base, message)


def stacked_base(run: Run, head: str, stop: threading.Event) -> str:
    """Where a stacked lane starts: on a pull request, and with what has merged since that last caught up."""
    tip, log = workspaces.target_tip(run), run.folder / "stacking.log"
    if run.git.contains(head, tip):
        return head
    with run.checkouts(stop).lease(head, log) as checkout:
        # On a conflict the head stays as it is. The pull request below has to resolve that anyway.
        take_in(Composer(checkout, log, run.timeout_s), tip, f"Merge {run.record.target.branch}")
        return checkout.git.resolve("HEAD")


def resume(run: Run, effect: ResumePull, stop: threading.Event) -> None:
    """Every choice here follows from the report alone, so that a second run makes the same moves as the first."""
    git, report, workspace = run.git, effect.report, effect.workspace
    workspaces.restore_workspace(run, workspace, report.candidate)
    base, tip = report.candidate.base, report.branch_tip
    if tip and not git.contains(report.on, tip):
        if git.contains(tip, base) and not git.contains(base, report.base):
            base = report.base
        since = git.out("merge-base", report.on, tip)
        workspaces.move(run, workspace, effect.id, since, tip, stop, base=base)
    onto = report.repair.onto if report.repair else ""
    if onto and not git.contains(base, onto):
        workspaces.move(run, workspace, f"{effect.id}-base", base, onto, stop)
