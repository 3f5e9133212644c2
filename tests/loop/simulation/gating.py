"""What must hold of stacked batches, and of every run of the gate. Both count what they see."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from loopdeck.landing.values import CheckPurpose
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.landing import thrown_away
from loopdeck.model.charter import Land
from loopdeck.model.loop import Phase
from tests.loop.simulation.repository import GATE, OLD_FAILURE

REASONS = (
    CONFIRM := "a first red is confirmed before anyone is blamed",
    BROKEN := "the run that was to confirm a red could not be made",
    MENDED := "a red may have been mended outside the tree: the owner has spoken since, or is waiting",
    MACHINE := "work fails on a base that has passed, and no gate has passed since, so the machine may be at fault",
    UNKNOWN := "it is asked for as a commit of the target or of new tests, whose tree the rules are not told",
    FORGOTTEN := "what it was gated for has landed or begun anew, so the result was not kept",
)


@dataclass
class Answer:
    check: do.RunCheck
    is_red: bool
    step: int


class GateRuns:
    """No submitter gates the same tree twice without one of the `REASONS`. A run that gave no result does not count."""

    def __init__(self, world):
        self.world, self.reasons = world, Counter()
        self.running, self.answers = {}, defaultdict(list)
        self.owner_spoke, self.passed_at = -1, defaultdict(float)
        self.jobs, self.delivered, self.broke, self.parked = {}, set(), {}, set()

    def stepped(self, name, event, effects):
        world = self.world
        parked = self.parked
        self.parked = {work.id for work in world.state.works.values() if work.phase is Phase.PARKED}
        # A comment on a parked task, or a move on the board, retries it too.
        if isinstance(event, ev.Answered | ev.Retry | ev.Amend) or parked - self.parked:
            self.owner_spoke = world.steps
        check = self.running.get((name, event.id)) if isinstance(event, ev.Checked | ev.Failed) else None
        if check and isinstance(event, ev.Failed):
            self.broke[name, check.key] = world.steps
        elif check and check.id in self.jobs[name] and self.jobs[name][check.id].started_at is not None:
            is_red = any(red.tests != (OLD_FAILURE,) for red in event.reds)
            self.answers[name, world.repo.commits[check.commit]].append(Answer(check, is_red, world.steps))
            if not is_red:
                self.passed_at[name] = event.at
        state = world.roads[name].state.loop if name in world.roads else world.state
        for effect in effects:
            if isinstance(effect, do.MoveTarget | do.StageCommit):
                self.delivered.add((name, effect.commit))
            if isinstance(effect, do.RunCheck) and GATE in effect.commands and (name, effect.id) not in self.running:
                self._begun(name, state, effect)
        self.jobs[name] = state.jobs

    def _begun(self, name, state, check):
        commits = self.world.repo.commits
        self.running[name, check.id] = check
        if earlier := self.answers[name, commits[check.commit]]:
            reason = self._reason(name, state, check, earlier)
            assert reason, f"{name} gates a tree again without a reason ({check.id}, after {earlier[-1].check.id})"
            self.reasons[reason] += 1

    def _reason(self, name, state, check, earlier):
        last, is_base = earlier[-1], check.purpose is CheckPurpose.GATE_AT_BASE
        same = [each for each in earlier if each.check.key == check.key]
        if same and same[-1].is_red:
            known = state.check_results.get(check.key)
            if known and not known.final and (is_base or len(check.tasks) <= 1):
                return CONFIRM
            if not known and (state.policy.attended or self.owner_spoke >= same[-1].step):
                return MENDED
            if not known and self.broke.get((name, check.key), -1) > same[-1].step:
                return BROKEN
        if same:
            return FORGOTTEN if self._is_over(state, same[-1].check) else ""
        if is_base and (name, check.commit) in self.delivered:
            reds = (each for each in state.check_results.values() if each.reds and set(each.tasks) & set(check.tasks))
            return MACHINE if any(each.red_since > self.passed_at[name] for each in reds) else ""
        return UNKNOWN if {check.purpose, last.check.purpose} != {CheckPurpose.GATE} else ""

    def _is_over(self, state, check):
        tasks = self.world.repo.tasks
        return all(
            task not in state.works or state.works[task].phase is Phase.LANDED or task not in tasks or tasks[task].round
            for task in check.tasks
        )


class Stacks:
    EVENTS = (
        "stacked",
        "stacked on a stacked one",
        "passed before their turn",
        "came to their turn",
        "thrown away",
        "thrown away with a command running",
        "with a task left out",
        "through a restart",
        "tasks that left a red batch",
    )

    def __init__(self, world):
        self.world, self.seen = world, Counter()

    def check(self, before, state):
        if before.landing.batch:
            left = (work for work in state.works.values() if work.was_in_red_batch and work.id in before.works)
            self.seen["tasks that left a red batch"] += sum(not before.works[w.id].was_in_red_batch for w in left)
        if not (before.landing.stacked or state.landing.stacked):
            return
        batches, earlier = state.landing.in_flight, {batch.number: batch for batch in before.landing.in_flight}
        tasks = [task for batch in batches for task in batch.tasks]
        assert state.landing.batch or not state.landing.stacked, "a batch is stacked on nothing"
        assert len(tasks) == len(set(tasks)), "a task is in two batches"
        assert all(state.works[task].phase is Phase.LANDING for batch in batches[1:] for task in batch.tasks), (
            "a stacked batch holds a task that was withdrawn"
        )
        for below, batch in pairwise(batches):
            assert not batch.gated, "a batch lands out of turn"
            assert not batch.composition or batch.composition.base == below.composition.commit, "a stack is broken"
            if batch.number not in earlier:
                assert state.policy.land is not Land.PR and not self.world.queue.waiting, "a stack keeps the turn"
                self.seen.update(["stacked", *["stacked on a stacked one"] * (below is not batches[0])])
                self.world.upset_the_stack()
            elif batch.rejected and not earlier[batch.number].rejected:
                self.seen["with a task left out"] += 1
        self._check_ends(before, state)
        self._check_blame(before, state)

    def _check_ends(self, before, state):
        event, stacked = self.world.last_event, {batch.number for batch in before.landing.stacked}
        checks = {id: job.effect for id, job in before.jobs.items() if isinstance(job.effect, do.RunCheck)}
        for batch, _ in thrown_away(before, state):
            running = [id for id, check in checks.items() if check.batch == batch.number]
            assert all(id not in state.jobs or _may_be_own(state, checks[id]) for id in running), (
                "a useless gate runs on"
            )
            self.seen.update(["thrown away", *["thrown away with a command running"] * bool(running)])
        self.seen["came to their turn"] += bool(state.landing.batch and state.landing.batch.number in stacked)
        if isinstance(event, ev.Checked) and (check := checks.get(event.id)) and check.batch in stacked:
            self.seen["passed before their turn"] += GATE in check.commands and not event.reds
        self.seen["through a restart"] += len(stacked) * isinstance(event, ev.Restarted)

    def _check_blame(self, before, state):
        """As long as the batch below is in flight, what goes wrong on top of it may be its fault."""
        if state.landing.batch and before.landing.batch and state.landing.batch.number == before.landing.batch.number:
            for task in (task for batch in before.landing.stacked for task in batch.tasks if task in state.works):
                old, new = before.works[task], state.works[task]
                assert len(new.failures) <= len(old.failures) and new.conflicts <= old.conflicts, (
                    f"{task} is blamed on a base that has not landed"
                )


def _may_be_own(state, check):
    """A candidate has that very tree, or is being taken and may have it."""
    if any(isinstance(job.effect, do.TakeCandidate) and job.track in check.tasks for job in state.jobs.values()):
        return True
    return any(work.candidate and f"\n{work.candidate.tree}\n" in check.key for work in state.works.values())
