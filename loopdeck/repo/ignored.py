"""Files that git does not track: loopdeck's own folders, and the owner's files that a worktree needs."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.repo.git import Git, is_repository

INCLUDE_FILE = ".worktreeinclude"


def hide(root: Path, *folders: Path) -> None:
    """Keep folders out of `git status`. The lines are anchored: a bare `codex/` would hide source folders too."""
    inside = [folder.relative_to(root) for folder in folders if folder != root and folder.is_relative_to(root)]
    if not inside or not is_repository(root):
        return
    exclude = Git(root).common_dir / "info" / "exclude"
    lines = [os.fsencode("/" + re.sub(r"([\\*?\[])", r"\\\1", folder.as_posix()) + "/") for folder in inside]
    try:
        exclude.parent.mkdir(exist_ok=True)
        present = exclude.read_bytes() if exclude.exists() else b""
        if missing := [line for line in lines if line not in present.splitlines()]:
            with exclude.open("ab") as file:
                file.write((b"\n" if present and not present.endswith(b"\n") else b"") + b"\n".join(missing) + b"\n")
    except OSError as error:
        raise Refusal(f"Cannot write {exclude}: {error.strerror}.") from error


def included(root: Path) -> list[str]:
    """The files that `.worktreeinclude` names and git ignores."""
    if not (root / INCLUDE_FILE).is_file():
        return []
    git = Git(root)
    named = git.names("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    # Skip names that end in a slash: those are nested checkouts, such as a lane's.
    asked = b"\0".join(os.fsencode(f"./{name}") for name in named if not name.endswith("/"))
    ignored = git.run("check-ignore", "-z", "--stdin", stdin=asked).stdout
    return [os.fsdecode(name).removeprefix("./") for name in ignored.split(b"\0") if name]


def copy_included(root: Path, dest: Path) -> list[str]:
    names = included(root)
    tracked = set(Git(dest).names("ls-files", "-z")) if names else set()
    copied = [name for name in names if name not in tracked]
    for name in copied:
        copy = dest / name
        if not copy.parent.resolve().is_relative_to(dest.resolve()):
            raise Refusal(f"Cannot copy {name} into {dest}: a link on its path leads out of the worktree.")
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            shutil.copy2(root / name, copy, follow_symlinks=not (root / name).is_dir())
        except OSError as error:
            raise Refusal(f"Cannot copy {name}, which {INCLUDE_FILE} names, into {dest}: {error.strerror}.") from error
    return copied
