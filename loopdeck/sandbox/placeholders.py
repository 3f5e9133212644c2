"""The empty files that a CLI's own sandbox puts in a worktree, to mount something over names that it protects."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

_AT_THE_TOP = """
    .bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc
    .claude .codex .agents
"""
_OF_CLAUDE = """
    agents commands hooks launch.json loop.md output-styles routines scheduled_tasks.json settings.json
    settings.local.json skills workflows
"""


def placeholders(worktree: Path) -> list[str]:
    found = []
    for name in (*_AT_THE_TOP.split(), *(f".claude/{name}" for name in _OF_CLAUDE.split())):
        with suppress(OSError):
            if (worktree / name).is_file() and not (worktree / name).lstat().st_size:
                found.append(name)
    return found
