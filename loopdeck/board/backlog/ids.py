"""The next free id, counted as the Backlog.md CLI counts it."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopdeck.model.task import Board, id_key


def creation_lock(root: Path, folder: Path) -> Path:
    common = _git(root, "rev-parse", "--git-common-dir").rstrip("\n")
    return root / common / "backlog.md/locks/create" if common else folder / ".locks/create"


def next_id(root: Path, board: Board, parent: str = "") -> str:
    config = board.config
    stem = f"{id_key(parent)}." if parent else f"{config.prefix.upper()}-"
    names = [task.id for task in (*board.tasks, *board.completed)]
    # Count file names too, since a file that cannot be read still owns its id.
    names += [found[0] for name in _file_names(root, board) if (found := re.match(r"\w+-\d+(\.\d+)*", name))]
    taken = (key.removeprefix(stem).partition(".")[0] for key in map(id_key, names) if key.startswith(stem))
    number = max((int(text) for text in taken if text.isdecimal() and len(text) < 30), default=0) + 1
    if parent:
        return f"{parent}.{number:0{2 if config.padding else 1}}"
    return f"{stem}{number:0{config.padding or 1}}"


def _file_names(root: Path, board: Board) -> Iterator[str]:
    folders = [os.path.relpath(Path(board.folder, name), root) for name in ("tasks", "completed")]
    listed = _git(root, "worktree", "list", "--porcelain").split("\n")
    for checkout in {root, *(Path(line[9:]) for line in listed if line.startswith("worktree "))}:
        for folder in folders:
            with suppress(OSError):
                yield from os.listdir(checkout / folder)
    if not board.config.check_active_branches:
        return
    since = time.time() - board.config.active_branch_days * 86400
    tips = _git(root, "for-each-ref", "--format=%(objectname) %(committerdate:unix)", "refs/heads", "refs/remotes")
    for commit, _, date in {line.partition(" ") for line in tips.splitlines()}:
        if date and int(date) >= since:
            paths = _git(root, "ls-tree", "-z", "--name-only", commit, "--", *(f"{folder}/" for folder in folders))
            yield from map(os.path.basename, paths.split("\0"))


def _git(root: Path, *args: str) -> str:
    """Git's output; empty outside a repository, since a board does not need git."""
    try:
        done = subprocess.run(["git", *args], cwd=root, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(done.stdout)
