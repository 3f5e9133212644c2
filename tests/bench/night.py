"""A night with a slow gate: the loop's real rules, in simulated time.

60 independent tasks take 15 minutes each, on 8 lanes in a sandbox. The gate takes 10 minutes, and there are 4 slots.
One candidate in ten is red, which only the gate shows. Its repair takes as long as the task did, and is red as often.
Each task has a check of 5 s, which needs a slot too and makes a reviewer needless. Any other effect takes 1 s.
Nothing conflicts, and nothing is flaky.
"""

import math
from collections import Counter
from statistics import mean
from unittest.mock import patch

from loopdeck.landing import batches
from loopdeck.landing.state import LandingQueue
from loopdeck.landing.values import Candidate, Composition, RedCommand
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.policy import MINUTE, Policy, Route
from loopdeck.loop.rules import step
from loopdeck.loop.state import Loop
from loopdeck.loop.values import Ticket
from loopdeck.model.loop import LaneRole, Phase
from loopdeck.model.states import State
from tests.bench.figures import Figure, beside, digits
from tests.loop.simulation.clock import START, Clock

TASKS, LANES, SLOTS, RED = 60, 8, 4, 0.1
TASK_S, GATE_S, CHECK_S, EFFECT_S = 15 * MINUTE, 10 * MINUTE, 5.0, 1.0
GATE, SEEDS = "make test", 40


class SlowNight:
    """A commit is a set of changes, and a change is a task with the number of its attempt."""

    def __init__(self, seed, spread_s=0.0, slots=SLOTS, red=RED):
        self.clock = clock = Clock(seed)
        self.spread_s = spread_s
        self.reds = {f"T-{number}": self._reds_in_a_row(red) for number in range(1, TASKS + 1)}
        self.takes_s = {task: TASK_S + clock.between(-spread_s, spread_s) for task in self.reds}
        routes = {LaneRole.WORKER: (Route("north"),), LaneRole.ESCALATION: (Route("south"),)}
        self.state = Loop(Policy("loop1", (GATE,), routes, lanes=LANES, gates_at_once=slots, reviewers_run_tests=True))
        self.queue = LandingQueue(slots)
        self.commits, self.main, self.bases = {"c0": frozenset()}, "c0", {}
        self.attempts, self.gates = Counter(), 0

    def _reds_in_a_row(self, red):
        return 1 + self._reds_in_a_row(red) if self.clock.chance(red) else 0

    def bound_s(self):
        """No rules can be done sooner, even with any number of gate slots and with checks and git for free.

        The lanes have all attempts to make, and the last of them has to be gated. Also, tasks start in the board's
        order, and each attempt at one has to be made and gated before the next is known to be needed.
        """
        work_s = sum(self.takes_s[task] * (1 + reds) for task, reds in self.reds.items()) / LANES
        if not self.spread_s:
            work_s = math.ceil(work_s / TASK_S) * TASK_S
        free_at, ends = [0.0] * LANES, [work_s + GATE_S]
        for task, reds in self.reds.items():
            start, *others = sorted(free_at)
            free_at = [*others, start + self.takes_s[task]]
            ends.append(start + (1 + reds) * (self.takes_s[task] + GATE_S))
        return max(ends)

    def run(self):
        """The seconds until the last task has landed."""
        clock = self.clock
        self.feed(ev.BoardRead, tuple(Ticket(task, task, f"check {task}") for task in self.reds), ())
        while len(self.commits[self.main]) < TASKS:
            wake_at, next_time = self.state.wake_at or math.inf, clock.next_time() or math.inf
            assert not self.state.controls.closed and min(wake_at, next_time) < math.inf, "a task never lands"
            if wake_at < next_time:
                clock.now = wake_at
                self.feed(ev.Tick)
            else:
                clock.run_next()
        assert not self.failures(GATE, self.main), "red work has landed"
        return clock.now - START

    def feed(self, kind, *fields):
        self.state, self.queue, effects = step(self.state, self.queue, kind(self.clock.now, *fields))
        for effect in effects:
            seconds = EFFECT_S
            if isinstance(effect, do.RunCheck):
                seconds = GATE_S if GATE in effect.commands else CHECK_S
                self.gates += GATE in effect.commands
            self.clock.after(seconds, self.perform, effect)

    def perform(self, effect):
        if effect.id in self.state.jobs:
            kind, *fields = self.carry_out(effect)
            self.feed(kind, effect.id, *fields)

    def carry_out(self, effect):
        match effect:
            case do.StartLane():
                self.bases.setdefault(effect.task, self.main)
                self.work(effect.lane, effect.task)
            case do.Tell():
                self.work(effect.lane, self.state.lanes[effect.lane].task)
            case do.Rebase():
                self.bases[effect.task] = effect.onto
            case do.TakeCandidate(task=task):
                commit = self.commit(self.bases[task], task)
                return ev.CandidateTaken, Candidate(commit, self.tree(commit), self.bases[task], (task,))
            case do.RunCheck():
                return ev.Checked, self.failures(effect.commands[0], effect.commit)
            case do.Compose():
                base = head = effect.onto or self.main
                commits = {task: (head := self.commit(head, task)) for task in effect.candidates}
                return ev.Composed, Composition(base, head, self.tree(head), commits)
            case do.MoveTarget():
                assert effect.base == self.main
                self.main = effect.commit
        return (ev.Done,)

    def work(self, lane, task):
        assert sum(work.phase is Phase.WORKING for work in self.state.works.values()) <= LANES
        self.attempts[task] += 1
        self.feed(ev.LaneSeen, lane, State.WORKING)
        self.clock.after(self.takes_s[task], self.feed, ev.LaneSeen, lane, State.IDLE)
        self.clock.after(self.takes_s[task], self.feed, ev.TurnEnded, lane, self.attempts[task])

    def commit(self, parent, task):
        name = f"c{len(self.commits)}"
        self.commits[name] = self.commits[parent] | {(task, self.attempts[task])}
        return name

    def tree(self, commit):
        return " ".join(f"{task}.{attempt}" for task, attempt in sorted(self.commits[commit]))

    def failures(self, command, commit):
        changes = self.commits[commit]
        if command == GATE:
            failed = tuple(sorted(task for task, attempt in changes if attempt <= self.reds[task]))
        else:
            failed = () if any(command == f"check {task}" for task, _ in changes) else (command,)
        return (RedCommand(command, "", failed),) if failed else ()


