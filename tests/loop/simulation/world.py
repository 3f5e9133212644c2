"""One seeded run of the rules against the model."""

from dataclasses import fields, replace
from functools import partial

from loopdeck.landing.queue import next_up
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR, Policy, Route
from loopdeck.loop.rules import step
from loopdeck.loop.shared_gate import GREEN_IN_A_ROW
from loopdeck.loop.state import Loop
from loopdeck.loop.view import view
from loopdeck.model.charter import Land
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import LaneRole
from loopdeck.model.states import State
from loopdeck.runner.loop_rows import LOOP
from tests.loop.simulation import runner
from tests.loop.simulation.agents import MISHAPS, REFUSALS, Agent, Provider, verdict_on
from tests.loop.simulation.board_changes import change_the_board
from tests.loop.simulation.careless import Strays, delete_a_worktree
from tests.loop.simulation.clock import START, Clock
from tests.loop.simulation.gating import GateRuns, Stacks
from tests.loop.simulation.invariants import Invariants
from tests.loop.simulation.other_roads import GoalRoad, MergeRoad
from tests.loop.simulation.owner import Owner
from tests.loop.simulation.repository import GATE, LANE_GATE, OLD_FAILURE, Repository, Task
from tests.loop.simulation.start_ups import StartUps

MAX_STEPS = 20_000
MAX_TIME_S = 60 * 24 * HOUR


