"""The effects on a goal's worktree and branch. All of this blocks, and each step can be repeated after a crash."""

from __future__ import annotations

import hashlib
import itertools
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopdeck.landing.values import Candidate
from loopdeck.loop import effects as fx
from loopdeck.loop.goal.state import Goal
from loopdeck.loop.wording import line
from loopdeck.model.errors import Refusal
from loopdeck.repo import candidates
from loopdeck.repo.admission.sorting import TaskWords, keep_ignored
from loopdeck.repo.compose import Composer
from loopdeck.repo.conflicts import settle
from loopdeck.repo.git import NO_HOOKS, Git
from loopdeck.repo.merging import catch_up, commit_pending
from loopdeck.repo.weakened import weakenings
from loopdeck.repo.worktrees import REGISTRY
from loopdeck.runner import batches, workspaces
from loopdeck.runner.goal.goal_run import GoalRun

MAX_FILES = 200_000


def open_worktree(goal_run: GoalRun, goal: Goal, stop: threading.Event) -> str:
    """Make the worktree and its branch unless they are there, and return the base."""
    base = workspaces.open_workspace(goal_run, goal.name, "", stop, set_up=True)
    inside, ref = _inside(goal_run, goal), f"refs/heads/{goal.place.branch}"
    if not inside.ok("symbolic-ref", "--quiet", "HEAD"):
        if goal_run.git.resolve(ref) in ("", inside.resolve("HEAD")):
            goal_run.git.set_ref(ref, inside.resolve("HEAD"))
            inside.write("symbolic-ref", "HEAD", ref).checked()
        else:
            # The worktree was lost and has been made again, and the branch still has the commits.
            inside.write(*NO_HOOKS, "checkout", "--quiet", goal.place.branch, "--").checked()
    return base


def _inside(goal_run: GoalRun, goal: Goal) -> Git:
    path = Path(goal.place.worktree)
    if not (path / ".git").is_file():
        raise Refusal(f"The worktree {path} is gone.")
    return goal_run.git.at(path)


def take_candidate(goal_run: GoalRun, goal: Goal, effect: fx.TakeCandidate) -> Candidate:
    if effect.task == goal.study:
        return Candidate("", "", "")
    if not goal.in_worktree:
        return Candidate("", _fingerprint(goal_run.root), "", (".",))
    git = goal_run.git
    base, set_up = (git.resolve(goal_run.ref(goal.name, name)) for name in ("base", "setup"))
    ref = goal_run.ref(goal.name, f"candidate-{effect.id}")
    criteria = "\n".join(f"{each.text}\n{each.command}" for each in goal.criteria)
    asked = TaskWords(criteria, goal.text, goal.gate.junit if goal.gate else "", effect.owners_word)
    taken = candidates.take(git, _inside(goal_run, goal).cwd, base, ref, (), set_up, asked)
    weakened = tuple(weakenings(git, taken.base, taken.commit, (*goal.commands, *goal.loop.policy.gate)))
    return workspaces.candidate_of(taken, weakened)


def _fingerprint(root: Path) -> str:
    """It stands in for a tree: a turn that changes no file does not start a running check again."""
    stamps = "\n".join(itertools.islice(_stamps(root), MAX_FILES))
    return hashlib.sha256(os.fsencode(stamps)).hexdigest()


def _stamps(root: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(set(folders) - {".git", ".loopdeck", "__pycache__", "node_modules"})
        for name in sorted(files):
            with suppress(OSError):
                stat = Path(parent, name).lstat()
                yield f"{parent}/{name} {stat.st_size} {stat.st_mtime_ns} {stat.st_mode}"


def build(
    goal_run: GoalRun, goal: Goal, candidate: Candidate, base: str, stop: threading.Event
) -> batches.BuiltCommits:
    """Commit what is pending on the goal's branch, and merge that."""
    branch = goal.place.branch
    head, message = (
        _back_on_branch(_inside(goal_run, goal), f"refs/heads/{branch}"),
        f"Merge branch '{branch}'\n\n{goal.text}",
    )
    start = batches.clean_start(goal_run, head, candidate)
    work = batches.BranchWork(
        goal.name, start, lambda composer: _commit(goal_run, goal, composer, candidate, head), message
    )
    return batches.merge_commit(goal_run, base, work, goal_run.folder / goal.name / "merge.log", stop)


def _back_on_branch(inside: Git, branch: str) -> str:
    """The agent may have left the branch. Its files are what was checked, wherever it committed them."""
    tip = inside.resolve(branch)
    if not tip or inside.contains("HEAD", tip):
        inside.set_ref(branch, inside.resolve("HEAD"))
    inside.write("symbolic-ref", "HEAD", branch).checked()
    return inside.resolve("HEAD")


def _commit(goal_run: GoalRun, goal: Goal, composer: Composer, candidate: Candidate, head: str) -> str:
    """Make the branch hold the candidate, once: a formatting hook leaves a commit that differs from it."""
    inside, done = _inside(goal_run, goal), goal_run.ref(goal.name, f"committed-{candidate.tree}")
    start, merging = composer.git.resolve("HEAD"), inside.resolve("MERGE_HEAD")
    if inside.resolve(done) == head == start and (not merging or inside.contains(head, merging)):
        # A crash may have come after the branch moved, and before the index followed.
        inside.write("reset", "--quiet")
        return head
    subject = line(goal.text.partition("\n")[0], 72)
    message = subject if subject == goal.text else f"{subject}\n\n{goal.text}"
    work = commit_pending(composer, candidate.tree, message, merging)
    inside.set_ref(done, work)
    if inside.tree(work) != candidate.tree:
        # Left as they were, the files would stand in the way of merging the target in. Git spares any edited since.
        inside.write("read-tree", "--reset", candidate.tree)
        inside.write("update-index", "-q", "--refresh")
        inside.write("read-tree", "-m", "-u", candidate.tree, work)
    catch_up(inside, head, work)
    return work


def merge_target_in(goal_run: GoalRun, goal: Goal, effect: fx.Rebase) -> None:
    inside = _inside(goal_run, goal)
    if not inside.resolve("MERGE_HEAD") and not inside.contains("HEAD", effect.onto):
        merge = ("-c", "rerere.enabled=false", "merge", "--quiet", "--no-ff", "--no-commit", "--no-autostash")
        result = inside.identified().write(*NO_HOOKS, *merge, effect.onto)
        if candidates.unmerged(inside):
            settle(inside)
        else:
            result.checked()
    goal_run.git.set_ref(goal_run.ref(goal.name, "base"), effect.onto)


def remove(goal_run: GoalRun, goal: Goal, effect: fx.RemoveWorkspace) -> None:
    """Whatever the target lacks is kept: files under a ref, and commits on the branch."""
    git, branch = goal_run.git, goal.place.branch
    known = [effect.candidate.commit] if effect.candidate else []
    tip = git.resolve(f"refs/heads/{branch}")
    set_up = git.resolve(goal_run.ref(goal.name, "setup"))
    keep_ignored(git, Path(goal.place.worktree), effect.candidate.concerns if effect.candidate else ())
    candidates.close_worktree(git, Path(goal.place.worktree), [*known, *filter(None, [tip])], set_up)
    if tip and git.contains(goal_run.record.target.ref, tip):
        with REGISTRY:
            git.write("branch", "--delete", "--force", "--", branch).checked()
    candidates.drop_refs(git, goal_run.ref())
