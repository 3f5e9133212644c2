"""Commits what is pending in a worktree without touching it, for a branch that is to be merged."""

from __future__ import annotations

from loopdeck.model.errors import Refusal
from loopdeck.repo.compose import Composer
from loopdeck.repo.git import Git


class CommitRefused(Refusal):
    """With what git or a hook said."""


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
            raise CommitRefused(said)
    return git.resolve("HEAD")


def catch_up(worktree: Git, head: str, work: str) -> None:
    """Put the new commit on the worktree's branch, or its next merge would conflict with this one. No file changes."""
    if work == head or not worktree.cwd.is_dir():
        return
    # After a crash between these two commands, the branch has moved already and the index has not.
    if worktree.resolve("HEAD") == work or worktree.write("update-ref", "HEAD", work, head).code == 0:
        worktree.write("reset", "--quiet")
