"""The side of a loop or a goal: it proposes proved work, lets it merge or not, and hands repairs to the lane."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing.proposals import AllowMerge, Proposal, ProposeWork, PullRepair, PullReport, PullTie, ResumePull
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.loop.values import Ticket
from loopdeck.model.loop import Phase

_WHAT_HAPPENED = {
    "check": "fails a check on the forge. What follows is its output, and any reviewers' comments",
    "comments": "has comments from people with write access. Act on each, or say in your last words why not",
    "conflict": "conflicts with what others have pushed or merged since, in",
    "gate": "passed by itself, but fails together with what others have pushed or merged since",
    "commit": "could not be committed",
}


def report_of(loop: MutableLoop, subject: str) -> PullReport | None:
    return loop.pulls[subject].report if subject in loop.pulls else None


def open_report(loop: MutableLoop, subject: str) -> PullReport | None:
    report = report_of(loop, subject)
    return report if report and report.is_open else None


def has_pull(loop: MutableLoop, subject: str) -> bool:
    """It has a pull request that has not ended, or has asked for one."""
    tie = loop.pulls.get(subject)
    return tie is not None and bool(tie.key) and (tie.report is None or tie.report.is_open)


def is_proposed(loop: MutableLoop, work: Work) -> bool:
    """Its pull request has all of its work."""
    tie = loop.pulls.get(work.id)
    is_same = tie is not None and work.candidate is not None and tie.commit == work.candidate.commit
    return work.phase is Phase.LANDING and is_same and has_pull(loop, work.id)


def hear(loop: MutableLoop, report: PullReport) -> bool:
    """Record it. Returns whether it is the news that the pull request has ended."""
    subject = report.shown.subject
    tie = loop.pulls.get(subject, PullTie())
    was_open = has_pull(loop, subject)
    if tie.key == report.key and was_open:
        loop.pulls[subject] = replace(tie, report=report)
        return not report.is_open
    if tie.key == report.key and not report.is_open:
        loop.pulls[subject] = replace(tie, report=report)
    elif tie.key != report.key and report.is_open and not was_open:
        # An earlier loop opened it.
        loop.pulls[subject] = PullTie(report.key, report, report.proposal, report.candidate.commit, below=report.below)
    return False


def propose(loop: MutableLoop, work: Work, draft: Proposal) -> None:
    tie = loop.pulls.get(work.id, PullTie())
    if not has_pull(loop, work.id):
        tie = PullTie(f"{work.id}@{loop.now:.0f}", below=tie.below)
    effect_id, tree = loop.new_id(), draft.candidate.tree
    passed = (key for key, result in loop.check_results.items() if tree in key and not (result.reds or result.error))
    proposal = replace(
        draft,
        id=f"{loop.policy.name}-{effect_id}",
        passed=tuple(passed),
        on=tie.on,
        below=tie.below,
        answers=tie.answers,
        may_merge=_may_merge(loop),
    )
    loop.do(ProposeWork(effect_id, tie.key, work.id, proposal), track=_track(work.id))
    loop.pulls[work.id] = replace(
        tie, proposal=proposal.id, commit=draft.candidate.commit, on="", answers=(), may_merge=proposal.may_merge
    )


def on_not_proposed(loop: MutableLoop, effect: ProposeWork) -> bool:
    """Returns whether the work still waits for that proposal."""
    tie, proposal, work = loop.pulls[effect.subject], effect.proposal, loop.works.get(effect.subject)
    if tie.proposal != proposal.id:
        return False
    key = tie.key if tie.report else ""
    loop.pulls[effect.subject] = replace(tie, key=key, commit="", on=proposal.on, answers=proposal.answers)
    return work is not None and work.phase is Phase.LANDING


def steer(loop: MutableLoop) -> None:
    """Work is not merged while it is called back or off the board, or while its loop is paused or stopped."""
    for subject, tie in loop.pulls.items():
        work = loop.works.get(subject)
        if work is None or work.phase is Phase.IN_PULL or not has_pull(loop, subject):
            continue
        if not is_proposed(loop, work):
            tie = loop.pulls[subject] = replace(tie, commit="")
        if tie.may_merge != (allowed := bool(tie.commit) and subject in (loop.tickets or {}) and _may_merge(loop)):
            loop.do(AllowMerge(loop.new_id(), tie.key, allowed), track=_track(subject))
            loop.pulls[subject] = replace(tie, may_merge=allowed)


def _may_merge(loop: MutableLoop) -> bool:
    return loop.policy.auto_merge and not (loop.controls.paused or loop.halted)


def _track(subject: str) -> str:
    return f"pull {subject}"


def current_report(loop: MutableLoop, work: Work) -> PullReport | None:
    """What its pull request says of the work as it is now."""
    report = open_report(loop, work.id)
    return report if report and is_proposed(loop, work) and report.proposal == loop.pulls[work.id].proposal else None


def bring_up_to_date(loop: MutableLoop, work: Work, report: PullReport) -> Work:
    """Have its worktree hold what the branch holds, before its lane is prompted."""
    work = replace(work, workspace=work.workspace or loop.name("p"), candidate=work.candidate or report.candidate)
    loop.do(ResumePull(loop.new_id(), work.id, work.workspace, report), track=work.id)
    answers = report.repair.comments if report.repair else ()
    loop.pulls[work.id] = replace(loop.pulls[work.id], commit="", on=report.branch_tip, answers=answers)
    return work


def on_not_resumed(loop: MutableLoop, effect: ResumePull) -> None:
    """Its worktree lacks what others have pushed. A commit of those files on the branch's tip would undo that."""
    loop.pulls[effect.task] = replace(loop.pulls[effect.task], on="", answers=())


