"""Saves all of a worktree's work so that its folder can go, and puts that work into a new worktree. This blocks."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo import submodules, worktrees
from loopdeck.repo.admission.litter import Litter, is_output
from loopdeck.repo.git import Git
from loopdeck.repo.worktrees import Worktree


@frozen
class SavedWork:
    ref: str
    """Its commit has the worktree's files, on top of the worktree's own commits."""
    head: str
    ignored: str
    """The folder with copies of the files that git ignores. It exists only if there were any."""


def check_can_save(git: Git, tree: Worktree) -> str:
    """Returns a commit of all that the worktree holds."""
    work = worktrees.everything(git, tree)
    worktrees.check_no_inner_work(git, tree.path, work)
    return work


def save(git: Git, tree: Worktree, ref: str, ignored: Path) -> SavedWork:
    work = check_can_save(git, tree)
    git.set_ref(ref, work)
    if not tree.path.exists():
        return SavedWork(ref, work, str(ignored))
    try:
        for name in own_ignored_files(git, tree.path):
            _copy(tree.path / name, ignored / name)
    except OSError as error:
        shutil.rmtree(ignored, ignore_errors=True)
        raise Refusal(f"{tree.path} stays, because its ignored files cannot be copied: {error}.") from error
    return SavedWork(ref, git.at(tree.path).resolve("HEAD"), str(ignored))


def put_back(git: Git, saved: SavedWork, path: Path) -> None:
    """Into a new worktree at `saved.head`. What was not committed is uncommitted again."""
    inside = git.at(path)
    inside.write("read-tree", "--reset", "-u", "--no-recurse-submodules", saved.ref).checked()
    submodules.fill(git, inside)
    inside.write("reset", "--quiet").checked()
    try:
        for parent, folders, files in os.walk(saved.ignored):
            for source in (Path(parent, name) for name in (*folders, *files)):
                copy = path / source.relative_to(saved.ignored)
                if source.is_symlink() or source.is_file():
                    _copy(source, copy)
                else:
                    copy.mkdir(exist_ok=True)
    except OSError as error:
        raise Refusal(f"The ignored files cannot be copied back from {saved.ignored}: {error}.") from error


def delete(git: Git, saved: SavedWork, *, keep_ref: bool = False) -> None:
    if not keep_ref:
        git.write("update-ref", "-d", saved.ref).checked()
    shutil.rmtree(saved.ignored, ignore_errors=True)


def _copy(source: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, copy, symlinks=True, dirs_exist_ok=True)
    else:
        copy.unlink(missing_ok=True)
        shutil.copy2(source, copy, follow_symlinks=False)


def own_ignored_files(git: Git, path: Path, *, output_too: bool = True) -> Iterator[str]:
    """The ignored files that only this worktree has, without dependencies and caches. A repository is one name."""
    inside = git.at(path)
    litter = Litter(path, inside.names("ls-files", "-z"))

    def is_skipped(name: str) -> bool:
        return bool(litter.holding(name)) or (not output_too and is_output(name))

    status = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "--ignored=matching", "-unormal")
    for row in inside.names(*status):
        for name in _below(path, row[3:].rstrip("/"), is_skipped) if row.startswith("!!") else ():
            own, owners = path / name, git.cwd / name
            if not (own.is_file() and owners.is_file() and filecmp.cmp(own, owners, shallow=False)):
                yield name


def _below(root: Path, name: str, is_skipped: Callable[[str], bool]) -> Iterator[str]:
    path = root / name
    is_folder = path.is_dir() and not path.is_symlink()
    if is_skipped(f"{name}/" if is_folder else name):
        return
    if is_folder and not (path / ".git").exists():
        for entry in sorted(os.listdir(path)):
            yield from _below(root, f"{name}/{entry}", is_skipped)
    elif is_folder or path.is_symlink() or path.is_file():
        yield name


def what_would_be_lost(git: Git, tree: Worktree) -> str:
    """In words; empty if the worktree has only what the owner's checkout has, dependencies and build output."""
    try:
        check_can_save(git, tree)
        if worktrees.holds_work(git.cwd, tree):
            return "work that is not merged"
        name = next(own_ignored_files(git, tree.path, output_too=False), "") if tree.path.exists() else ""
    except (Refusal, OSError) as error:
        return str(error)
    return f"an ignored file of its own, {name}" if name else ""


def bytes_in(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            try:
                total += os.lstat(os.path.join(parent, name)).st_blocks * 512
            except OSError:
                continue
    return total
