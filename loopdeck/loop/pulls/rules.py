"""One step of a pull request. As in a loop, an event records a fact, and then each rule does what is due."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import gates
from loopdeck.landing.effects import LandingEffect
from loopdeck.landing.forge_steps import ForgeStep, PullRead
from loopdeck.landing.proposals import Author, ProposeWork, PullReport, PullSeen
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import checks, jobs
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.policy import MINUTE, Policy
from loopdeck.loop.pulls import ending, heads, talking
from loopdeck.loop.pulls.state import GivenUp, MergeAllowed, ProposalMade, Pull, TryAgain
from loopdeck.loop.state import Loop
from loopdeck.model.charter import Land

_BOARD_RETRY_S = 5 * MINUTE


def new_pull(
    at: float, asked: ProposeWork, author: Author, branch: str, target: str, ci_max_s: float, below: PullReport | None
) -> Pull:
    """It begins with its first event."""
    policy = Policy(f"the pull request of {branch}", (), land=Land.PR)
    loop = MutableLoop(Loop(policy), at)
    pull = Pull(asked.key, author, asked.subject, branch, target, asked.proposal, loop.freeze(), ci_max_s)
    return replace(_take(loop, pull, ProposalMade(at, asked.proposal, below)), loop=loop.freeze())


def step(pull: Pull, queue: LandingQueue, event: ev.Event) -> tuple[Pull, LandingQueue, list[fx.Effect]]:
    loop = MutableLoop(pull.loop, max(event.at, pull.loop.now), queue)
    has_just_read = isinstance(event, PullRead) and event.id in loop.jobs
    match event:
        case ev.Result():
            pull = _on_result(loop, pull, event)
        case ProposalMade() if event.proposal.id != pull.proposal.id and not pull.end:
            pull = _take(loop, pull, event)
        case MergeAllowed():
            pull = replace(pull, may_merge=event.allowed)
        case PullSeen(report=report) if report.key == pull.proposal.below:
            pull = replace(pull, below=report)
        case TryAgain() if not pull.end:
            gates.forget_reds(loop)
            pull = replace(pull, held=None, red_base="", fault=None, unreachable=None, refused=None, reading=None)
            pull = replace(pull, changed_at=loop.now)
        case GivenUp() if not pull.end:
            pull = ending.give_up(loop, pull)
        case ev.Restarted():
            # The forge has gone on meanwhile.
            pull = replace(pull, read_at=0.0)

    pull = heads.advance(loop, ending.see(loop, pull))
    if not pull.end and ending.has_left_the_forge(pull):
        # It was merged into the pull request below it, and has only to wait for that.
        talking.stand_in_line(loop, replace(pull, may_merge=False))
    else:
        talking.stand_in_line(loop, pull)
        pull = talking.ask(loop, heads.start(loop, pull), has_just_read=has_just_read)
    pull = ending.gate_what_merged(loop, pull)
    checks.launch(loop)
    effects = (jobs.replay(loop) if isinstance(event, ev.Restarted) else []) + jobs.release(loop)
    return replace(pull, loop=loop.freeze()), loop.queue, effects


def _take(loop: MutableLoop, pull: Pull, event: ProposalMade) -> Pull:
    proposal = event.proposal
    loop.policy = replace(loop.policy, gate=proposal.gate, red_at_base=proposal.red_at_base)
    loop.check_results = dict.fromkeys(proposal.passed, gates.GREEN)
    if proposal.id != pull.proposal.id:
        pull = replace(pull, earlier=pull.earlier or pull.proposal)
    pull = replace(pull, proposal=proposal, may_merge=proposal.may_merge, below=event.below, on=proposal.on or pull.on)
    answered = tuple(dict.fromkeys((*pull.answered, *proposal.answers)))
    return replace(pull, answered=answered, fault=None, held=None, red_base="", changed_at=loop.now)


def _on_result(loop: MutableLoop, pull: Pull, event: ev.Result) -> Pull:
    if (job := loop.jobs.get(event.id)) is None or job.started_at is None:
        return pull
    del loop.jobs[event.id]
    if isinstance(job.effect, LandingEffect):
        return heads.on_answer(loop, pull, job.effect, event)
    if isinstance(job.effect, ForgeStep):
        return pull if pull.end else talking.on_answer(loop, pull, job.effect, event)
    if isinstance(event, ev.Failed):
        # The board is told however long that takes, as no loop may be there to do it.
        pause_s = min(5.0 * 2 ** min(job.failures, 9), _BOARD_RETRY_S)
        loop.jobs[event.id] = replace(job, started_at=None, not_before=loop.now + pause_s, failures=job.failures + 1)
    return pull
