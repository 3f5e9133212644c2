"""Passes the files of a removed worktree on to the next new one, so that git writes only those that differ.

Nothing else is passed on: the new worktree has a new git folder. Git tells what was touched by the index as it was
before any lane or hook had run, which is kept here. A step that is cut short leaves a folder that is never used.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.processes import working_folder
from loopdeck.repo import git_version, leftovers
from loopdeck.repo.git import HOOK_TIMEOUT_S, Git
from loopdeck.repo.leftovers import delete_tree
from loopdeck.repo.trees import listing_of

MIN_FILES = 1000
"""With fewer, writing them all is as quick."""
_STRICT = ("trustctime=true", "checkStat=default", "ignoreStat=false", "splitIndex=false")
_READ_TREE = (
    *(word for setting in _STRICT for word in ("-c", f"core.{setting}")),
    *("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"),
)


@frozen
class Spares:
    folder: Path
    """Beside the worktrees. Each has a folder with `index`, `conversions` and `commit`, and once removed, `files`."""

    def are_of_use(self, git: Git, commit: str) -> bool:
        return len(listing_of(git, commit)) >= MIN_FILES and _can_run_hooks()

    def fill(self, inside: Git, commit: str) -> None:
        """Check out a worktree that has no files yet. It gets its index last, as from git itself."""
        is_sparse = (inside.own_dir / "info" / "sparse-checkout").exists()
        conversions = leftovers.conversions(inside)
        if is_sparse or not self._fill_from_spare(inside, commit, conversions):
            inside.write(*_READ_TREE, timeout_s=HOOK_TIMEOUT_S).checked()
        if not is_sparse:
            with suppress(OSError):
                delete_tree(own := self.folder / inside.cwd.name)
                own.mkdir(parents=True)
                shutil.copy2(inside.own_dir / "index", own / "index")
                (own / "conversions").write_bytes(conversions)
                (own / "commit").write_text(commit)

    def keep(self, inside: Git) -> None:
        """Take the files of a worktree that is about to be removed, if they can be of use."""
        own = self.folder / inside.cwd.name
        if (own / "commit").exists() and not (inside.own_dir / "locked").exists() and not _is_in_use(inside.cwd):
            with suppress(OSError, Refusal):
                tracked = listing_of(inside, (own / "commit").read_text())
                leftovers.keep_only(leaving := inside.cwd.rename(own / "leaving"), tracked)
                (leaving / ".git").unlink()
                leaving.rename(own / "files")
                return
        with suppress(OSError):
            delete_tree(own)

    def clear(self) -> None:
        delete_tree(self.folder)

    def _fill_from_spare(self, inside: Git, commit: str, conversions: bytes) -> bool:
        for files in self.folder.glob("*/files"):
            try:
                # Of two threads, only one can rename it.
                taken = files.rename(files.with_name("taken"))
            except OSError:
                continue
            try:
                if taken.with_name("conversions").read_bytes() == conversions:
                    _move_in(taken, inside, commit)
                    return True
            except (OSError, Refusal):
                leftovers.empty(inside)
            finally:
                with suppress(OSError):
                    delete_tree(taken.parent)
        return False


@cache
def _can_run_hooks() -> bool:
    """Filled this way, a worktree gets its `post-checkout` hook by `git hook run`, which an old git lacks."""
    return not git_version.find().advice


def _move_in(files: Path, inside: Git, commit: str) -> None:
    tracked, index = listing_of(inside, files.with_name("commit").read_text()), files.with_name("index")
    if leftovers.layout(tracked) != leftovers.layout(listing_of(inside, commit)):
        raise Refusal("Git would not bring these files in line with other attributes.")
    usual_mode = inside.cwd.stat().st_mode
    for name in os.listdir(files):
        (files / name).rename(inside.cwd / name)
    for name in sorted(leftovers.keep_only(inside.cwd, tracked), reverse=True):
        # Git does not look at a folder's permissions.
        if os.lstat(f"{inside.cwd}/{name}").st_mode != usual_mode:
            delete_tree(inside.cwd / name)
    inside.using(GIT_INDEX_FILE=str(index)).write(*_READ_TREE, timeout_s=HOOK_TIMEOUT_S).checked()
    Path(shutil.copy2(index, inside.own_dir / "index.new")).replace(inside.own_dir / "index")


def _is_in_use(worktree: Path) -> bool:
    """A shell or a server that the owner has left in one of its folders would find itself in another lane's."""
    inner = f"{worktree.resolve()}/"
    return any(working_folder(pid).startswith(inner) for pid in psutil.pids())
