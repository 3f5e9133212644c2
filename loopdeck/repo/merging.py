"""Merges a single agent's work: the commit is made and gated in a clean checkout, and that very commit lands."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergePlan
from loopdeck.repo import landing
from loopdeck.repo.candidates import with_markers
from loopdeck.repo.checkouts import Checkout, Checkouts
from loopdeck.repo.compose import Composer
from loopdeck.repo.diffs import in_worktree
from loopdeck.repo.git import Git
from loopdeck.repo.target import Target

TRIES = 3


class Faulty(Refusal):
    """The work cannot land as it is, and its agent can mend that."""

    def __init__(self, reason: str, evidence: str = "") -> None:
        super().__init__(reason)
        self.evidence = evidence


def commit_pending(composer: Composer, tree: str, message: str, merging: str = "") -> str:
    """Commit a worktree's files, with the repository's hooks, in a checkout of its head.

    `merging` is the other parent, where the worktree holds a merge that is resolved and not committed.
    """
    git = composer.git
    if merging or git.tree("HEAD") != tree:
        git.write("read-tree", "--reset", "-u", "--no-recurse-submodules", tree).checked()
        if merging:
            (git.own_dir / "MERGE_HEAD").write_text(f"{merging}\n")
        if said := composer.commit(f"{message}\n"):
            raise Faulty("Its commit is refused.", said)
    return git.resolve("HEAD")


def catch_up(worktree: Git, head: str, work: str) -> None:
    """Put the new commit on the worktree's branch, or its next merge would conflict with this one. No file changes."""
    if work != head and worktree.cwd.is_dir() and worktree.write("update-ref", "HEAD", work, head).code == 0:
        worktree.write("reset", "--quiet")


@dataclass(frozen=True, slots=True)
class Merge:
    plan: MergePlan
    worktree: Path
    checkouts: Checkouts
    log: Path
    timeout_s: float
    say: Callable[[str], None]

    def run(self) -> str:
        """The commit that landed. After a `Refusal`, neither the target nor the agent's worktree has changed."""
        git, plan, target = self.checkouts.git, self.plan, Target(self.plan.target)
        head = self._head(target)
        self.say("Making the commit in a clean checkout")
        with self.checkouts.lease(head, self.log) as checkout:
            composer = Composer(checkout, self.log, self.timeout_s)
            work = commit_pending(composer, plan.tree, plan.message.strip() or f"Work of {plan.agent}")
            for _ in range(TRIES):
                tip = git.resolve(target.ref)
                commit = self._join(composer, tip, work)
                # Asked first as well, since that may save a run of the gate.
                result = landing.obstacle(git, target, tip, commit)
                if result is None:
                    self._gate(checkout, commit)
                    result = landing.land(git, target, tip, commit)
                match result:
                    case landing.Landed():
                        catch_up(git.at(self.worktree), head, work)
                        return commit
                    case landing.Collided(paths):
                        edits = f"Your uncommitted edits are in the way: {', '.join(paths[:20])}."
                        raise Refusal(f"{edits} Commit or stash them, and merge again.")
                    case landing.Blocked(reason):
                        raise Refusal(reason)
        raise Refusal(f"{plan.target} moved during each of {TRIES} runs of the gate. Merge again when it is quiet.")

    def _head(self, target: Target) -> str:
        git, inside = self.checkouts.git, self.checkouts.git.at(self.worktree)
        head = inside.resolve("HEAD")
        base, tree = in_worktree(git, self.worktree, "", target.ref)
        if tree != self.plan.tree or head != inside.resolve("HEAD"):
            raise Refusal(f"The files of {self.plan.agent} have changed since you looked. Look at its diff again.")
        if any((inside.own_dir / name).exists() for name in ("MERGE_HEAD", "rebase-merge", "rebase-apply")):
            raise Faulty("A merge or rebase in its worktree is not finished and committed.")
        if marked := with_markers(git, base, tree):
            raise Faulty(f"Conflict markers are left in {', '.join(marked)}.")
        return head

    def _join(self, composer: Composer, tip: str, work: str) -> str:
        plan, git = self.plan, composer.git
        if not tip:
            raise Refusal(f"The branch {plan.target} no longer exists.")
        if git.contains(work, tip):
            return work
        composer.checkout.switch(tip, self.log)
        if conflicts := composer.merge(work, f"Merge the work of {plan.agent}"):
            how = f"Commit the work, merge {plan.target} into its branch, resolve the conflicts and commit the merge."
            raise Faulty(f"It conflicts with {plan.target} in {', '.join(conflicts[:20])}.", how)
        return git.resolve("HEAD")

    def _gate(self, checkout: Checkout, commit: str) -> None:
        checkout.switch(commit, self.log)
        self.say(f"Running the gate on {commit[:10]}")
        checked = checkout.check(self.plan.gate, log=self.log, timeout_s=self.timeout_s)
        evidence = f"$ {self.plan.gate}\n{checked.tail}".strip()
        if checked.exit != 0:
            how = "runs out of time" if checked.timed_out else f"fails with exit status {checked.exit}"
            raise Faulty(f"The gate {how} in a clean checkout, on top of {self.plan.target}.", evidence)
        if checked.changed:
            raise Faulty(f"The gate changes tracked files: {', '.join(checked.changed[:20])}.", evidence)
        if self.checkouts.stop.is_set():
            raise Refusal("It was stopped before it landed.")
