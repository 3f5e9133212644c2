"""A lane's worktree, and the immutable candidates that are taken from it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo import letter_case, worktrees
from loopdeck.repo.admission import secrets, unseen
from loopdeck.repo.admission.sorting import TaskWords, Withheld, admitted_tree
from loopdeck.repo.conflicts import settle
from loopdeck.repo.git import FALLBACK_IDENTITY, NO_HOOKS, Git, literal
from loopdeck.repo.snapshot import commit_tree, private_index, reset_paths
from loopdeck.repo.spares import Spares
from loopdeck.repo.target import no_push_settings
from loopdeck.repo.unedited import set_aside


@frozen
class CandidateCommit:
    commit: str
    """Its only parent is the base, whatever commits the lane made itself."""
    tree: str
    base: str
    files: tuple[str, ...]
    patch: bytes
    withheld: Withheld


def take(
    git: Git,
    worktree: Path,
    base: str,
    ref: str,
    leave_out: Sequence[str] = (),
    set_up: str = "",
    asked: TaskWords | None = None,
) -> CandidateCommit:
    """What admission takes from the worktree, without `leave_out`. A ref that exists is never moved.

    `set_up` is a commit of what `setup` changed in the worktree. Where the lane left that alone, it is not its work.
    """
    tree, withheld = admitted_tree(
        git, worktree, base, asked or TaskWords(), leave_out, lambda tree: without_setup(git, tree, set_up)
    )
    if commit := git.resolve(ref):
        base, tree = git.resolve(f"{commit}^"), git.tree(commit)
    else:
        commit = commit_tree(git, tree, [base], f"Candidate from {worktree.name}")
        git.set_ref(ref, commit)
    return CandidateCommit(commit, tree, base, tuple(git.touched(base, commit)), patch(git, base, commit), withheld)


def without_setup(git: Git, tree: str, set_up: str) -> str:
    """The tree with each file that is still as `setup` left it put back to what it was before."""
    installed = set(git.touched(f"{set_up}^", set_up)) if set_up else set()
    if not (left := installed and installed - set(git.touched(set_up, tree))):
        return tree
    with private_index(git) as private:
        private.out("read-tree", tree)
        reset_paths(private, f"{set_up}^", sorted(left))
        return private.out("write-tree")


def only(git: Git, candidate: CandidateCommit, paths: Sequence[str]) -> str:
    """A commit of the base with just these files of the candidate. The same files give the same commit."""
    git = git.using(GIT_AUTHOR_DATE="@1 +0000", GIT_COMMITTER_DATE="@1 +0000")
    with private_index(git) as private:
        private.out("read-tree", candidate.base)
        reset_paths(private, candidate.commit, paths)
        return commit_tree(git, private.out("write-tree"), [candidate.base], "Part of a candidate")


def patch(git: Git, before: str, after: str, paths: Sequence[str] = ()) -> bytes:
    """For people and reviewers to read: likely secrets are hidden."""
    whole = ("diff-tree", "--patch", "--binary", "--full-index", before, after)
    return secrets.hidden_in_patch(git.run(*whole, "--", *map(literal, paths)).checked().stdout)


def open_worktree(git: Git, path: Path, base: str, *, hooks: bool = True, spares: Spares | None = None) -> None:
    """Make a lane's worktree, unless it is there. HEAD is detached, so a loop leaves no branches behind."""
    if (path / ".git").is_file() and worktrees.has_record(git, path):
        if (git.at(path).own_dir / "index").exists():
            worktrees.furnish(git, path)
            return
        # Git writes the index last, so this checkout was cut short and no lane has seen it.
        shutil.rmtree(path)
    elif path.exists() and any(path.iterdir()):
        raise Refusal(f"{path} is in the way and is not a worktree of this repository. Move it elsewhere.")
    # `base` may be a candidate, which a post-checkout hook must not publish.
    no_push = git.using(GIT_CONFIG_PARAMETERS=no_push_settings(git))
    worktrees.add(no_push, worktrees.Worktree(path, "", base), hooks=hooks, spares=spares)
    worktrees.furnish(git, path)


