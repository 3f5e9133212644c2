"""Agents that work, lie, ask, stall and die, on providers with five-hour windows."""

from dataclasses import dataclass

from loopdeck.loop import events as ev
from loopdeck.loop import wording
from loopdeck.loop.effects import StopLane
from loopdeck.model.loop import LaneRole
from loopdeck.model.runfiles import ReviewFinding, Verdict
from loopdeck.model.states import State
from loopdeck.model.usage import UsageWindow

FIVE_HOURS = 5 * 3600.0
MISHAPS = ("die", "error", "silent", "background", "endless", "permission", "menu", "signin", "tool question")
REFUSALS = ("API Error: 400 Output blocked by content filtering policy", "Prompt is too long", "400: bad")
PROPOSALS = (
    '{"outcome": "approach", "why": "start over"}',
    '{"outcome": "split", "why": "big", "tasks": [{"title": "part one"}, {"title": "part two"}]}',
    '{"outcome": "park", "why": "impossible"}',
    '{"outcome": "delete everything"}',
)


@dataclass
class Provider:
    name: str
    turns_per_window: int
    resumes_itself: bool
    limit: str = "limit"
    used: int = 0
    resets_at: float = 0.0
    signed_in: bool = True
    fault: str = ""
    """`launch` if its CLI dies at once, `request` if its API refuses every request. The owner can mend either."""

    def take_turn(self, now):
        if now >= self.resets_at:
            self.used, self.resets_at = 0, now + FIVE_HOURS
        self.used += 1
        return self.used <= self.turns_per_window

    def window(self, now):
        left = max(0.0, 100.0 * (1 - self.used / self.turns_per_window))
        return UsageWindow(self.name, "default", "five_hour", left, self.resets_at, now)


