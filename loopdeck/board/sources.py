"""Chooses the `TaskSource` for a repository. No other module names a particular source."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from loopdeck.board.backlog.source import BacklogSource
from loopdeck.board.port import TaskSource
from loopdeck.formats import layout
from loopdeck.formats.keyed import parse_keyed
from loopdeck.formats.loopmd import tracker_in
from loopdeck.model.charter import Tracker
from loopdeck.store.paths import DeckPaths
from loopdeck.text_file import FileFault, TextFile


def find_tracker(root: Path, kind: str = "") -> Tracker:
    """Where the tasks are: as `kind` says, else the newest charter, else LOOP.md."""
    written = _tracker_in(root / "LOOP.md")
    return Tracker(kind or _tracker_in(layout.newest_charter(root)).kind or written.kind, written.repository)


def _tracker_in(path: Path | None) -> Tracker:
    """Only these keys are read, so that a mistake elsewhere in the file does not take the board away."""
    with suppress(FileFault):
        if path:
            return tracker_in(parse_keyed(TextFile.read(path).lines(), ("tracker", "tracker-repo")))
    return Tracker()


def task_source(root: Path, tracker: Tracker | None = None) -> TaskSource:
    """A running loop passes its own `tracker`, which no later edit changes."""
    tracker = tracker or find_tracker(root)
    return _issues(DeckPaths.find(root), tracker) if tracker.is_forge else BacklogSource(root)


@lru_cache(maxsize=8)
def _issues(paths: DeckPaths, tracker: Tracker) -> TaskSource:
    """Callers share one, and with it one exchange with the forge."""
    from loopdeck.board.issues.source import IssueSource  # Imported late: most repositories need no HTTP client.

    return IssueSource(paths, tracker)
