"""Chooses where a repository's tasks come from. Nothing else names a source."""

from __future__ import annotations

from pathlib import Path

from loopdeck.board.backlog.source import BacklogSource
from loopdeck.board.port import TaskSource


def task_source(root: Path) -> TaskSource:
    return BacklogSource(root)
