"""Moves the target branch to a gated commit, forward only, and never over the owner's uncommitted edits."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath

from loopdeck.model.frozen import frozen
from loopdeck.repo import letter_case, refs
from loopdeck.repo.git import HOOK_TIMEOUT_S, Git, near
from loopdeck.repo.target import Target
from loopdeck.repo.unedited import falsely_changed, set_aside
from loopdeck.repo.worktrees import listed

IN_PROGRESS = {"MERGE_HEAD": "a merge", "CHERRY_PICK_HEAD": "a cherry-pick", "REVERT_HEAD": "a revert"}
# While these exist HEAD is detached, and git will come back to the branch that they name.
AWAY = {"rebase-merge/head-name": "a rebase", "rebase-apply/head-name": "a rebase", "BISECT_START": "a bisection"}


@frozen
class Landed:
    pass


@frozen
class Moved:
    """The target is no longer where the batch was composed."""


@frozen
class OwnerEditsInTheWay:
    paths: tuple[str, ...]
    """Files of the batch that the owner has edited and not committed."""


@frozen
class Blocked:
    reason: str


Landing = Landed | Moved | OwnerEditsInTheWay | Blocked


def obstacle(git: Git, target: Target, base: str, commit: str) -> Landing | None:
    """What landing would come to, if that is known without trying."""
    tip = git.resolve(target.ref)
    if not tip:
        return Blocked(f"The branch {target.branch} no longer exists.")
    if git.contains(tip, commit):
        return Landed()
    # Not merely an ancestor: after the owner has taken a commit back, landing would bring it in again.
    if tip != base or not git.contains(commit, base):
        return Moved()
    if reason := _busy(git, target):
        return Blocked(reason)
    if paths := collisions(git, target, git.touched(base, commit)):
        return OwnerEditsInTheWay(paths)
    return None


def land(git: Git, target: Target, base: str, commit: str) -> Landing:
    """Safe to repeat: a commit that the target already has is `Landed`."""
    if known := obstacle(git, target, base, commit):
        return known
    if checkout := _checkout(git, target):
        plain = ("-c", f"branch.{target.branch}.mergeOptions=", "-c", "submodule.recurse=false")
        forward = ("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)
        there = git.at(checkout).using(GIT_REFLOG_ACTION="loopdeck")
        with set_aside(there, base, commit):
            result = there.write(*plain, *forward, timeout_s=HOOK_TIMEOUT_S)
    else:
        result = git.write("update-ref", "-m", "loopdeck: land", target.ref, commit, base)
    return obstacle(git, target, base, commit) or Blocked(result.reason)


def collisions(git: Git, target: Target, paths: list[str]) -> tuple[str, ...]:
    """Those of `paths` that cannot change, where the target is checked out, without touching the owner's work."""
    checkout = _checkout(git, target)
    if not checkout:
        return ()
    there = git.at(checkout)
    ignores_case = letter_case.is_ignored_in(checkout)
    above = {str(up) for path in paths for up in PurePosixPath(path).parents[:-1]}
    asked = [] if ignores_case else [*paths, *(up for up in above if not _is_folder(checkout / up))]
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules")
    edited = {entry[3:] for entry in there.names(*status, *near(asked))}
    if edited & set(paths):
        edited -= set(falsely_changed(there, asked))
    tracked = set(there.names("ls-files", "-z", *near(asked)))

    # On a disk that ignores case, the new name of a renamed file finds the file under its old name.
    old_names = {name.lower(): name for name in tracked} if ignores_case else {}

    def is_owners(path: str) -> bool:
        place, path = checkout / path, path if path in tracked else old_names.get(path.lower(), path)
        if path in edited or path in tracked:
            return path in edited
        return os.path.lexists(place) and not _is_folder(place)

    def is_covered(path: str) -> bool:
        """A file is to take the place of a folder that holds something of the owner's."""
        place = checkout / path
        if path in tracked or not _is_folder(place):
            return False
        return any(is_owners(inner.relative_to(checkout).as_posix()) for inner in place.rglob("*"))

    return tuple(
        path
        for path in paths
        if is_owners(path) or is_covered(path) or any(is_owners(str(up)) for up in PurePosixPath(path).parents[:-1])
    )


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _checkout(git: Git, target: Target) -> Path | None:
    if git.common_dir == git.cwd / ".git" and refs.head(git.common_dir) == f"refs/heads/{target.branch}":
        return git.cwd
    return next((path for path, branch in listed(git).items() if branch == target.branch and path.is_dir()), None)


def _busy(git: Git, target: Target) -> str:
    for folder in (git.common_dir, *git.common_dir.glob("worktrees/*")):
        for name, doing in AWAY.items():
            if (folder / name).is_file() and (folder / name).read_text().strip() in (target.ref, target.branch):
                return f"{target.branch} is in the middle of {doing}. Landing goes on when that is finished."
    if checkout := _checkout(git, target):
        folder = git.at(checkout).own_dir
        for name, doing in IN_PROGRESS.items():
            if (folder / name).exists():
                return f"{checkout} is in the middle of {doing}. Landing goes on when that is finished."
        if (folder / "index.lock").exists():
            return f"{folder / 'index.lock'} exists. If no git command is running there, delete it."
    return ""
