"""Plays the runner's part by hand, so that an example reads as what happens."""

from dataclasses import replace

from loopdeck.landing.state import LandingQueue
from loopdeck.landing.values import Candidate, CheckPurpose, Composition, RedCommand
from loopdeck.loop import effects as do
from loopdeck.loop import events as ev
from loopdeck.loop.cards import cards
from loopdeck.loop.policy import Policy, Route
from loopdeck.loop.rules import step
from loopdeck.loop.state import Loop
from loopdeck.loop.values import Ticket
from loopdeck.loop.view import closeout, view
from loopdeck.model.loop import LaneRole
from loopdeck.model.runfiles import ReviewFinding, Verdict
from loopdeck.model.states import State
from loopdeck.runner.event_kinds import dump_event, load_event
from loopdeck.runner.loop_rows import LOOP

NORTH, SOUTH = Route("north"), Route("south")
GATE = "make test"
PASS = Verdict(True, met=(1, 2))
FAIL = Verdict(False, (ReviewFinding("major", "leaks the token", "auth.py:3"),), met=(1,), unmet=(2,))

# These have nothing to report but that they were carried out.
ROUTINE = (
    *(do.StartLane, do.StartReviewer, do.Tell, do.Deny, do.StopLane, do.RemoveWorkspace, do.Rebase),
    *(do.StartTrial, do.AnswerStartUp, do.MarkTask, do.AddTask, do.WriteCloseout),
)


def task(name, **fields):
    return Ticket(name, f"Task {name}", **{"check": f"check {name}", **fields})


def prose(name, **fields):
    return task(name, check="", criteria=("It parses", "It is documented"), **fields)


def red(command=GATE, *tests, **fields):
    return RedCommand(command, f"{command} went wrong", tests, **fields)


