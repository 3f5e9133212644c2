"""The end of a pull request, whoever merged or closed it."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import gates
from loopdeck.landing.forge_steps import PublishPull, TellOwner
from loopdeck.landing.proposals import Author, PullReport
from loopdeck.loop import wording
from loopdeck.loop.effects import MarkTask
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.pulls.state import Pull
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import Park, ParkReason
from loopdeck.model.pulls import PullStage
from loopdeck.model.task_versions import merged_note


def closed_park(number: int) -> Park:
    why = f"pull request #{number} ended without a merge into the target" if number else "its pull request was given up"
    return Park(ParkReason.OWNER, why, "the owner retries it")


def merged_into(pull: Pull) -> PullReport | None:
    """The pull request whose branch this one was merged into. Its work reaches the target only with that one."""
    facts = pull.reading.facts if pull.reading else None
    return pull.below if facts and facts.merged_as and pull.below and facts.base == pull.below.shown.branch else None


def has_left_the_forge(pull: Pull) -> bool:
    return bool(pull.reading and pull.reading.facts and not pull.reading.facts.is_open)


def see(loop: MutableLoop, pull: Pull) -> Pull:
    if pull.end or pull.reading is None or (facts := pull.reading.facts) is None or facts.is_open:
        return pull
    if below := merged_into(pull):
        if below.is_open:
            return pull
        # The branch of one that has ended can still be merged into, and that reaches nothing.
        if facts.merged_at <= below.merged_at:
            return _end(loop, pull, below.merged_as, f"merged with {below.shown.name}")
    if not facts.merged_as:
        return _end(loop, pull, "", "closed without a merge")
    by = f" by {facts.merged_by}" if facts.merged_by else ""
    if facts.base != pull.target:
        return _end(loop, pull, "", f"merged{by} into {facts.base}, not into {pull.target}")
    pull = _end(loop, pull, facts.merged_as, f"merged{by} as {facts.merged_as[:12]}")
    return replace(pull, owes_gate=pull.reading is not None and pull.reading.merged_tree != pull.tree)


def give_up(loop: MutableLoop, pull: Pull) -> Pull:
    if pull.number or loop.doing(PublishPull):
        raise Refusal("Its pull request is open, or being opened at this moment. Close it on the forge.")
    return _end(loop, pull, "", "given up before it was opened")


def _end(loop: MutableLoop, pull: Pull, merged_as: str, note: str) -> Pull:
    if merged_as:
        pull = _without_unpushed_repair(loop, pull)
    if pull.author is Author.TASK:
        done = pull.proposal.done
        if merged_as:
            said = merged_note(pull.number, merged_as)
            loop.do(MarkTask(loop.new_id(), pull.subject, "done", said, done.ticks, done.origin, done.revision))
        else:
            said = wording.park_note(done.loop, closed_park(pull.number), "")
            loop.do(MarkTask(loop.new_id(), pull.subject, "parked", said, (), done.origin, done.revision))
    stage = PullStage.MERGED if merged_as else PullStage.CLOSED
    return replace(pull, end=stage, ended_at=loop.now, end_note=note, merged_as=merged_as, replies=())


def _without_unpushed_repair(loop: MutableLoop, pull: Pull) -> Pull:
    """Go back to the proposal that was merged, so that a repair which came too late ticks nothing."""
    facts, repair = pull.reading.facts if pull.reading else None, pull.proposal.candidate
    # The push may have arrived although its reply did not.
    has_arrived = facts is not None and facts.head == pull.head and pull.committed == pull.proposal.id
    if pull.earlier is None or has_arrived or pull.earlier.candidate.tree == repair.tree:
        return pull
    title = f"Pull request #{pull.number} was merged without its last repair"
    text = f"The repair of {pull.subject} had not been pushed yet.\n{pull.url}"
    loop.do(TellOwner(loop.new_id(), title, text, keep=repair.commit))
    return replace(pull, proposal=pull.earlier, earlier=None)


def gate_what_merged(loop: MutableLoop, pull: Pull) -> Pull:
    if not pull.owes_gate or (result := gates.of_base(loop, loop.policy.gate, pull.merged_as, (), batch=1)) is None:
        return pull
    if result.error:
        outcome = f"is not gated: {result.error}"
    else:
        outcome = f"fails the gate: {wording.line(gates.names(result.reds))}" if result.reds else "passes the gate"
    title = f"Pull request #{pull.number} merged a tree that had not been gated"
    text = f"{pull.target} at {pull.merged_as[:12]} {outcome}.\n{pull.url}\n\n{wording.evidence(result.reds)}"
    loop.do(TellOwner(loop.new_id(), title, text.strip()))
    loop.check_results = {}
    note = f"{pull.end_note}, which is not the gated tree and {outcome}"
    return replace(pull, owes_gate=False, end_note=note, merged_red=bool(result.reds or result.error))
