"""The checks that a task's candidate needs. The landing queue runs them, in the slots that the deck shares."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import gates
from loopdeck.landing.state import Measure
from loopdeck.landing.values import Purpose
from loopdeck.loop.draft import Draft
from loopdeck.loop.effects import RunCheck, TakeCandidate
from loopdeck.loop.state import Work
from loopdeck.model.loop import Phase


def of_work(loop: Draft, work: Work, purpose: Purpose, commands: tuple[str, ...]) -> Measure | None:
    """What the commands make of the task's candidate, or of its base. None until that is known."""
    candidate = work.candidate
    assert candidate is not None
    commit, tree = candidate.commit, candidate.tree
    if purpose in (Purpose.CHECK_AT_BASE, Purpose.TESTS_AT_BASE):
        commit = tree = candidate.base if purpose is Purpose.CHECK_AT_BASE else candidate.tests_commit
    key = gates.key(purpose, commands, tree, candidate.base)
    # A task that others cannot start without goes before the other candidates.
    place = 0.0 if loop.is_needed(work.id) else work.since
    return gates.measure(loop, RunCheck("", purpose, commands, commit, key, (work.id,), work.workspace), place)


def of_base(loop: Draft, commands: tuple[str, ...], commit: str, work: Work) -> Measure | None:
    return gates.of_base(loop, commands, commit, (work.id,), work.workspace)


def launch(loop: Draft) -> None:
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


def forget_reds(loop: Draft) -> None:
    """The owner may have mended what made them red."""
    gates.forget_reds(loop)
    for work in loop.live():
        if work.red_base:
            loop.save(replace(work, red_base=None))


def forget_landed(loop: Draft) -> None:
    """The state is stored whole at every step, so it keeps nothing that no task can ask for again."""
    loop.measures = {
        key: measure
        for key, measure in loop.measures.items()
        if any(loop.works[task].phase is not Phase.LANDED for task in measure.tasks)
    }
