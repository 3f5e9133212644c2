"""The merge of a single agent's work: one candidate, submitted to the landing queue while the owner watches."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import answers, batches, concerns
from loopdeck.landing import queue as turns
from loopdeck.landing import submission as landing
from loopdeck.landing.effects import LandingEffect
from loopdeck.landing.proposals import Proposal, ProposeWork, PullReport, PullSeen
from loopdeck.landing.state import LandingQueue
from loopdeck.landing.values import Candidate
from loopdeck.loop import checks, jobs, wording
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import Policy
from loopdeck.loop.state import Loop
from loopdeck.model.frozen import frozen
from loopdeck.model.merge import KnownGate, MergeOutcome, MergePlan, MergeView
from loopdeck.model.pulls import PullStage

TRIES = 3


@frozen
class SingleMerge:
    shown: MergeView
    worktree: str
    loop: Loop
    """Its effects, its measures and its batch. It has no lanes."""
    gate: KnownGate
    checks: tuple[str, ...] = ()
    """What the owner asked for, where that is not the repository's gate."""
    candidate: Candidate | None = None
    proposal: str = ""
    """The id under which a pull request has the candidate. That gates it, and outlasts this merge."""

    @property
    def plan(self) -> MergePlan:
        return self.shown.plan

    @property
    def withheld(self) -> tuple[concerns.Concern, ...]:
        return concerns.for_owner(self.candidate.concerns) if self.candidate else ()

    @property
    def ended(self) -> bool:
        return self.shown.outcome is not MergeOutcome.RUNNING

    @property
    def closed(self) -> bool:
        return self.ended and not self.loop.jobs


def new_merge(at: float, plan: MergePlan, worktree: str, known: KnownGate) -> SingleMerge:
    """The repository's gate always runs. A command that the owner gave runs before it, or alone if there is none."""
    gate, own = known.commands or (plan.gate,), () if known.command in ("", plan.gate) else (plan.gate,)
    policy = Policy(f"the merge of {plan.agent}", gate, red_at_base=known.red_at_base, attended=True)
    loop = MutableLoop(Loop(policy), at)
    loop.do(fx.TakeCandidate(loop.new_id(), plan.agent, ""))
    return SingleMerge(
        MergeView(plan, MergeOutcome.RUNNING, "", at), worktree, loop.freeze(), replace(known, setup=plan.setup), own
    )


def step(merge: SingleMerge, queue: LandingQueue, event: ev.Event) -> tuple[SingleMerge, LandingQueue, list[fx.Effect]]:
    """`EmergencyStop` calls it off, unless the target is being moved already."""
    loop = MutableLoop(merge.loop, max(event.at, merge.loop.now), queue)
    if isinstance(event, ev.Result) and (job := loop.jobs.pop(event.id, None)):
        merge = _on_result(loop, merge, job.effect, event)
    elif isinstance(event, PullSeen) and event.report.proposal == merge.proposal:
        merge = _on_pull(loop, merge, event.report)
    elif isinstance(event, ev.EmergencyStop) and not merge.proposal:
        loop.controls = replace(loop.controls, stop_at=loop.now)

    if loop.halted and not batches.cannot_be_withdrawn(loop, merge.plan.agent):
        merge = _end(loop, merge, MergeOutcome.HELD, "It was stopped before it landed.")
    if merge.plan.pull and merge.candidate and not (merge.proposal or merge.ended):
        merge = _propose(loop, merge, merge.candidate)
    merge = _hear(loop, merge, batches.advance(loop, _submission(merge)))
    if not loop.landing.batch and loop.counters.get("batch", 0) >= TRIES:
        moved = f"{merge.plan.target} moved during each of {TRIES} runs of the tests. Merge again when it is quiet."
        merge = _end(loop, merge, MergeOutcome.HELD, moved)
    batches.start(loop, _submission(merge))
    checks.launch(loop)
    if not (merge.ended or merge.proposal):
        merge = replace(merge, shown=replace(merge.shown, said=_progress(loop)))
    effects = (jobs.replay(loop) if isinstance(event, ev.Restarted) else []) + jobs.release(loop)
    return replace(merge, loop=loop.freeze()), loop.queue, effects


def _submission(merge: SingleMerge) -> landing.Submission:
    if merge.ended or merge.candidate is None or merge.plan.pull:
        return landing.Submission({})
    return landing.Submission({merge.plan.agent: landing.LandingEntry(merge.plan.agent, merge.candidate, merge.checks)})


