"""A run with `land: pr`: one loop or two in a row, and pull requests that outlast them."""

from dataclasses import replace

from loopdeck.landing.forge_steps import ForgeStep, MergePull, PublishPull, TellOwner
from loopdeck.landing.proposals import AllowMerge, Author, ProposeWork, PullSeen, ResumePull
from loopdeck.landing.values import Composition, Rejection
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR
from loopdeck.loop.pulls import rules, tasks, view
from loopdeck.loop.pulls.state import GivenUp, MergeAllowed, ProposalMade
from loopdeck.loop.state import Loop
from loopdeck.model.charter import Land
from tests.loop.simulation import runner
from tests.loop.simulation.forge import ModelForge, joined
from tests.loop.simulation.other_roads import Road
from tests.loop.simulation.pull_invariants import PullInvariants
from tests.loop.simulation.repository import Worktree
from tests.loop.simulation.world import World

CI_MAX_S = 1800.0


class PullRoad(Road):
    step = staticmethod(rules.step)

    def __init__(self, world, asked):
        self.world, self.clock, self.repo, self.forge = world, world.clock, world.repo, world.forge
        below = world.reports.get(asked.proposal.below)
        self.state = rules.new_pull(self.clock.now, asked, Author.TASK, asked.key, "main", CI_MAX_S, below)

    def feed(self, event):
        super().feed(event)
        if self.world.up:
            self.world.follow(self)

    def carry_out(self, effect):
        world, pull = self.world, self.state
        if isinstance(effect, TellOwner):
            world.invariants.told.add(pull.key)
        elif isinstance(effect, ForgeStep):
            answer = self.forge.perform(effect, pull)
            is_write = isinstance(effect, PublishPull | MergePull)
            if world.crash_steps and is_write and world.lifetime < 8 and self.clock.chance(0.2):
                world.crash()
            return answer
        elif isinstance(effect, do.Compose):
            return ev.Composed, *self._compose(pull)
        elif isinstance(effect, do.MarkTask):
            world.feed(PullSeen(self.clock.now, view.report(pull)))
            if not tasks.marks_the_board(world.state, pull.key, pull.subject):
                return runner.carry_out(world, effect)
        elif isinstance(effect, do.RunCheck):
            return runner.carry_out(world, effect)
        return (ev.Done,)

    def _compose(self, pull):
        repo, sources, proposal = self.repo, pull.composing_from, pull.proposal
        base, candidate = sources.base or repo.main, proposal.candidate
        own = pull.head
        if pull.committed != proposal.id:
            own = self.forge.merge_of(pull.on or candidate.base, candidate.commit)
        newer = repo.tasks_in(base) - repo.tasks_in(own)
        if any(other in repo.tasks and repo.tasks[other].file == repo.tasks[pull.subject].file for other in newer):
            return Composition(base, base, repo.tree(base), {}), (Rejection(proposal.id, "conflict", "f", ("f",)),)
        head = self.forge.merge_of(self.forge.merge_of(own, sources.branch_tip or own), base)
        return Composition(base, head, repo.tree(head), {proposal.id: own}), ()

    @property
    def says_merged(self):
        return bool(self.state.merged_as)

    def closed(self):
        self.world.invariants.ended(self.state)


class PullWorld(World):
    """It also plays the deck's `PullHost`, which passes news between the loop and its pull requests."""

    flag = " --pulls"

    def __init__(self, seed, trace=False):
        super().__init__(seed, trace)
        self.policy = replace(self.policy, land=Land.PR, auto_merge=self.clock.chance(0.7), watch_ci=False)
        self.state, self.invariants = Loop(self.policy), PullInvariants(self)
        self.forge, self.reports, self.by_key = ModelForge(self), {}, {}
        self.loops_to_come = int(self.clock.chance(0.4))

    def _crowd_the_queue(self):
        """Pull requests take no turns, so no batch of theirs is stacked."""

    def _plan_other_roads(self):
        for _ in range(self.clock.random.choice((0, 2, 6, 12))):
            self.clock.after(self.clock.between(0, 1) ** 2 * 4 * HOUR, self.forge.meddle)
        self.clock.after(HOUR, self._when_closed)

    def _when_closed(self):
        if self.up and self.state.controls.closed:
            if self.loops_to_come:
                self._begin_next_loop()
            else:
                self.forge.clear_up()
                for road in self.roads.values():
                    if not road.state.number:
                        road.when_up(lambda road=road: road.feed(GivenUp(self.clock.now)))
        self.clock.after(self.clock.between(60, HOUR), self._when_closed)

    def _is_over(self):
        return not self.loops_to_come and super()._is_over()

    def _begin_next_loop(self):
        self.invariants.loop_closed(self.state)
        self.loops_to_come, self.owner.held, self.broken = self.loops_to_come - 1, set(), set()
        self.repo.worktrees = {f"old {name}": each for name, each in self.repo.worktrees.items()}
        self.policy = replace(self.policy, name="loop2", auto_merge=self.clock.chance(0.7), budget=None)
        self.state, self.invariants.policy = Loop(self.policy), self.policy
        self._tell_loop(self.reports.values())
        self.read_board()

    def _restart(self, rebooted):
        super()._restart(rebooted)
        for road in self.roads.values():
            self._tell_of_below(road)
        self._tell_loop(self.reports.values())

    def carry_out(self, effect):
        match effect:
            case ProposeWork() | AllowMerge() if effect.key in self.reports and not self.reports[effect.key].is_open:
                pass
            case AllowMerge() if effect.key in self.by_key:
                self.by_key[effect.key].feed(MergeAllowed(self.clock.now, effect.allowed))
            case AllowMerge():
                return ev.Failed, "there is no such pull request"
            case ProposeWork() if road := self.by_key.get(effect.key):
                road.feed(ProposalMade(self.clock.now, effect.proposal, self.reports.get(effect.proposal.below)))
                self._tell_of_below(road)
            case ProposeWork():
                road = self.by_key[effect.key] = PullRoad(self, effect)
                self.roads[road.name] = road
                road.feed(ev.Tick(self.clock.now))
            case ResumePull():
                self._resume(effect)
            case do.StartLane() if effect.at and effect.lane == effect.workspace and not effect.note:
                return super().carry_out(replace(effect, at=self.forge.merge_of(effect.at, self.repo.main)))
            case _:
                return super().carry_out(effect)
        return (ev.Done,)

    def _resume(self, effect):
        repo, report = self.repo, effect.report
        change = repo.change_of(report.candidate)
        kept = Worktree(effect.task, report.candidate.base, change, change.round)
        worktree = repo.worktrees.setdefault(effect.workspace, kept)
        held = joined(*(repo.commits[each] for each in (worktree.base, report.repair and report.repair.onto) if each))
        worktree.base = repo.commit(held - {worktree.change})

    def follow(self, road):
        if (now := view.report(road.state)) != self.reports.get(now.key):
            self.reports[now.key] = now
            for other in list(self.roads.values()):
                self._tell_of_below(other)
            self._tell_loop([now])

    def _tell_of_below(self, road):
        if (below := self.reports.get(road.state.proposal.below)) and below != road.state.below:
            road.feed(PullSeen(self.clock.now, below))

    def _tell_loop(self, reports):
        for report in list(reports):
            if tasks.is_told_of(self.state, report):
                self.feed(PullSeen(self.clock.now, report))
