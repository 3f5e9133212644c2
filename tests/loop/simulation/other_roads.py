"""A goal and a single agent's merge, which want the same target and the same gate slots as the loop."""

import contextlib

from pydantic import TypeAdapter

from loopdeck.landing.values import Candidate, Composition, Rejection
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop import single_merge
from loopdeck.loop.goal import cards, criteria, rules
from loopdeck.loop.goal.state import GateRead, Goal, GoalLocation, StopGoal
from loopdeck.loop.policy import HOUR, Policy, Route
from loopdeck.loop.pulls.state import Pull
from loopdeck.model.errors import Refusal
from loopdeck.model.goal import GoalCounts, GoalStage
from loopdeck.model.loop import LaneRole
from loopdeck.model.merge import KnownGate, MergeOutcome, MergePlan
from tests.loop.simulation import runner
from tests.loop.simulation.repository import GATE

STORED = {kind: TypeAdapter(kind) for kind in (Goal, single_merge.SingleMerge, Pull)}


class Road:
    """What the two share: their events, their effects on git, and a restart."""

    def __init__(self, world):
        self.world, self.clock, self.repo = world, world.clock, world.repo
        self.gate = KnownGate((GATE,), "LOOP.md", red_at_base=world.policy.red_at_base)
        self.base, self.change, self.approved = self.repo.main, None, False

    @property
    def name(self):
        return self.state.loop.policy.name

    def write(self):
        flaw = self.clock.random.choice(("", "", "", "gate", "check"))
        self.change = self.repo.change(self.entry, flaw=flaw, strays=self.world.strays.left_by(self.change))

    def feed(self, event):
        world = self.world
        if not world.up or self.state.closed:
            return
        self.state, queue, effects = self.step(self.state, world.queue, event)
        world.stepped(queue, event, effects, self.name)
        for effect in effects:
            seconds = self.clock.between(30, 400) if isinstance(effect, do.RunCheck) else self.clock.between(0, 3)
            self.clock.after(seconds, self._perform, effect, world.lifetime)

    def _perform(self, effect, lifetime):
        world, job = self.world, self.state.loop.jobs.get(effect.id)
        if lifetime != world.lifetime or job is None:
            return
        if isinstance(effect, runner.FALLIBLE) and not job.replayed and self.clock.chance(world.failing):
            kind, *details = ev.Failed, "it broke"
        else:
            kind, *details = self.carry_out(effect)
        if world.crash_steps and isinstance(effect, do.MoveTarget) and self.clock.chance(0.3):
            world.crash()
        if lifetime == world.lifetime:
            self.feed(kind(self.clock.now, effect.id, *details))

    def carry_out(self, effect):
        repo = self.repo
        match effect:
            case do.TakeCandidate():
                commit = repo.commit(repo.commits[self.base] | {self.change})
                candidate = Candidate(commit, repo.tree(commit), self.base, (self.entry,))
                return ev.CandidateTaken, self.world.strays.sort(candidate, self.change, effect.owners_word)
            case do.Compose():
                base, kind = repo.main, self.clock.random.choice(("",) * 8 + ("conflict", "hook"))
                if kind:
                    return (
                        ev.Composed,
                        Composition(base, base, repo.tree(base), {}),
                        (Rejection(self.entry, kind, "f"),),
                    )
                head = repo.commit(repo.commits[base] | {repo.change_of(effect.candidates[self.entry])})
                return ev.Composed, Composition(base, head, repo.tree(head), {self.entry: head})
            case do.MoveTarget():
                assert self.approved, f"{self.name} lands without the owner's word"
                assert (self.check, repo.commits[effect.commit]) in repo.green, f"{self.name} lands with its check red"
                return runner.carry_out(self.world, effect)
            case do.RunCheck():
                return runner.carry_out(self.world, effect)
        return (ev.Done,)

    def restart(self):
        adapter = STORED[type(self.state)]
        stored = adapter.validate_json(adapter.dump_json(self.state, by_alias=True))
        assert stored == self.state, "the state does not survive being stored"
        self.feed(ev.Restarted(self.clock.now))

    def when_up(self, action):
        if self.world.up:
            with contextlib.suppress(Refusal):
                action()
        else:
            self.clock.after(600, self.when_up, action)

    def closed(self):
        landed = self.entry in self.repo.tasks_in(self.repo.main)
        assert landed == self.says_merged, f"{self.name} and the target disagree"


class GoalRoad(Road):
    entry, check, step = "goal1", "check goal1", staticmethod(rules.step)

    def __init__(self, world):
        super().__init__(world)
        self.turn, self.answers, self.prompts, self.asked = 0, 0, set(), False
        policy = Policy(self.entry, (), {LaneRole.WORKER: (Route("north"),)}, lanes=1, silence_s=24 * HOUR)
        place, caps = GoalLocation("/shop", "main", self.base, "loop/x", "/shop/x"), GoalCounts(30, 6, 1e6, 1000)
        given = criteria.given([self.check])
        self.state = rules.new_goal(self.clock.now, "Do it", place, caps, policy, given, confirmed=True)

    @property
    def says_merged(self):
        return self.state.end is GoalStage.MERGED

    def feed(self, event):
        super().feed(event)
        if not self.asked and cards.cards(self.state):
            self.asked = True
            self.clock.after(self.clock.between(5, 600), self.when_up, self._answer)

    def _answer(self):
        self.asked, self.answers, now = False, self.answers + 1, self.clock.now
        shown = cards.cards(self.state)
        if self.answers > 5:
            self.feed(StopGoal(now))
        elif shown:
            key = next(iter(shown))
            self.approved |= key.startswith("merge")
            if key.startswith("admit"):
                self.world.strays.answered(self.entry, shown[key], 0)
            self.feed(ev.Answered(now, key, 0))
            if self.clock.chance(0.1):
                self.clock.after(self.clock.between(0, 600), self.when_up, lambda: self.feed(StopGoal(self.clock.now)))

    def carry_out(self, effect):
        if isinstance(effect, do.StartLane | do.Tell) and effect.id not in self.prompts:
            self.prompts.add(effect.id)
            self.clock.after(self.clock.between(20, 900), self.when_up, lambda: self._end_turn(effect.lane))
        elif isinstance(effect, do.TakeCandidate):
            self.feed(GateRead(self.clock.now, self.gate))
        elif isinstance(effect, do.Rebase):
            self.base = effect.onto
        return super().carry_out(effect)

    def _end_turn(self, lane):
        self.write()
        self.turn, self.approved = self.turn + 1, False
        self.feed(ev.TurnEnded(self.clock.now, lane, self.turn))


class MergeRoad(Road):
    entry, check, step = "fix", "check fix", staticmethod(single_merge.step)

    def __init__(self, world):
        super().__init__(world)
        self.write()
        self.approved = True
        plan = MergePlan(self.entry, "tree", 1, "main", self.check, "--gate", "", "Fix it")
        self.state = single_merge.new_merge(self.clock.now, plan, "/shop/fix", self.gate)
        if self.clock.chance(0.15):
            cancel = lambda: self.feed(ev.EmergencyStop(self.clock.now))  # noqa: E731
            self.clock.after(self.clock.between(0, 900), self.when_up, cancel)

    @property
    def says_merged(self):
        return self.state.shown.outcome is MergeOutcome.MERGED
