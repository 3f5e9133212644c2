"""Removes from a checkout whatever a fresh clone would not have."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopdeck.repo.git import Git
from loopdeck.repo.trees import GITLINK, Listing

_CONVERTING = r"^(filter\..*\.(smudge|process)|core\.(autocrlf|eol|symlinks|attributesfile))$"


def sweep(git: Git) -> Listing:
    """Delete all that is not in the index, and return what is."""
    entries = [entry.split("\t", 1) for entry in git.names("ls-files", "-z", "-v", "--stage")]
    if any(not about.startswith("H") for about, _ in entries):
        # Git would not restore a file that it has been told to overlook.
        empty(git)
        return {}
    # Without the flag in front and the stage behind.
    tracked = {path: about[2:-2] for about, path in entries}
    filled = [path for path in submodules_in(tracked) if (git.cwd / path / ".git").is_file()]
    keep_only(git.cwd, tracked, filled)
    for path in filled:
        if (git.cwd / path / ".git").is_file():
            sweep(git.at(git.cwd / path))
    return tracked


def keep_only(root: Path, tracked: Listing, filled: Sequence[str] = ()) -> set[str]:
    """Delete the rest, and each submodule that is not `filled`. Returns the folders that are left.

    `git clean` would leave sockets, read-only folders and inner `.git`s.
    """
    folders = {""}
    for path in {path.rpartition("/")[0] for path in tracked}:
        while path not in folders:
            folders.add(path)
            path = path.rpartition("/")[0]
    waiting, left = [""], set()
    while waiting:
        left.add(folder := waiting.pop())
        start = f"{folder}/" if folder else ""
        for found in list(os.scandir(f"{root}/{folder}")):
            name = start + found.name
            if not found.is_dir(follow_symlinks=False):
                if name not in tracked and name != ".git":
                    os.unlink(found.path)
            elif name in folders:
                waiting.append(name)
            elif name not in (".git", *filled):
                delete_tree(Path(found.path))
    return left


def submodules_in(tracked: Listing) -> list[str]:
    return [path for path, about in tracked.items() if about.startswith(GITLINK)]


def layout(tracked: Listing) -> Listing:
    """The attribute files and the submodules. When these change, git does not bring the other files in line."""
    attributes = {path: tracked[path] for path in tracked if path.endswith(".gitattributes")}
    return attributes | {path: tracked[path] for path in submodules_in(tracked)}


def conversions(git: Git) -> bytes:
    """A digest of what, besides the commit, decides how git writes a file. `git-crypt unlock`, for one, changes it."""
    settings, attributes = git.run("config", "-z", "--get-regexp", _CONVERTING).stdout, b""
    with suppress(OSError):
        attributes = (git.common_dir / "info" / "attributes").read_bytes()
    return hashlib.sha256(settings + attributes).digest()


def empty(git: Git) -> None:
    (git.own_dir / "index").unlink(missing_ok=True)
    for path in git.cwd.iterdir():
        if path.name != ".git":
            delete_tree(path)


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
