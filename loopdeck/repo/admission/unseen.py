"""The files of a worktree that `git add` does not take: ignored ones, and those inside submodules."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from loopdeck.repo.admission.litter import Litter, is_output
from loopdeck.repo.git import Git
from loopdeck.repo.trees import GITLINK, listing_of

_FROM_SETUP = "loopdeck-from-setup"


def untracked(inside: Git) -> list[str]:
    """A repository inside the worktree is one name, which ends in a slash."""
    return inside.names("ls-files", "-z", "--others", "--exclude-standard")


def ignored(inside: Git, skip: Callable[[str], object]) -> list[str]:
    """`skip` is asked about each file, and about each folder, with its slash, before that is read."""

    def walk(name: str) -> Iterator[str]:
        if skip(name):
            return
        if not name.endswith("/"):
            yield name
        elif os.access(inside.cwd / name, os.R_OK | os.X_OK) and not (inside.cwd / name / ".git").exists():
            for entry in sorted(os.scandir(inside.cwd / name), key=lambda entry: entry.name):
                if entry.is_dir(follow_symlinks=False):
                    yield from walk(f"{name}{entry.name}/")
                elif entry.is_file(follow_symlinks=False):
                    yield from walk(name + entry.name)

    status = inside.names(
        "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "--ignored=matching", "-unormal"
    )
    return [path for row in status if row.startswith("!!") for path in walk(row[3:])]


def submodule_edits(inside: Git, path: str) -> list[str]:
    folder = inside.cwd / path
    if not (folder / ".git").exists():
        return [f"{path}/{name}" for name in os.listdir(folder)] if folder.is_dir() else []
    rows = inside.at(folder).names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    litter = Litter(folder, ())
    return [f"{path}/{row[3:]}" for row in rows if not (row.startswith("??") and litter.holding(row[3:]))]


def submodule_paths(git: Git, *source: str) -> list[str]:
    """`source` says where `git config` finds `.gitmodules`."""
    listed = git.run("config", "-z", *source, "--get-regexp", r"\.path$").text
    return [entry.partition("\n")[2] for entry in listed.split("\0") if entry]


def litter_folders(inside: Git) -> list[str]:
    """The untracked folders that only tools fill, which are not worth keeping."""
    if not (names := untracked(inside)):
        return []
    litter = Litter(inside.cwd, inside.names("ls-files", "-z"))
    return sorted({place for name in names if (place := litter.holding(name)) not in ("", name)})


def present(inside: Git) -> set[str]:
    """What is there besides the tracked files, to compare before and after `setup`."""
    tracked = listing_of(inside, "HEAD")
    litter = Litter(inside.cwd, tracked)
    submodules = (path for path, about in tracked.items() if about.startswith(GITLINK))
    edits = (name for path in submodules for name in submodule_edits(inside, path))
    others = (litter.holding(name) or name.rstrip("/") for name in untracked(inside))
    return {*others, *edits, *ignored(inside, lambda name: litter.holding(name) or is_output(name))}


def note_setup(inside: Git, before: set[str]) -> None:
    """Remember what `setup` or a checkout hook has added, which is not the lane's work."""
    with (inside.own_dir / _FROM_SETUP).open("ab") as file:
        file.writelines(os.fsencode(name) + b"\0" for name in present(inside) - before)


def from_setup(inside: Git) -> set[str]:
    record = inside.own_dir / _FROM_SETUP
    return set(os.fsdecode(record.read_bytes()).split("\0")) if record.exists() else set()


def size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
