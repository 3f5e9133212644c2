"""A model of git, the gate and the board. It knows the truth that the rules can only measure."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from loopdeck.landing.values import Candidate, Composition, RedCommand, Rejection
from loopdeck.loop import events as ev
from loopdeck.loop.values import Ticket
from loopdeck.model.loop import LaneRole

GATE = "make test"
LANE_GATE = "make quick"
GONE = "The worktree is gone."
OLD_FAILURE = "tests::old"
BROKEN = "tests::broken"
"""By a commit of the owner's."""


class Change(NamedTuple):
    """One version of a task's work."""

    task: str
    serial: int
    flaw: str = ""
    """`check`, `gate`, `other gate` or `review`: what finds it out. The owner's may `break` or `mend` the gate."""
    guarded: bool = False
    knows: frozenset = frozenset()
    """The tasks that were in its base."""
    round: int = 0
    strays: tuple = ()
    """What its worktree held besides, for admission to find."""


@dataclass
class Task:
    id: str
    title: str
    file: str
    check: str = ""
    needs: tuple = ()
    clashes_with: str = ""
    role: LaneRole = LaneRole.WORKER
    status: str = "todo"
    ticks: tuple = ()
    done_by_owner: bool = False
    round: int = 0
    """Work of an earlier round does not count: the task was reopened or reverted, or its id was used again."""
    origin: int = 0
    version: int = 0
    landed_version: int | None = None
    stashed: bool = False
    gone: bool = False
    away: bool = False
    """The owner is on a branch whose board lacks it."""

    @property
    def text(self):
        return f"version {self.version} of {self.id}."


@dataclass
class Worktree:
    task: str
    base: str
    change: Change | None = None
    round: int = 0
    taken: Change | None = None
    deleted: bool = False
    begun_too_late: bool = False
    """All its work was done after the order to stop its lane, which a crash held up. A removal keeps that in a ref."""


@dataclass
class Repository:
    clock: object
    flakiness: float
    old_failure: bool
    tasks: dict = field(default_factory=dict)
    commits: dict = field(default_factory=lambda: {"c0": frozenset()})
    main: str = "c0"
    remote: str = "c0"
    dirty: str = ""
    worktrees: dict = field(default_factory=dict)
    green: set = field(default_factory=set)
    """Each command, with each content on which it has been seen to pass."""
    reds: Counter = field(default_factory=Counter)
    """How often each command has failed on each content."""
    serial: int = 0

    def commit(self, content):
        name = f"c{len(self.commits)}"
        self.commits[name] = content
        return name

    def tree(self, commit):
        return "t" + ".".join(map(str, sorted(change.serial for change in self.commits[commit])))

    def change(self, task, **fields):
        self.serial += 1
        return Change(task, self.serial, **fields)

    def tasks_in(self, commit):
        return frozenset(change.task for change in self.current(self.commits[commit]))

    def current(self, content):
        return {each for each in content if each.task not in self.tasks or each.round == self.tasks[each.task].round}

    def is_done(self, task):
        """As the runner reads it, with git's word before the board's."""
        has_landed = task.landed_version == task.version and task.id in self.tasks_in(self.main)
        return (task.status == "done" and not task.gone) or has_landed

    def board(self, state):
        tickets = []
        for task in self.tasks.values():
            if not self.is_done(task) and not task.away:
                needs = tuple(other for other in task.needs if not self.is_done(self.tasks[other]))
                hold = task.status if task.status != "todo" else "needs others" if needs else ""
                more = {"started": task.status == "started", "parked": task.status == "parked", "gone": task.gone}
                more |= {"revision": task.text, "origin": str(task.origin)}
                tickets.append(
                    Ticket(task.id, task.title, task.check, ("a", "b"), task.role, False, hold, needs, **more)
                )
        done = tuple(task.id for task in self.tasks.values() if self.is_done(task))
        known = {work.id: work.ticket for work in state.works.values()} | (state.tickets or {})
        edited = {each.id: each.revision for each in tickets if known.get(each.id, each).revision != each.revision}
        return ev.BoardRead(self.clock.now, tuple(tickets), done, edited)

    def take(self, workspace, reviewed=None):
        worktree = self.worktrees[workspace]
        change, base = worktree.change, worktree.base
        if change is None:
            return Candidate(base, self.tree(base), base)
        commit = self.commit(self.commits[base] | {change})
        tests = base if change.serial % 3 == 0 else ""
        guarded = ("auth.py",) if change.guarded else ()
        same_as = reviewed.commit if reviewed and reviewed.base != base and self.change_of(reviewed) == change else ""
        return Candidate(commit, self.tree(commit), base, (self.tasks[change.task].file,), guarded, tests, same_as)

    def change_of(self, candidate):
        (change,) = self.commits[candidate.commit] - self.commits[candidate.base]
        return change

    def run(self, command, commit):
        content = self.commits[commit]
        if command in (GATE, LANE_GATE):
            failed = [f"tests::{change.flaw}" for change in content if "gate" in change.flaw]
            failed += ["tests::together"] * (command == GATE and self.has_clash(content))
            owners = sorted((change.serial, change.flaw) for change in content if change.flaw in ("break", "mend"))
            failed += [BROKEN] * any(flaw == "break" for _, flaw in owners[-1:])
            old = [OLD_FAILURE] * self.old_failure
        else:
            task = command.split()[1]
            works = command.startswith("true") or any(
                c.task == task and c.flaw != "check" for c in self.current(content)
            )
            failed, old = ([] if works else [task]), []
        if not failed and self.clock.chance(self.flakiness):
            failed = ["tests::flaky"]
        if failed:
            self.reds[command, content] += 1
        else:
            self.green.add((command, content))
        return (RedCommand(command, "output", (*old, *sorted(failed))),) if failed or old else ()

    def has_clash(self, content):
        """Two changes that are green alone and red together, unless one was written with the other in sight."""
        by_task = {change.task: change for change in self.current(content) if change.task in self.tasks}
        return any(
            (other := by_task.get(self.tasks[task].clashes_with))
            and other.task not in change.knows
            and task not in other.knows
            for task, change in by_task.items()
        )

    def compose(self, effect):
        base = head = effect.onto or self.main
        commits, rejected = {}, []
        if effect.merge_remote:
            head = self.commit(self.commits[base] | self.commits[self.remote])
        for task, candidate in effect.candidates.items():
            file = self.tasks[task].file
            newer = self.tasks_in(head) - self.tasks_in(candidate.base)
            if any(other in self.tasks and self.tasks[other].file == file for other in newer):
                rejected.append(Rejection(task, "conflict", file, (file,)))
            elif file == self.dirty and self.clock.chance(0.5):
                rejected.append(Rejection(task, "collision", file))
            elif self.clock.chance(self.flakiness / 4):
                rejected.append(Rejection(task, "hook", "lint"))
            else:
                head = commits[task] = self.commit(self.commits[head] | {self.change_of(candidate)})
        return Composition(base, head, self.tree(head), commits), tuple(rejected)
