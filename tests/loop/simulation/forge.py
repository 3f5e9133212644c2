"""A model of a forge, with its CI and its people. A commit is a set of changes, as in the model of git."""

from dataclasses import dataclass, field

from loopdeck.landing import forge_steps as steps
from loopdeck.loop import events as ev
from loopdeck.loop.policy import HOUR
from loopdeck.loop.pulls.standing import is_own_base
from loopdeck.model.pulls import CiCheck, CiState, MergeAnswer, PullFacts, PullReviews, ReviewerComment


def joined(*contents):
    """What a merge holds. A newer version of a task's work takes the place of an older one."""
    newest = {}
    for change in sorted(frozenset().union(*contents), key=lambda change: change.serial):
        newest[(change.task, change.round) if change.task.startswith("T-") else change.serial] = change
    return frozenset(newest.values())


@dataclass
class ForgePull:
    number: int
    branch: str
    base: str
    is_open: bool = True
    merged_as: str = ""
    merged_at: float = 0.0
    comments: list = field(default_factory=list)
    replies: set = field(default_factory=set)
    wants_changes: bool = False
    added: set = field(default_factory=set)
    """The changes that people have pushed to its branch."""


class ModelForge:
    def __init__(self, world):
        self.world, self.clock, self.repo = world, world.clock, world.repo
        self.branches, self.pulls, self.results = {}, {}, {}
        self.redness, self.raciness = self.clock.rate(0.4), self.clock.rate(0.3)
        self.has_queue, self.needs_approval = self.clock.chance(0.15), self.clock.chance(0.15)
        self.down_until, self.approved = 0.0, set()

    def contains(self, commit, other):
        return joined(self.repo.commits[commit], self.repo.commits[other]) == self.repo.commits[commit]

    def merge_of(self, commit, other):
        if self.contains(commit, other) or self.contains(other, commit):
            return commit if self.contains(commit, other) else other
        return self.repo.commit(joined(self.repo.commits[commit], self.repo.commits[other]))

    # What loopdeck asks

    def perform(self, step, pull):
        if self.clock.now < self.down_until:
            return ev.Failed, "502"
        answer = self._answer(step, pull, self.pulls.get(pull.branch))
        return (ev.Failed, "the reply was lost") if self.clock.chance(self.world.failing) else answer

    def _answer(self, step, pull, there):
        match step:
            case steps.PublishPull():
                return self._publish(step, pull, there)
            case steps.ReadPull():
                return steps.PullRead, self._read(step, there if pull.number else None)
            case steps.MergePull():
                return steps.PullMergeTried, *self._merge(step, pull, there)
            case steps.CommentOnPull():
                there.replies.add(step.key)
            case steps.RerunCi():
                self._run_ci(pull.head)
        return (ev.Done,)

    def _publish(self, step, pull, there):
        if there is None or there.is_open:
            if (tip := self.branches.get(pull.branch)) and not self.contains(step.head, tip):
                return steps.BranchMoved, tip
            self.world.invariants.publishing(pull, step.head, there)
            self._move(pull.branch, step.head)
            there = self.pulls.setdefault(pull.branch, ForgePull(len(self.pulls) + 1, pull.branch, step.base))
            there.base = step.base if is_own_base(pull, there.base) else there.base
        return steps.PullPublished, self._facts(there)

    def _facts(self, there):
        head = self.branches[there.branch]
        merge = {"merged_as": there.merged_as, "merged_at": there.merged_at}
        return PullFacts(there.number, f"/pulls/{there.number}", head, there.base, there.is_open, **merge)

    def _read(self, step, there):
        tip = self.repo.main
        if there is None:
            return steps.PullReading(tip)
        if not there.is_open:
            tree = self.repo.tree(there.merged_as) if there.merged_as and there.base == "main" else ""
            return steps.PullReading(tip, self._facts(there), merged_tree=tree)
        head = self.branches[there.branch]
        check = CiCheck("ci", self.results[head], job=1, log=f"the log of {head}.")
        approvers = ("wanda",) * (there.number in self.approved)
        reviews = PullReviews(tuple(there.comments), approvers, ("wanda",) * there.wants_changes)
        return steps.PullReading(
            tip, self._facts(there), head, not self.contains(step.head, tip), (check,), reviews=reviews
        )

    def _merge(self, step, pull, there):
        is_as_gated = self.branches[there.branch] == step.head and self.contains(step.head, self.repo.main)
        if not (there.is_open and there.base == "main" and is_as_gated):
            return MergeAnswer.MOVED, ""
        self.world.invariants.merging(pull, step.head, there)
        if self.needs_approval and there.number not in self.approved:
            return MergeAnswer.REFUSED, "it needs an approval"
        if self.has_queue:
            if self.clock.chance(0.8):
                self.clock.after(self.clock.between(10, 900), self.merge, there)
            return MergeAnswer.QUEUED, ""
        if self.clock.chance(self.raciness):
            # A merge call pins the head and never the base.
            self.world.owner.commit()
        self.merge(there)
        return MergeAnswer.MERGED, ""

    # CI and people

    def _move(self, branch, commit):
        self.branches[branch] = commit
        if commit not in self.results:
            self._run_ci(commit)

    def _run_ci(self, commit):
        self.results[commit] = CiState.PENDING
        odd = self.clock.random.choice((CiState.FAILED,) * 6 + (CiState.CANCELLED, CiState.PENDING))
        result = odd if self.clock.chance(self.redness) else CiState.PASSED
        self.clock.after(self.clock.between(5, 600), self.results.__setitem__, commit, result)

    def merge(self, there):
        if not there.is_open:
            return
        into = self.repo.main if there.base == "main" else self.branches[there.base]
        made = self.repo.commit(self.repo.commits[self.merge_of(into, self.branches[there.branch])])
        there.is_open, there.merged_as, there.merged_at = False, made, self.clock.now
        if there.base == "main":
            self.world.invariants.merged(there)
            self.repo.main = made
        else:
            self._move(there.base, made)

    def meddle(self):
        clock, opened = self.clock, [each for each in self.pulls.values() if each.is_open]
        act = clock.random.choice(("comment", "ask", "push", "push", "merge", "merge", "close", "approve", "outage"))
        if act == "outage":
            self.down_until = clock.now + clock.random.choice((30, HOUR, 3 * HOUR))
        elif opened:
            self._act(act, clock.random.choice(opened))

    def _act(self, act, there):
        if act in ("comment", "ask"):
            there.comments.append(ReviewerComment(f"at {self.clock.now}", "wanda", f"wish at {self.clock.now}."))
            there.wants_changes |= act == "ask"
        elif act == "approve":
            self.approved.add(there.number)
            there.wants_changes = False
        elif act == "push":
            there.added.add(change := self.repo.change("colleague"))
            self._move(there.branch, self.repo.commit(self.repo.commits[self.branches[there.branch]] | {change}))
        elif act == "merge":
            self.merge(there)
        else:
            there.is_open = False

    def clear_up(self):
        """With no loop left, people merge or close the oldest that is open."""
        if there := next((each for each in self.pulls.values() if each.is_open), None):
            self._act("merge" if there.base == "main" and self.clock.chance(0.8) else "close", there)
