"""The checks that a task's candidate needs. The landing queue runs them, in the slots that the deck shares."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import gates
from loopdeck.landing.state import CheckResult
from loopdeck.landing.values import CheckPurpose
from loopdeck.loop.effects import RunCheck, TakeCandidate
from loopdeck.loop.mutable import MutableLoop
from loopdeck.loop.state import Work
from loopdeck.model.loop import Phase

SLOW_GATE_S = 60.0


def of_work(loop: MutableLoop, work: Work, purpose: CheckPurpose, commands: tuple[str, ...]) -> CheckResult | None:
    """What the commands make of the task's candidate, or of its base. None until that is known."""
    candidate = work.candidate
    assert candidate is not None
    commit, tree = candidate.commit, candidate.tree
    if purpose in (CheckPurpose.CHECK_AT_BASE, CheckPurpose.TESTS_AT_BASE):
        commit = tree = candidate.base if purpose is CheckPurpose.CHECK_AT_BASE else candidate.tests_commit
    key = gates.key(purpose, commands, tree)
    # A task that others cannot start without goes before the other candidates.
    place = 0.0 if loop.is_needed(work.id) else work.since
    return gates.result_of(loop, RunCheck("", purpose, commands, commit, key, (work.id,), work.workspace), place)


def has_begun(loop: MutableLoop, work: Work, purpose: CheckPurpose) -> bool:
    """The gate has run or is running: on the candidate, or on its new tests with the base's code."""
    assert work.candidate is not None
    tree = work.candidate.tests_commit if purpose is CheckPurpose.TESTS_AT_BASE else work.candidate.tree
    key = gates.key(purpose, loop.policy.lane_gate or loop.policy.gate, tree)
    running = (job.effect.key for job in loop.jobs.values() if isinstance(job.effect, RunCheck))
    return key in loop.check_results or key in running


def gate_is_slow(loop: MutableLoop) -> bool:
    """The last batch's gate took a minute or more, or one that is running has."""
    return loop.landing.gate_s >= SLOW_GATE_S or any(
        isinstance(job.effect, RunCheck)
        and job.effect.purpose is CheckPurpose.GATE
        and job.started_at is not None
        and loop.due(job.started_at + SLOW_GATE_S)
        for job in loop.jobs.values()
    )


def of_base(
    loop: MutableLoop, commands: tuple[str, ...], commit: str, work: Work, red: CheckResult
) -> CheckResult | None:
    """What the commands, which made `red` of the task's candidate, make of a commit of the target."""
    return gates.of_base(loop, commands, commit, (work.id,), work.workspace, red_since=red.red_since)


def launch(loop: MutableLoop) -> None:
    """Call off the runs that no rule waits for any more, and start those next in the line."""
    wanted = {check.key for _, check in loop.wanted}
    running = set()
    for job in list(loop.jobs.values()):
        if isinstance(check := job.effect, RunCheck):
            # A candidate that is being taken again is usually the same one.
            if check.key in wanted or any(loop.doing(TakeCandidate, task) for task in check.tasks):
                running.add(check.key)
            else:
                del loop.jobs[check.id]
    gates.launch(loop, running)


def forget_reds(loop: MutableLoop) -> None:
    """The owner may have mended what made them red."""
    gates.forget_reds(loop)
    for work in loop.live():
        if work.red_base:
            loop.save(replace(work, red_base=None))


def forget_landed(loop: MutableLoop) -> None:
    """The results are stored at every step, so they keep nothing that no task can ask for again."""
    loop.check_results = {
        key: measure
        for key, measure in loop.check_results.items()
        if any(task in loop.works and loop.works[task].phase is not Phase.LANDED for task in measure.tasks)
    }