def repair_prompt(report: PullReport, repair: PullRepair) -> str:
    return (
        f"{described(report, repair)}\n\nYour worktree now holds your work with what others have added. Resolve any "
        "conflict markers so that both sides keep working. When it is fixed, end your turn: loopdeck checks again and "
        "pushes. Your last words are posted on the pull request."
    )


def described(report: PullReport, repair: PullRepair) -> str:
    shown = report.shown
    which = f"Pull request #{shown.number}" if shown.number else "The work"
    return f"{which} of {shown.subject} {_WHAT_HAPPENED[repair.kind]}:\n\n{repair.evidence}"


# Stacks


def can_be_built_on(loop: MutableLoop, task: str) -> bool:
    report, work = open_report(loop, task), loop.works.get(task)
    return report is not None and bool(report.head) and not (work and work.phase is Phase.PARKED)


def below(loop: MutableLoop, ticket: Ticket) -> PullReport | None:
    """The open pull request that holds the work of all the task's dependencies that have not merged."""
    needed = _open_dependencies(loop, ticket)
    return next((each for each in needed if {other.key for other in needed} <= _stack(loop, each)), None)


def side_by_side(loop: MutableLoop, ticket: Ticket) -> list[str]:
    """A pull request has one base, so a task waits for dependencies that are not stacked on one another."""
    return [] if below(loop, ticket) else [each.shown.subject for each in _open_dependencies(loop, ticket)]


def stack(loop: MutableLoop, ticket: Ticket) -> str:
    """Record what the task is about to be built on, and return that commit. Empty for the target."""
    if report := below(loop, ticket):
        loop.pulls[ticket.id] = replace(loop.pulls.get(ticket.id, PullTie()), below=report.key)
    return report.head if report else ""


def _open_dependencies(loop: MutableLoop, ticket: Ticket) -> list[PullReport]:
    return [report for task in ticket.waits_for if (report := open_report(loop, task))]


def _stack(loop: MutableLoop, top: PullReport) -> set[str]:
    bases = {tie.key: tie.report.below for tie in loop.pulls.values() if tie.report}
    keys, key = set(), top.key
    while key and key not in keys:
        keys.add(key)
        key = bases.get(key, "")
    return keys
