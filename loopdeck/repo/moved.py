"""Joins worktrees to their repository again after it has been moved to another path."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.repo.git import Git

INSIDE = ".loopdeck/worktrees"
"""Where loopdeck 0.1.0 made worktrees. They move with the repository."""


def is_cut_off(worktree: Path) -> bool:
    """Whether its `.git` file names a folder that is not there."""
    return (worktree / ".git").is_file() and not Git(worktree).own_dir.exists()


def relink(root: Path, old_root: Path | None) -> None:
    """Not `git worktree repair`, which in a copy of a repository would take the original's worktrees from it."""

    def moved(path: Path) -> Path:
        return root / path.relative_to(old_root) if old_root and path.is_relative_to(old_root) else path

    if not (root / ".git").is_dir():
        return
    for record in (root / ".git").glob("worktrees/*/gitdir"):
        with suppress(OSError, Refusal):
            was = Path(os.fsdecode(record.read_bytes().strip())).parent
            for place in (moved(was), root / INSIDE / was.name):
                if is_cut_off(place) and (old := Git(place).own_dir).name == record.parent.name:
                    _relink_submodules(root, record.parent, old, moved)
                    record.write_bytes(os.fsencode(f"{place}/.git\n"))
                    _link(place, record.parent)


def _relink_submodules(root: Path, own_dir: Path, old_dir: Path, moved: Callable[[Path], Path]) -> None:
    """A submodule and its git folder name each other by relative paths."""
    for config in own_dir.glob("modules/**/config"):
        setting = ("config", "--file", str(config), "core.worktree")
        if config.is_file() and (named := Git(root).run(*setting).text):
            place = moved(Path(os.path.normpath(old_dir / config.parent.relative_to(own_dir) / named)))
            if is_cut_off(place):
                Git(root).write(*setting, str(place)).checked()
                _link(place, config.parent)


def _link(worktree: Path, git_dir: Path) -> None:
    (worktree / ".git").write_bytes(os.fsencode(f"gitdir: {git_dir}\n"))
