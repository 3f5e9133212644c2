"""Making a pull request's next head. It goes through the landing queue as a batch of one, and is staged when gated."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import answers, batches, gates, queue
from loopdeck.landing import submission as submitted
from loopdeck.landing.effects import LandingEffect
from loopdeck.landing.events import Result
from loopdeck.landing.forge_steps import MergePull, PublishPull
from loopdeck.landing.proposals import PullRepair
from loopdeck.loop import wording
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls import standing
from loopdeck.loop.pulls.state import Pull, Setback
from loopdeck.model.text import quoted


def advance(loop: MutableLoop, pull: Pull) -> Pull:
    return _hear(loop, pull, batches.advance(loop, _submission(pull, ready=False)))


def start(loop: MutableLoop, pull: Pull) -> Pull:
    if batches.start(loop, _submission(pull, ready=_needs_new_head(loop, pull))):
        return replace(pull, composing_from=standing.sources(pull))
    return pull


def on_answer(loop: MutableLoop, pull: Pull, effect: LandingEffect, event: Result) -> Pull:
    return _hear(loop, pull, answers.on_answer(loop, _submission(pull, ready=False), effect, event))


def _submission(pull: Pull, *, ready: bool) -> submitted.Submission:
    proposal = pull.proposal
    entry = submitted.LandingEntry(proposal.id, proposal.candidate, proposal.checks, ready)
    return submitted.Submission({} if pull.end else {entry.id: entry})


def _needs_new_head(loop: MutableLoop, pull: Pull) -> bool:
    if pull.end or pull.fault or loop.doing(PublishPull) or loop.doing(MergePull) or _is_held(loop, pull):
        return False
    if standing.is_outdated(pull):
        return True
    if not standing.is_behind(pull) or standing.repair(pull) or standing.is_in_forges_queue(loop, pull):
        return False
    # Catching up would carry the target's commits into the branch that somebody has pointed it at.
    if standing.is_redirected(pull):
        return False
    # Each merge puts all the others behind again, so of those that wait to be merged only the first catches up.
    if loop.policy.name in loop.queue.merging:
        return queue.merges_next(loop.queue, loop.policy.name)
    # A forge runs no checks on a pull request that conflicts.
    conflicts = bool(pull.reading and pull.reading.facts and pull.reading.facts.conflicts)
    return conflicts or not standing.checks_are_running(loop, pull)


def _is_held(loop: MutableLoop, pull: Pull) -> bool:
    if pull.below and not (pull.below.is_open or pull.below.is_merged):
        return True
    if pull.red_base:
        return (standing.sources(pull).base or (pull.reading.tip if pull.reading else "")) in ("", pull.red_base)
    return standing.is_waiting_out(loop, pull.held)


def _hear(loop: MutableLoop, pull: Pull, news: list[submitted.LandingNews]) -> Pull:
    for each in news:
        if each.entry == pull.proposal.id and not pull.end:
            pull = _follow(loop, pull, each)
    # The next head is made from the branch, not on top of what is staged.
    loop.landing = replace(loop.landing, staged=None)
    return pull


def _follow(loop: MutableLoop, pull: Pull, news: submitted.LandingNews) -> Pull:
    before, pull = pull.held, replace(pull, held=None, red_base="")
    match news:
        case submitted.EntryStaged():
            return _on_gated(loop, pull, news.commit)
        case submitted.EntryConflicts():
            failure = f"it conflicts in {wording.line(news.detail)}"
            return replace(pull, fault=PullRepair("conflict", failure, wording.clip(news.detail), onto=news.base))
        case submitted.EntryFails():
            failure = f"the gate fails: {wording.line(gates.names(news.reds))}"
            return replace(pull, fault=PullRepair("gate", failure, wording.evidence(news.reds), onto=news.base))
        case submitted.EntryRefused():
            return replace(pull, fault=PullRepair("commit", "its commit is refused", wording.clip(news.detail)))
        case submitted.EntryOnRedBase(base=base):
            reason = f"the gate fails on {base.commit[:12]} without it: {wording.line(gates.names(base.reds))}"
            return replace(pull, held=Setback(reason, loop.now, loop.now), red_base=base.commit, reading=None)
        case submitted.EntryHeld():
            since = before.since if before else loop.now
            return replace(pull, held=Setback(wording.gist(news.reason), since, loop.now))
    raise TypeError(f"a pull request has no use for {type(news).__name__}")


def _on_gated(loop: MutableLoop, pull: Pull, commit: str) -> Pull:
    """`commit` holds the proposal. The head may have merges on top of it."""
    gated = loop.landing.staged
    assert gated is not None
    loop.check_results = {}
    if pull.committed != pull.proposal.id:
        has_news = pull.number and (commit != pull.on or pull.proposal.answers)
        replies = (*pull.replies, _reply(pull, commit)) if has_news else pull.replies
        pull = replace(pull, on=commit, committed=pull.proposal.id, replies=replies)
    if gated.commit == pull.branch_tip:
        pull = replace(pull, earlier=None)
    made_from = replace(pull.composing_from, base=gated.base)
    return replace(pull, head=gated.commit, tree=gated.tree, made_from=made_from, reading=None, changed_at=loop.now)


def _reply(pull: Pull, commit: str) -> tuple[str, str]:
    proposal = pull.proposal
    first = "The agent has changed nothing." if commit == pull.on else f"The agent has added {commit[:12]}."
    parts = (first, quoted(proposal.summary), "\n".join(f"- {each}" for each in proposal.evidence))
    return proposal.id, "\n\n".join(filter(None, parts))