class Run:
    def __init__(self, *tickets, workers=(NORTH,), reviewers=(), escalation=(), scouts=(), first=(), **policy):
        roles = (LaneRole.WORKER, LaneRole.REVIEWER, LaneRole.ESCALATION, LaneRole.SCOUT)
        routes = dict(zip(roles, (workers, reviewers, escalation, scouts), strict=True))
        self.state = Loop(Policy("loop1", policy.pop("gate", (GATE,)), routes, **policy))
        self.now, self.turns, self.main = 1000.0, 0, "main"
        self.effects, self.queue = [], LandingQueue(self.state.policy.gates_at_once)
        self.by_hand = ()
        """Routine effects that the test wants to answer itself."""
        for kind, *fields in first:
            self.feed(kind, *fields)
        if tickets:
            self.board(*tickets)

    def feed(self, kind, *fields, **named):
        event = load_event(*dump_event(kind(self.now, *fields, **named)))
        state, self.queue, effects = step(self.state, self.queue, event)
        self.state = LOOP.load(LOOP.dump(state))
        self.effects += effects
        for effect in effects:
            if isinstance(effect, ROUTINE) and not isinstance(effect, self.by_hand):
                self.feed(ev.Done, effect.id)
        return effects

    def board(self, *tickets, done=()):
        self.feed(ev.BoardRead, tickets, done)

    def wait(self, seconds):
        end = self.now + seconds
        while self.state.wake_at is not None and self.state.wake_at <= end:
            self.now = self.state.wake_at
            self.feed(ev.Tick)
        self.now = end

    def pending(self, kind):
        return [job.effect for job in self.state.jobs.values() if type(job.effect) is kind and job.started_at]

    def reply(self, kind, answer=ev.Done, *fields, **named):
        (effect,) = self.pending(kind)
        self.feed(answer, effect.id, *fields, **named)
        return effect

    def break_down(self, kind, reason):
        for _ in range(3):
            self.reply(kind, ev.Failed, reason)
            self.wait(5)

    # Lanes

    def seen(self, lane, state, **details):
        self.feed(ev.LaneSeen, lane, state, **details)

    def end_turn(self, lane, **fields):
        self.turns += 1
        self.seen(lane, State.IDLE)
        self.feed(ev.TurnEnded, lane, self.turns, **fields)

    def claim(self, lane, tree=None, *, paths=None, guarded=(), tests_commit="", **fields):
        """End the lane's turn with this tree in its worktree."""
        self.end_turn(lane, **fields)
        self.take(tree or f"{lane}-{self.turns}", (f"{lane}.py",) if paths is None else paths, guarded, tests_commit)

    def take(self, tree, paths=("a.py",), guarded=(), tests_commit="", base="base", same_as=""):
        candidate = Candidate(f"c-{tree}", tree, base, paths, guarded, tests_commit, same_as)
        return self.reply(do.TakeCandidate, ev.CandidateTaken, candidate)

    def ask(self, lane, recommendation="5 MB", **fields):
        self.claim(lane, question="How large?", recommendation=recommendation, **fields)

    def prove(self, lane, *tree, **fields):
        self.claim(lane, *tree, **fields)
        self.measure()

    def measure(self, *reds, green_at_base=False, batch=False, at_base=()):
        """Answer the checks of candidates, or of the batch, until none runs. Only the given commands fail."""
        while checks := [check for check in self.pending(do.RunCheck) if batch or not check.batch]:
            check = checks[0]
            if check.purpose is CheckPurpose.CHECK_AT_BASE:
                found = () if green_at_base else (red(check.commands[0]),)
            elif check.purpose is CheckPurpose.GATE_AT_BASE:
                found = at_base
            else:
                found = tuple(red for red in reds if red.command in check.commands)
            self.feed(ev.Checked, check.id, found)

    def fail(self, lane, *reds):
        self.claim(lane)
        self.measure(*reds)

    # Landing

    def compose(self, *rejected):
        (effect,) = self.pending(do.Compose)
        left_out = {rejection.task for rejection in rejected}
        commits = {name: f"{name}@{effect.batch}" for name in effect.candidates if name not in left_out}
        composition = Composition(effect.onto or self.main, f"batch{effect.batch}", f"tree{effect.batch}", commits)
        self.feed(ev.Composed, effect.id, composition, rejected)
        return effect

    def gate_batch(self, *reds):
        effect = self.compose()
        self.measure(*reds, batch=True)
        return tuple(effect.candidates)

    def land(self):
        tasks = self.gate_batch()
        self.main = self.reply(do.MoveTarget).commit
        return tasks

    def queue_up(self, *lanes):
        """Prove these lanes so that they land in one batch."""
        self.feed(ev.Pause)
        for lane in lanes:
            self.prove(lane)
        self.feed(ev.Resume)

    # The owner

    @property
    def cards(self):
        return list(cards(self.state).values())

    def answer(self, label, text=""):
        ((key, card),) = cards(self.state).items()
        option = next(number for number, option in enumerate(card.options) if option.label.startswith(label))
        self.feed(ev.Answered, key, option, text)

    def amend(self, **changes):
        self.feed(ev.Amend, "changed", replace(self.state.policy, **changes))

    # What can be seen

    @property
    def view(self):
        return view(self.state)

    @property
    def closeout(self):
        assert self.view.state == "closed"
        return closeout(self.state, "pantry", 1, "0" * 64)

    def all(self, kind):
        return [effect for effect in self.effects if type(effect) is kind]

    def told(self, lane):
        return [effect.text for effect in self.all(do.Tell) if effect.lane == lane]

    def lanes(self):
        return [f"{lane.name} {lane.task} {lane.activity}" for lane in self.view.lanes]

    def phase(self, name):
        return self.state.works[name].phase

    def park(self, name):
        return self.state.works[name].park

    def marks(self, name):
        return [effect.stage for effect in self.all(do.MarkTask) if effect.task == name]

    def decisions(self, kind):
        return [decision.text for decision in self.state.decisions if decision.kind == kind]