class World:
    flag = ""
    """Chooses this kind of run on the command line."""

    def __init__(self, seed, trace=False):
        self.clock = clock = Clock(seed)
        self.trace, self.strays = trace, Strays(self, seed)
        self.lying, self.asking, self.guarding = clock.rate(0.7), clock.rate(0.4), clock.rate(0.5)
        self.finding, self.failing, self.deafness = clock.rate(0.2), clock.rate(0.08), clock.rate(0.5) ** 2
        self.mishaps = [(name, clock.between(0, 0.5) ** 2 * 2) for name in MISHAPS if clock.chance(0.2)]
        self.repo = Repository(clock, flakiness=clock.rate(0.3), old_failure=clock.chance(0.2))
        quota = clock.random.choice((2, 5, 1000, 1000))
        self.providers = {name: Provider(name, quota, clock.chance(0.4)) for name in ("north", "south")}
        self.reads_limits = quota < 1000 and clock.chance(0.6)
        self.routes = (Route("north"), Route("south"))
        if clock.chance(0.15):
            # Two models of one provider, each with a limit of its own.
            self.routes, self.reads_limits = (Route("east", "north"), Route("east", "south")), False
            for provider in self.providers.values():
                provider.limit = "You've hit your Opus limit"
        self.policy = replace(self._policy(), reviewers_run_tests=seed % 2 == 1)
        self._fill_board(12 if clock.chance(0.01) else clock.random.choice((1, 2, 2, 3, 3, 4)))
        self.gate_s = (5, 55) if seed % 16 == 1 else (30, 400)
        if seed % 7 == 2:
            self._crowd_the_queue()
        self.refused = {task: clock.random.choice(REFUSALS) for task in self.repo.tasks if clock.chance(0.05)}
        self.setup_fails, self.start_ups = False, StartUps(self)
        # Most boards here are too short to earn shared gates, so some loops start with them.
        self.state = Loop(self.policy, green_in_a_row=GREEN_IN_A_ROW if seed % 4 == 1 else 0)
        self.agents: dict[str, Agent] = {}
        self.owner, self.invariants = Owner(self), Invariants(self)
        self.up, self.lifetime, self.steps, self.last_event = True, 0, 0, None
        self.broken, self.gate_runs, self.stacks = set(), GateRuns(self), Stacks(self)
        self.readable_at = START + (clock.between(0, 4 * HOUR) if clock.chance(0.03) else 0)
        self.crash_steps = {clock.random.randrange(120) for _ in range(clock.random.choice((0, 0, 1, 4)))}

    def _policy(self):
        clock = self.clock
        both = self.routes
        routes = {LaneRole.WORKER: both[: 1 + clock.chance(0.7)], LaneRole.SENIOR: both[1:]}
        optional = ((LaneRole.REVIEWER, 0.75), (LaneRole.ESCALATION, 0.5), (LaneRole.SCOUT, 0.3))
        routes |= {role: both[clock.chance(0.4) :] for role, share in optional if clock.chance(share)}
        return Policy(
            "loop1",
            (GATE,),
            routes,
            lanes=clock.random.randint(1, 3),
            land=clock.random.choice((Land.LOCAL, Land.PUSH, Land.ASK)),
            lane_gate=(LANE_GATE,) * clock.chance(0.3),
            gates_at_once=1 + clock.chance(0.3),
            red_at_base=(OLD_FAILURE,) * self.repo.old_failure,
            review_commands=("review",) * clock.chance(0.25),
            watch_ci=clock.chance(0.3),
            max_findings=1,
            budget=START + clock.between(600, 10 * HOUR) if clock.chance(0.1) else None,
            spending_cap_usd=10.0,
        )

    def _fill_board(self, size):
        clock, tasks = self.clock, self.repo.tasks
        for number in range(1, 1 + size):
            name, earlier = f"T-{number}", clock.random.choice([*tasks] or [""])
            tasks[name] = Task(
                name,
                f"task {number}",
                file="shared.py" if clock.chance(0.4) else f"{name}.py",
                check=clock.random.choice((f"check {name}",) * 4 + ("", "", f"true {name}")),
                needs=(earlier,) if earlier and clock.chance(0.25) else (),
                clashes_with=earlier if clock.chance(0.3) else "",
                role=LaneRole.SENIOR if clock.chance(0.15) else LaneRole.WORKER,
            )

    def _crowd_the_queue(self):
        """Work comes faster than the gate takes it and there are slots to spare, so that batches stack."""
        clock = self.clock
        lane_gate = (LANE_GATE,) * clock.chance(0.6)
        self.policy = replace(self.policy, lanes=4, gates_at_once=clock.random.choice((2, 4, 6)), lane_gate=lane_gate)
        self.policy = replace(self.policy, routes={LaneRole.REVIEWER: self.routes} | self.policy.routes)
        self.gate_s, self.lying, self.asking, self.mishaps = (300, 3000), self.lying / 3, 0.0, self.mishaps[:1]
        self.strays.rate = 0.0
        self.repo.tasks.clear()
        self._fill_board(clock.random.choice((4, 5, 6)))
        for provider in self.providers.values():
            provider.turns_per_window = 1000

    def upset_the_stack(self):
        """A stack lasts too short a time for the owner's day and the crashes to meet it often by chance."""
        if self.clock.chance(0.5) and self.lifetime < 8:
            meddle, edit = self.owner.meddle, partial(change_the_board, self)
            upset = self.clock.random.choice((meddle, meddle, meddle, edit, self.owner.commit, self.crash))
            self.clock.after(self.clock.between(0, 1) ** 2 * self.gate_s[1] / 2, upset)

    def _plan_the_owners_day(self):
        clock = self.clock
        for _ in range(clock.random.choice((0, 1, 3, 6))):
            clock.after(clock.between(0, 1) ** 2 * 3 * HOUR, self.owner.meddle)
        for _ in range(clock.random.choice((0, 0, 1, 4))):
            clock.after(clock.between(0, 1) ** 2 * 2 * HOUR, change_the_board, self)
        for _ in range(self.strays.dice.random.choice((0, 0, 0, 0, 1, 4))):
            clock.after(self.strays.dice.between(0, 1) ** 2 * HOUR, delete_a_worktree, self)
        if clock.chance(0.3):
            self.command(ev.Overnight(clock.now, True, clock.now + 8 * HOUR if clock.chance(0.5) else None))

    def provider_of(self, route):
        return self.providers[route.model or route.provider]

    def _plan_faults(self):
        """From the start or from some time on, and sometimes only for a while."""
        clock = self.clock
        faults = [(self, "setup_fails", True, False)]
        faults += [(each, "fault", kind, "") for each in self.providers.values() for kind in ("launch", "request")]
        for where, name, broken, sound in faults:
            if clock.chance(0.03):
                begins = clock.random.choice((0, clock.between(0, HOUR)))
                clock.after(begins, setattr, where, name, broken)
                if clock.chance(0.5):
                    clock.after(begins + clock.between(10, 2 * HOUR), setattr, where, name, sound)

    def _plan_other_roads(self):
        for kind in (GoalRoad, MergeRoad) if self.clock.chance(0.4) else ():
            self.roads_to_come += 1
            self.clock.after(self.clock.between(0, 1500) * (2 if kind is MergeRoad else 1), self._open_road, kind)

    def _open_road(self, kind):
        if not self.up:
            return self.clock.after(600, self._open_road, kind)
        road = kind(self)
        self.roads[road.name], self.roads_to_come = road, self.roads_to_come - 1
        road.feed(ev.Tick(self.clock.now))

    def submitters(self):
        """The state of each, as far as the landing queue is concerned."""
        return {self.policy.name: self.state, **{name: road.state.loop for name, road in self.roads.items()}}

    def wake(self, name):
        self.roads.get(name, self).feed(ev.Tick(self.clock.now))

    def stepped(self, queue, event, effects, name):
        if self.trace:
            told = (f"\n{'':12}→ {_brief(effect)}" for effect in effects)
            print(f"{event.at - START:9.1f} {name}: {_brief(event)}", *told)
        if queue != self.queue:
            self.clock.after(0, lambda: [self.wake(name) for name in next_up(self.queue)])
        self.queue, self.steps = queue, self.steps + 1
        self.invariants.sharing()
        self.gate_runs.stepped(name, event, effects)

    def run(self):
        clock = self.clock
        self.queue, self.roads, self.roads_to_come = LandingQueue(self.policy.gates_at_once), {}, 0
        self._plan_other_roads()
        self._plan_faults()
        self._plan_the_owners_day()
        self.read_board()
        if self.readable_at > clock.now:
            clock.after(self.readable_at - clock.now + 1, self.read_board)
        while not self._is_over():
            timers = [
                (each.wake_at, name)
                for name, each in self.submitters().items()
                if each.wake_at and self._is_running(name)
            ]
            (wake_at, sleeper), next_time = min(timers, default=(None, "")), clock.next_time()
            assert wake_at is not None or next_time is not None, "the run hangs"
            assert self.steps < MAX_STEPS and clock.now < START + MAX_TIME_S, "the run never closes"
            if wake_at is not None and (next_time is None or wake_at <= next_time):
                clock.now = max(clock.now, wake_at)
                self.wake(sleeper)
            else:
                clock.run_next()
        self.invariants.closed(self.state)
        return self

    def _is_running(self, name):
        return self.up and not (self.roads[name].state.closed if name in self.roads else self.state.controls.closed)

    def _is_over(self):
        roads_are_closed = not self.roads_to_come and all(road.state.closed for road in self.roads.values())
        return self.state.controls.closed and roads_are_closed

    def feed(self, event):
        if not self.up or self.state.controls.closed:
            return
        before, self.last_event = self.state, event
        self.invariants.before(event)
        state, queue, effects = step(before, self.queue, event)
        self.state = state
        self.stepped(queue, event, effects, self.policy.name)
        self.invariants.after(before, state)
        self.start_ups.check(before, state)
        self.stacks.check(before, state)
        if isinstance(event, ev.Result | ev.Answered | ev.Overnight | ev.Tick) or state.outages is not before.outages:
            self.owner.look_at_inbox()
        for effect in effects:
            self.clock.after(self.clock.between(*self._duration_s(effect)), self._perform, effect, self.lifetime)
        if self.steps in self.crash_steps:
            self.crash()

    def _duration_s(self, effect):
        if isinstance(effect, do.RunCheck):
            return self.gate_s if GATE in effect.commands else (1, 120)
        if isinstance(effect, do.Compose) and self.clock.chance(0.1):
            # With `setup` and hooks, so that the batch below can end meanwhile.
            return 30, 400
        return (30, 400) if isinstance(effect, runner.SLOW) else (0, 3)

    def command(self, event):
        if not self.up or self.state.controls.closed:
            return False
        try:
            self.feed(event)
        except Refusal:
            return False
        return True

    def _perform(self, effect, lifetime):
        clock = self.clock
        if lifetime != self.lifetime or (effect.id not in self.state.jobs and clock.chance(0.5)):
            return
        job = self.state.jobs.get(effect.id)
        if isinstance(effect, do.WatchTarget) and job and effect.commit == self.repo.main:
            clock.after(300, self._perform, effect, lifetime)
            return
        if isinstance(effect, runner.FALLIBLE) and job and not job.replayed and clock.chance(self.failing):
            self.broken.add(effect.id)
        if isinstance(effect, do.StartLane) and self.setup_fails and effect.lane not in self.agents:
            kind, *details = ev.Failed, "setup failed", True
        elif effect.id in self.broken and not (job and job.replayed) and clock.chance(0.8):
            kind, *details = ev.Failed, "it broke"
        else:
            kind, *details = self.carry_out(effect)
        if self.crash_steps and isinstance(effect, do.MoveTarget | do.Push | do.StageCommit) and clock.chance(0.2):
            self.crash()
        if lifetime == self.lifetime:
            self.feed(kind(clock.now, effect.id, *details))
            if clock.chance(0.02):
                clock.after(clock.between(20, 600), lambda: self.feed(kind(clock.now, effect.id, *details)))

    def carry_out(self, effect):
        return runner.carry_out(self, effect)

    def crash(self):
        """Whatever was under way is dropped, before or after it took effect. Sometimes the agents die too."""
        if self.up:
            self.up, self.lifetime = False, self.lifetime + 1
            self.clock.after(self.clock.random.choice((1, 1, 600, 6 * HOUR)), self._restart, self.clock.chance(0.2))

    def _restart(self, rebooted):
        if self.trace:
            print("restart", "after a reboot" * rebooted)
        for agent in self.agents.values() if rebooted else ():
            agent.show(State.EXITED)
        stored = LOOP.load(LOOP.dump(self.state))
        assert stored == self.state, "the state does not survive being stored"
        view(stored)
        self.state, self.up = stored, True
        self.feed(ev.Restarted(self.clock.now))
        for road in self.roads.values():
            road.restart()
        self.read_board()
        for agent in list(self.agents.values()):
            agent.announce()
            agent.announce_turn()

    def read_board(self):
        now = self.clock.now
        self.feed(self.repo.board(self.state) if now >= self.readable_at else ev.BoardUnreadable(now, "there is none"))

    def report_limits(self):
        if self.reads_limits:
            now = self.clock.now
            self.feed(ev.LimitsRead(now, tuple(p.window(now) for p in self.providers.values() if p.used)))

    def judge(self, candidate, by_command=False):
        change = self.repo.change_of(candidate)
        verdict = verdict_on(change)
        if verdict.passed and not by_command:
            self.invariants.reviewed.add(change)
        elif not by_command and change.task in self.repo.tasks:
            self.invariants.failed.add(change)
        return verdict if not by_command else type(verdict)(verdict.passed, verdict.findings)


