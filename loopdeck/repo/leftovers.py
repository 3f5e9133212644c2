"""Removes from a checkout whatever a fresh clone would not have."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from loopdeck.repo.git import Git
from loopdeck.repo.submodules import GITLINK


def sweep(git: Git) -> list[str]:
    """Delete all that is not in the index. `git clean` would leave sockets, read-only folders and inner `.git`s.

    Returns `layout` as it was.
    """
    entries = _entries(git)
    if any(not entry.startswith("H") for entry in entries):
        # Git would not restore a file that it has been told to overlook.
        empty(git)
        return []
    kept, folders = {".git"}, {""}
    for entry in entries:
        path = entry.partition("\t")[2]
        if not _is_submodule(entry):
            kept.add(path)
        elif (git.cwd / path / ".git").is_file():
            kept.add(path)
            sweep(git.at(git.cwd / path))
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        for found in list(os.scandir(git.cwd / folder)):
            name = f"{folder}/{found.name}".lstrip("/")
            if name in folders and found.is_dir(follow_symlinks=False):
                waiting.append(name)
            elif name not in kept:
                delete_tree(Path(found.path))
    return _layout(entries)


def layout(git: Git) -> list[str]:
    """The attribute files and the submodules. When these change, git does not bring the other files in line."""
    return _layout(_entries(git))


def empty(git: Git) -> None:
    (git.own_dir / "index").unlink(missing_ok=True)
    for path in git.cwd.iterdir():
        if path.name != ".git":
            delete_tree(path)


def _entries(git: Git) -> list[str]:
    """Each is a flag, the mode, the object, the stage, a tab and the path."""
    return git.names("ls-files", "-z", "-v", "--stage")


def _is_submodule(entry: str) -> bool:
    return entry[2:].startswith(GITLINK)


def _layout(entries: list[str]) -> list[str]:
    return [entry for entry in entries if entry.endswith(".gitattributes") or _is_submodule(entry)]


def delete_tree(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Go's module cache, for one, is made of read-only folders.
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
