"""The names of a repository's loop files, all under `codex/`."""

from __future__ import annotations

import os
import re
from datetime import UTC, datetime
from pathlib import Path

FOLDER = "codex"
_NUMBER = re.compile(r"(?:^|-)loop(\d{1,9})(?:\.\w+)?$")


def number_in(name: str) -> int | None:
    found = _NUMBER.search(name)
    return int(found[1]) if found else None


def _numbered(root: Path, pattern: str) -> list[tuple[int, Path]]:
    paths = (root / FOLDER).glob(pattern)
    return sorted((number, path) for path in paths if (number := number_in(path.name)) is not None)


def _newest(root: Path, pattern: str) -> Path | None:
    return next((path for _, path in reversed(_numbered(root, pattern)) if os.path.isfile(path)), None)


def next_number(root: Path) -> int:
    return max((number for number, _ in _numbered(root, "*")), default=0) + 1


def newest_charter(root: Path) -> Path | None:
    return _newest(root, "charter-*.md")


def newest_closeout(root: Path) -> Path | None:
    return _newest(root, "closeout-*.md")


def newest_launch(root: Path) -> Path | None:
    return _newest(root, "launch-*")


def run_dir(root: Path, number: int) -> Path:
    return root / FOLDER / f"loop{number}"


def charter_path(root: Path, number: int, now: float) -> Path:
    return root / FOLDER / f"charter-{datetime.fromtimestamp(now, UTC):%Y-%m-%d}-loop{number}.md"


def _beside(charter: Path, kind: str, suffix: str) -> Path:
    return charter.with_name(f"{kind}-{charter.stem.removeprefix('charter-')}{suffix}")


def closeout_path(charter: Path) -> Path:
    return _beside(charter, "closeout", ".md")


def launch_path(charter: Path) -> Path:
    return _beside(charter, "launch", ".txt")