def close_worktree(git: Git, path: Path, known: Sequence[str], set_up: str = "", spares: Spares | None = None) -> str:
    """Remove a lane's worktree. If it differs from each of the `known` commits, it is kept under the returned ref."""
    work, kept = "", ""
    if (path / ".git").is_file():
        work = worktrees.capture(git, path, unread=unseen.litter_folders(git.at(path)))
        tree = git.tree(work)
        if not {tree, without_setup(git, tree, set_up)} & {git.tree(commit) for commit in known}:
            kept = worktrees.save(git, path, work)
    elif path.exists():
        raise Refusal(f"{path} is no longer a worktree of this repository, so it is left alone.")
    worktrees.discard(git, path, work, None if kept else spares)
    return kept


def rebase(git: Git, worktree: Path, old: str, new: str, ref: str, set_up: str = "") -> tuple[str, ...]:
    """Put a lane's work on a new base as uncommitted edits, and return the files that now hold conflict markers.

    The work is first stored under `ref`, and a second call starts from there: the worktree may be half moved.
    """
    inside = git.at(worktree)
    now = worktrees.capture(git, worktree, unread=unseen.litter_folders(inside))
    if work := git.resolve(ref):
        worktrees.save(git, worktree, now)
    else:
        own = without_setup(git, git.tree(now), set_up)
        work = commit_tree(git, own, [old], f"Work in {worktree.name} before it moved to a new base")
        git.set_ref(ref, work)
    # The lane is at rest, so a lock is left from a git command of its own that was killed.
    (inside.own_dir / "index.lock").unlink(missing_ok=True)
    # With every file in the index, the checkout removes the lane's new files too, and leaves ignored ones.
    inside.write("read-tree", "--reset", now).checked()
    inside.write(*NO_HOOKS, "checkout", "--quiet", "--force", "--detach", new, "--").checked()
    conflicts = pick(inside, work)
    inside.write("reset", "--quiet").checked()
    if letter_case.is_ignored_in(worktree):
        letter_case.respell(inside, inside.names("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", old, work))
    return conflicts


def pick(git: Git, commit: str) -> tuple[str, ...]:
    """Merge a commit's change into a checkout, three-way and uncommitted, and return the files that conflict."""
    with set_aside(git, f"{commit}^", commit):
        # Git wants an identity, though it commits nothing.
        picking = ("-c", "rerere.enabled=false", "cherry-pick", "--no-commit", commit)
        result = git.using(**FALLBACK_IDENTITY).write(*NO_HOOKS, *picking)
    if result.code and unmerged(git):
        return settle(git)
    result.checked()
    return ()


def with_markers(git: Git, base: str, commit: str) -> list[str]:
    """The files in which a commit adds or removes conflict markers, and that have some."""
    marker = "^(<{7}|>{7}) "
    changed = git.names("diff-tree", "-r", "-z", "--name-only", f"-G{marker}", base, commit, "--")
    return [path for path in changed if git.ok("grep", "--quiet", "-E", marker, commit, "--", literal(path))]


def unmerged(git: Git) -> tuple[str, ...]:
    entries = git.run("ls-files", "-z", "--unmerged").checked().stdout.split(b"\0")
    return tuple(dict.fromkeys(os.fsdecode(entry.partition(b"\t")[2]) for entry in entries if entry))


def drop_refs(git: Git, prefix: str, *more: str, keep: Sequence[str] = ()) -> None:
    """Delete the refs under the prefixes, but for those that point at a commit in `keep`."""
    lines = git.out("for-each-ref", "--format=%(objectname) %(refname)", prefix, *more).splitlines()
    git.delete_refs([ref for commit, ref in (line.split(" ", 1) for line in lines) if commit not in keep])
