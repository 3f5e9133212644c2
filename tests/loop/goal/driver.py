"""Plays the runner and the owner to a goal's rules. Every state goes through the store's format."""

from loopdeck.landing.state import LandingQueue
from loopdeck.landing.values import Candidate, Composition, RedCommand
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal import criteria
from loopdeck.loop.goal.cards import cards
from loopdeck.loop.goal.rules import new_goal, step
from loopdeck.loop.goal.state import GateRead, GoalLocation
from loopdeck.loop.goal.view import view, work_status
from loopdeck.loop.policy import Policy, Route
from loopdeck.model.goal import GoalCounts
from loopdeck.model.loop import LaneRole
from loopdeck.model.merge import KnownGate
from loopdeck.model.reading import Role
from loopdeck.runner.goal.engine import GOAL

IN_GIT = GoalLocation("/shop", "main", "base", "loop/x-1", "/shop/x")
CAPS = GoalCounts(turns=30, checks=6, worked_s=7200, tokens=1000)


class Driver:
    """A tree is named by the commands that pass on it, such as `a b`."""

    def __init__(self, *checks, yes=True, caps=CAPS, place=IN_GIT, base="base", hold=()):
        policy = Policy("goal1", (), {LaneRole.WORKER: (Route("p"),)}, lanes=1, tripwire_s=1e6)
        self.now, self.turn, self.hold = 1000.0, 0, hold
        self.base = self.tree = self.tip = base
        self.merged_tree, self.rejected, self.moves = None, (), []
        self.effects, self.held, self.queue, self.gate = [], [], LandingQueue(), KnownGate()
        self.goal = new_goal(self.now, "Do it", place, caps, policy, criteria.given(checks), confirmed=yes)
        self.feed(ev.Tick(self.now))

    def feed(self, event):
        goal, self.queue, effects = step(self.goal, self.queue, event)
        self.goal = GOAL.load(GOAL.dump(goal))
        assert self.goal == goal
        self.effects += effects
        for effect in effects:
            if isinstance(effect, self.hold):
                self.held.append(effect)
            else:
                self.feed(self.result(effect))

    def release(self):
        held, self.held, self.hold = self.held, [], ()
        for effect in held:
            self.feed(self.result(effect))

    def result(self, effect):
        at = self.now, effect.id
        match effect:
            case fx.TakeCandidate():
                self.feed(GateRead(self.now, self.gate))
                paths = ("f",) * (self.tree != self.base)
                return ev.CandidateTaken(*at, Candidate(self.tree, self.tree, "base", paths))
            case fx.RunCheck(commands=(command,)):
                tree = self.base if effect.commit in ("", "base") else effect.commit
                return ev.Checked(*at, () if command in tree.split() else (RedCommand(command, f"{command} is red"),))
            case fx.Compose():
                tree = self.merged_tree or self.tree
                commits = {} if self.rejected else {"goal1": tree}
                return ev.Composed(*at, Composition(self.tip, tree, tree, commits), self.rejected)
            case fx.MoveTarget() if self.moves:
                return self.moves.pop(0)(*at)
        return ev.Done(*at)

    @property
    def lane(self):
        (name,) = self.goal.loop.lanes
        return name

    def says(self, kind, *fields):
        self.feed(kind(self.now, self.lane, *fields))

    def ends_turn(self, tree=None, reply="", question=""):
        self.tree, self.turn = tree or self.tree, self.turn + 1
        self.says(ev.TurnEnded, self.turn, reply, question)

    def wait(self, seconds):
        end = self.now + seconds
        while self.goal.loop.wake_at is not None and self.goal.loop.wake_at <= end:
            self.now = self.goal.loop.wake_at
            self.feed(ev.Tick(self.now))
        self.now = end

    def of(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]

    @property
    def ran(self):
        return [(check.commands[0], check.commit) for check in self.of(fx.RunCheck)]

    @property
    def told(self):
        return self.of(fx.Tell)[-1].text

    @property
    def card(self):
        (card,) = cards(self.goal).values() or [None]
        return card

    def answer(self, option, text=""):
        (key,) = cards(self.goal)
        wanted = Role(option) if option in tuple(Role) else None
        index = next(n for n, each in enumerate(self.card.options) if each.role is wanted or each.label == option)
        self.feed(ev.Answered(self.now, key, index, text))

    @property
    def view(self):
        return view(self.goal)

    @property
    def states(self):
        return [each.state for each in self.view.criteria]

    @property
    def position(self):
        return work_status(self.goal, self.lane)