def _on_result(loop: MutableLoop, merge: SingleMerge, effect: fx.Effect, event: ev.Result) -> SingleMerge:
    if isinstance(effect, LandingEffect):
        return _hear(loop, merge, answers.on_answer(loop, _submission(merge), effect, event))
    if isinstance(event, ev.CandidateTaken):
        merge = replace(merge, candidate=event.candidate)
        if found := concerns.for_owner(event.candidate.concerns):
            return _end(
                loop, merge, MergeOutcome.FAULTY, "It holds what only the owner can let land.", concerns.listed(found)
            )
        if not event.candidate.paths:
            return _end(loop, merge, MergeOutcome.HELD, "Nothing is left to merge without what is left out.")
        return merge
    if isinstance(event, ev.Done):
        return merge
    assert isinstance(event, ev.Failed)
    return _end(loop, merge, MergeOutcome.HELD, event.reason)


def _propose(loop: MutableLoop, merge: SingleMerge, candidate: Candidate) -> SingleMerge:
    plan, policy = merge.plan, loop.policy
    title, _, description = (plan.message.strip() or f"Work of {plan.agent}").partition("\n")
    evidence = tuple(f"`{command}` passes." for command in merge.checks)
    proposal = Proposal(f"{plan.agent}-{loop.now}", candidate, title, policy.gate, merge.checks, policy.red_at_base)
    proposal = replace(proposal, description=description, evidence=evidence)
    loop.do(ProposeWork(loop.new_id(), plan.pull, plan.agent, proposal))
    return replace(merge, proposal=proposal.id)


def _on_pull(loop: MutableLoop, merge: SingleMerge, report: PullReport) -> SingleMerge:
    shown = report.shown
    if report.is_pushed:
        return _end(loop, merge, MergeOutcome.OPENED, f"The work of {shown.subject} passed the tests: {shown.url}")
    if report.repair:
        return _end(loop, merge, MergeOutcome.FAULTY, f"It is not pushed: {shown.note}.", report.repair.evidence)
    if shown.stage is PullStage.HELD:
        return _end(loop, merge, MergeOutcome.HELD, f"It is not pushed yet, and loopdeck keeps trying: {shown.note}")
    if not report.is_open:
        return _end(loop, merge, MergeOutcome.HELD, f"It is not pushed: its pull request was {shown.note}.")
    return merge if merge.ended else replace(merge, shown=replace(merge.shown, said=f"It {shown.note}"))


def _hear(loop: MutableLoop, merge: SingleMerge, news: list[landing.LandingNews]) -> SingleMerge:
    agent, target, undo = merge.plan.agent, merge.plan.target, merge.plan.undo
    match news:
        case [landing.EntryLanded(commit=commit)] if undo:
            return _end(loop, merge, MergeOutcome.MERGED, f"{undo.task} is undone. {target} is at {commit[:10]}.")
        case [landing.EntryFails(reds=reds)] if undo:
            said = f"Without {undo.task}, the test command {reds[0].how or 'fails'}."
            return _end(loop, merge, MergeOutcome.HELD, said, wording.evidence(reds))
        case [landing.EntryConflicts(detail=paths)] if undo:
            how = f"Undo that first, or run `git revert {undo.commit[:10]}` and resolve the conflicts."
            said = f"Later work has changed the same lines of {wording.line(paths, 600)}. {how}"
            return _end(loop, merge, MergeOutcome.HELD, said)
        case [landing.EntryLanded(commit=commit)]:
            return _end(
                loop, merge, MergeOutcome.MERGED, f"The work of {agent} passed the tests. {target} is at {commit[:10]}."
            )
        case [landing.EntryFails(reds=reds)]:
            said = f"The test command {reds[0].how or 'fails'} in a clean checkout, on top of {target}."
            return _end(loop, merge, MergeOutcome.FAULTY, said, wording.evidence(reds))
        case [landing.EntryConflicts(detail=paths)]:
            how = f"Commit the work, merge {target} into its branch, resolve the conflicts and commit the merge."
            return _end(
                loop, merge, MergeOutcome.FAULTY, f"It conflicts with {target} in {wording.line(paths, 600)}.", how
            )
        case [landing.EntryRefused(detail=detail)]:
            return _end(loop, merge, MergeOutcome.FAULTY, "Its commit is refused.", detail)
        case [landing.EntryHeld() as held]:
            return _end(loop, merge, MergeOutcome.HELD, held.sentence)
    return merge


def _end(loop: MutableLoop, merge: SingleMerge, outcome: MergeOutcome, said: str, evidence: str = "") -> SingleMerge:
    return merge if merge.ended else replace(merge, shown=MergeView(merge.plan, outcome, said, loop.now, evidence))


def _progress(loop: MutableLoop) -> str:
    batch = loop.landing.batch
    if others := turns.ahead_of(loop.queue, loop.policy.name):
        return f"Waiting for {' and '.join(others)}"
    if batch and batch.composition:
        return f"Running the tests on {batch.composition.commit[:10]}"
    return "Making the commit in a clean checkout"
