"""Chooses the `TaskSource` for a repository. No other module names a particular source."""

from __future__ import annotations

from pathlib import Path

from loopdeck.board.backlog.source import BacklogSource
from loopdeck.board.port import TaskSource


def task_source(root: Path) -> TaskSource:
    return BacklogSource(root)