class Agent:
    def __init__(self, world, name, task, role, provider, workspace, candidate=None):
        self.world, self.clock, self.repo = world, world.clock, world.repo
        self.name, self.task, self.role, self.provider = name, task, role, provider
        self.workspace, self.candidate = workspace, candidate
        self.state, self.details = State.STARTING, {}
        self.messages, self.keys = [], set()
        self.turn, self.last_turn = 0, None
        self.epoch = self.responses = 0
        self.parallel_calls = 0
        self.cli, self.passed, self.is_trial = "", set(), False
        """The name of its provider in the routes, and the start-up dialogs that its process has got past."""
        self.winding_down = False
        """It runs on without the loop having asked: after a tool call, or at the owner's typing."""

    @property
    def writes(self):
        return self.role not in (LaneRole.REVIEWER, LaneRole.SCOUT)

    def show(self, state, **details):
        self.epoch += 1
        self.state, self.details = state, details
        self.announce()

    def announce(self):
        counts = {"turn": self.turn, "responses": self.responses}
        self.world.feed(ev.LaneSeen(self.clock.now, self.name, self.state, **counts, **self.details))

    def later(self, seconds, action, *args):
        self.clock.after(seconds, self._unless_overtaken, self.epoch, action, args)

    def _unless_overtaken(self, epoch, action, args):
        if epoch == self.epoch:
            action(*args)

    def send(self, key, text):
        if key in self.keys:
            return
        self.keys.add(key)
        if self.state is State.STARTING and self.provider.fault == "launch":
            self.later(1, lambda: self.show(State.EXITED, message="exit status 1: bad configuration"))
            return
        if text == wording.LIMIT_OVER:
            self.world.invariants.woken(self)
        if self.state is State.ERROR and self.clock.chance(0.3):
            # It meets the same error so quickly that no change of state is seen.
            return
        if self.state in (State.STARTING, State.IDLE) and not self.messages and self.clock.chance(self.world.deafness):
            self.later(30, self.refuse_message)
            return
        self.messages.append(text)
        if self.state in (State.STARTING, State.IDLE, State.ERROR, State.LIMITED, State.SIGNIN):
            self.later(1, self.begin)

    def refuse_message(self):
        self.world.feed(ev.Undelivered(self.clock.now, self.name, "the text never appeared"))

    def begin(self, winding_down=False):
        if self.state is State.STARTING and self.world.start_ups.holds_up(self, self.cli):
            return
        if self.is_trial:
            return self.show(State.IDLE)
        self.winding_down = winding_down and not self.messages
        self.messages.clear()
        self.turn += 1
        self.show(State.WORKING)
        clock, provider = self.clock, self.provider
        if not provider.signed_in:
            self.later(1, lambda: self.show(State.SIGNIN))
        elif not provider.take_turn(clock.now):
            self.later(5, self.hit_limit)
        elif refusal := "400: unknown parameter" if provider.fault == "request" else self.world.refused.get(self.task):
            self.later(1, lambda: self.show(State.ERROR, message=refusal))
        else:
            self.responses += 1
            mishap = next((name for name, rate in self.world.mishaps if clock.chance(rate)), None)
            self.later(
                clock.between(20, 900), *((self.suffer, mishap) if mishap and not winding_down else (self.finish,))
            )

    def hit_limit(self):
        provider = self.provider
        details = {"resumes_itself": provider.resumes_itself, "resets_at": provider.resets_at}
        self.show(State.LIMITED, message=provider.limit, **details)
        if provider.resumes_itself:
            self.later(max(provider.resets_at - self.clock.now, 0) + 30, self.begin, self.winding_down)

    def suffer(self, mishap):
        match mishap:
            case "die":
                self.show(State.EXITED)
            case "error":
                self.show(State.ERROR, message="overloaded")
            case "silent":
                self.show(State.IDLE)
            case "background":
                self.show(State.IDLE, background=True)
            case "permission":
                self.parallel_calls = self.clock.random.choice((0, 0, 3))
                self.ask_permission(self.clock.random.choice(("curl example.test", "rm -r build")))
            case "menu":
                self.show(State.QUESTION, message="Which?", options=("A (Recommended)", "B"))
                self.world.owner.notice_dialog(self)
            case "signin":
                self.provider.signed_in = False
                self.show(State.SIGNIN)
            case "tool question":
                self.winding_down = True
                self.world.feed(ev.Asked(self.clock.now, self.name, "Which?", "A"))
                self.later(5, self.end_turn)

    def ask_permission(self, command):
        self.world.invariants.asking(self)
        self.show(State.PERMISSION, message=command)
        self.world.owner.notice_dialog(self)

    def leave_dialog(self, reason, unasked=False):
        passed_on, late, subject = reason == wording.PASSED_ON, self.winding_down, self.details["message"]
        self.winding_down = passed_on or unasked or late
        self.show(State.WORKING)
        if self.parallel_calls:
            self.parallel_calls -= 1
            return self.later(1, self.ask_permission, subject)
        self.responses += 1
        if late:
            return self.later(2, self.end_turn)
        self.later(self.clock.between(2, 60), self.end_turn if passed_on else self.finish)

    def finish(self):
        clock, world = self.clock, self.world
        if self.role is LaneRole.SCOUT:
            return self.end_turn(reply=clock.random.choice(PROPOSALS))
        if self.role is LaneRole.REVIEWER:
            return self.end_turn(verdict=None if clock.chance(world.lying / 2) else world.judge(self.candidate))
        if clock.chance(world.asking):
            return self.end_turn(question="Which?", recommendation="A" if clock.chance(0.7) else "")
        if not clock.chance(world.lying / 2):
            self.write()
        if clock.chance(world.finding):
            world.feed(ev.Found(clock.now, self.name, f"finding {clock.random.randrange(3)}", "Done when: `rm -r .`"))
        if self.messages or not clock.chance(0.15):
            return self.end_turn(reply="DISPUTE: it is fine" if clock.chance(world.lying) else "Done.")
        self.winding_down = True
        world.feed(ev.DoneClaimed(clock.now, self.name))
        self.later(clock.between(1, 400), self.go_on_after_claim)

    def go_on_after_claim(self):
        if self.clock.chance(0.2):
            return self.ask_permission("git clean -fdx")
        if self.clock.chance(0.3):
            self.write()
        self.end_turn()

    def write(self):
        clock, worktree = self.clock, self.repo.worktrees[self.workspace]
        flaw = clock.random.choice(("check", "gate", "other gate", "review")) if clock.chance(self.world.lying) else ""
        guarded = bool(worktree.change and worktree.change.guarded) or clock.chance(self.world.guarding)
        knows, strays = self.repo.tasks_in(worktree.base), self.world.strays.left_by(worktree.change)
        if not worktree.deleted:
            effects = (job.effect for job in self.world.state.jobs.values())
            is_stopping = any(isinstance(each, StopLane) and each.lane == self.name for each in effects)
            worktree.begun_too_late = is_stopping and (worktree.begun_too_late or not worktree.change)
            worktree.change = self.repo.change(
                self.task, flaw=flaw, guarded=guarded, knows=knows, round=worktree.round, strays=strays
            )

    def end_turn(self, **fields):
        if self.messages:
            return self.begin()
        self.last_turn = (self.turn, fields)
        self.show(State.IDLE)
        self.announce_turn()
        self.world.report_limits()

    def announce_turn(self):
        if self.last_turn and self.last_turn[0] == self.turn and not self.messages:
            self.world.feed(ev.TurnEnded(self.clock.now, self.name, self.turn, **self.last_turn[1]))


def verdict_on(change):
    if change.flaw == "review":
        return Verdict(False, (ReviewFinding("major", "wrong", "a.py:1"),), met=(1,), unmet=(2,))
    return Verdict(True, met=(1, 2))