class Night(World):
    """Sixty tasks on three lanes, with nobody there, and more work than the two providers' windows hold."""

    def __init__(self, seed):
        super().__init__(seed)
        self.mishaps, self.failing, self.deafness, self.readable_at = [], 0.0, 0.0, START
        self.refused, self.start_ups.menus, self.strays.rate = {}, {}, 0.0
        for provider in self.providers.values():
            provider.turns_per_window, provider.limit = 15, "limit"
        self.reads_limits = self.clock.chance(0.7)
        both = (Route("north"), Route("south"))
        routes = {LaneRole.WORKER: both, LaneRole.SENIOR: both[::-1], LaneRole.REVIEWER: both}
        self.policy = replace(self.policy, routes=routes, lanes=3, land=Land.LOCAL, budget=None)
        self._fill_board(60)
        self.state, self.invariants = Loop(self.policy), Invariants(self)

    def _plan_faults(self):
        pass

    def _plan_the_owners_day(self):
        self.command(ev.Overnight(self.clock.now))


def _brief(value):
    shown = (
        f"{field.name}={getattr(value, field.name)!s:.110}" for field in fields(value) if getattr(value, field.name)
    )
    return (
        f"{type(value).__name__} {' '.join(part for part in shown if not part.startswith(('at=1', 'type=')))}".replace(
            "\n", " "
        )
    )


def simulate(seed, trace=False, kind=World):
    try:
        return kind(seed, trace).run()
    except Exception as error:
        error.add_note(f"Seed {seed}. To see it: python -m tests.loop.simulation --seed {seed}{kind.flag}")
        raise