def _measure(**options):
    """The means of the minutes that a night takes, of their lower bound, and of the gates that it begins."""
    nights = [SlowNight(seed, **options) for seed in range(SEEDS)]
    times = [(each.run() / MINUTE, each.bound_s() / MINUTE, each.gates) for each in nights]
    assert all(bound <= took for took, bound, _ in times), "the bound is none"
    return map(mean, zip(*times, strict=True))


def _beside_bound(measure, took, bound):
    return Figure(measure, f"{digits(took)} min; lower bound {digits(bound)} min; {took / bound:.2f}x")


def night():
    took, bound, gates = _measure()
    yield beside(f"A night with a slow gate, mean of {SEEDS}", took, bound, "min", "lower bound", 1.2)
    with patch.object(batches, "MAX_IN_FLIGHT", 1):
        one_by_one, _, its_gates = _measure()
    yield _beside_bound("  with one batch at a time", one_by_one, bound)
    yield Figure("  gates begun", f"{digits(gates)}; one batch at a time {digits(its_gates)}")
    took, _, _ = _measure(slots=TASKS)
    yield _beside_bound(f"  with {TASKS} gate slots", took, bound)
    green = SlowNight(0, red=0.0)
    yield _beside_bound("  with no red candidate", green.run() / MINUTE, green.bound_s() / MINUTE)
    took, bound, _ = _measure(spread_s=5 * MINUTE)
    yield _beside_bound("  with tasks of 10 to 20 minutes", took, bound)
