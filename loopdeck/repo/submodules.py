"""Submodules in worktrees, which git leaves empty."""

from __future__ import annotations

from loopdeck.repo.git import Git
from loopdeck.repo.trees import GITLINK, listing_of

CLONE_TIMEOUT_S = 600


def fill(root: Git, worktree: Git) -> None:
    """Check out submodules, from the owner's copies where possible, since that needs no network or sign-in."""
    if not (worktree.cwd / ".gitmodules").is_file():
        return
    local = ["-c", "protocol.file.allow=always"]
    found = worktree.run("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$").text
    for entry in filter(None, found.split("\0")):
        key, _, path = entry.partition("\n")
        if (root.cwd / path / ".git").exists():
            local += ["-c", f"{key.removesuffix('.path')}.url={root.cwd / path}"]
    update = ("submodule", "--quiet", "update", "--init", "--recursive", "--force", "--checkout")
    if worktree.write(*local, *update, timeout_s=CLONE_TIMEOUT_S).code:
        worktree.write(*update, timeout_s=CLONE_TIMEOUT_S).checked()


def with_own_work(worktree: Git, tree: str) -> list[str]:
    """The repositories inside a worktree that have edits or commits of their own, which the parent's refs
    cannot save.
    """
    paths = sorted(path for path, about in listing_of(worktree, tree).items() if about.startswith(GITLINK))
    there = (path for path in paths if (worktree.cwd / path / ".git").exists())
    return [path for path in there if _has_own_work(worktree.at(worktree.cwd / path))]


def _has_own_work(inner: Git) -> bool:
    edits = inner.out("status", "--porcelain", "--untracked-files=normal")
    return bool(edits or inner.out("rev-list", "-1", "HEAD", "--branches", "--not", "--remotes", "--tags"))
