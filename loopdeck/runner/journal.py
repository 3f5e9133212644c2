"""The loop's truth: each event, stored in one transaction with the state that it led to."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from loopdeck.loop.events import BoardRead, Event
from loopdeck.loop.state import Loop
from loopdeck.model.frozen import frozen
from loopdeck.model.story import StoryEntry
from loopdeck.runner import loop_rows
from loopdeck.runner.board_changes import BOARD_CHANGE, BoardChange
from loopdeck.runner.event_kinds import dump_event, load_event
from loopdeck.runner.record import RunRecord
from loopdeck.store.database import Database, StorageError
from loopdeck.store.documents import VERSION, Document, UnreadableDocument

RUN = Document("run", RunRecord)
STORY_ENTRY = Document("beat", StoryEntry)
MADE = Document("made", bool)
SAID = "said"
"""The kind of a row that tells of progress in words."""


@frozen
class JournalRow:
    seq: int
    run: str
    at: float
    kind: str
    data: str

    def fields(self) -> dict[str, Any]:
        """By their stored names. A damaged row is given as its text."""
        if self.kind == SAID:
            return {"text": self.data}
        try:
            return {name: value for name, value in json.loads(self.data).items() if name != VERSION}
        except (ValueError, AttributeError):
            return {"unreadable": str(self.data)}


class Journal:
    def __init__(self, db: Database) -> None:
        self._db = db

    def open(self, record: RunRecord, state: Loop, at: float) -> None:
        name = record.charter.name
        with self._db.transaction():
            RUN.delete(self._db, name)
            self._db.execute("DELETE FROM beats WHERE run = ?", name)
            RUN.put(self._db, name, record)
            loop_rows.put(self._db, name, state)
            self.say(name, at, [f"{name} opens.", *record.notices])

    def commit(
        self,
        run: str,
        before: Loop,
        event: Event | BoardChange,
        state: Loop,
        said: Sequence[str],
        story_entries: Sequence[StoryEntry],
    ) -> None:
        stored = (BOARD_CHANGE.kind, BOARD_CHANGE.dump(event)) if isinstance(event, BoardChange) else dump_event(event)
        with self._db.transaction():
            self._append(run, event.at, *stored)
            self.say(run, event.at, said)
            for entry in story_entries:
                row = run, entry.task, entry.phase is not None, STORY_ENTRY.dump(entry)
                self._db.execute("INSERT INTO beats (run, task, moves, data) VALUES (?, ?, ?, ?)", *row)
            loop_rows.put(self._db, run, state, before)

    def say(self, run: str, at: float, lines: Iterable[str]) -> None:
        for line in lines:
            self._append(run, at, SAID, line)

    def _append(self, run: str, at: float, kind: str, data: str) -> None:
        self._db.execute("INSERT INTO journal (run, at, kind, data) VALUES (?, ?, ?, ?)", run, at, kind, data)

    def sync(self) -> None:
        """Put the journal on the disk, so that after a power cut git is not ahead of it. This blocks."""
        with suppress(OSError), open(f"{self._db.path}-wal", "rb") as log:
            os.fsync(log)

    def runs(self) -> list[str]:
        """Oldest first."""
        return RUN.stored_keys(self._db)

    def load(self, run: str) -> tuple[RunRecord, Loop]:
        try:
            return RUN.load(self._db.get(RUN.kind, run) or ""), loop_rows.load(self._db, run)
        except UnreadableDocument as error:
            raise StorageError(
                f"The state of {run} in {self._db.path} {error}. Nothing was deleted: its worktrees and its "
                "candidates under refs/loopdeck/ are where they were. `loopdeck prepare` starts a new loop."
            ) from error

    def entries(self, run: str, after: int = 0) -> list[JournalRow]:
        """What it said in words."""
        sql = "SELECT seq, run, at, kind, data FROM journal WHERE run = ? AND seq > ? AND kind = ? ORDER BY seq"
        return [JournalRow(*row) for row in self._db.execute(sql, run, after, SAID)]

    def with_events(self, run: str) -> Iterator[JournalRow]:
        """Every row, with each reading of the board whole."""
        sql = "SELECT seq, run, at, kind, data FROM journal WHERE run = ? ORDER BY seq"
        return _with_whole_readings([JournalRow(*row) for row in self._db.execute(sql, run)])

    def story_entries(self, run: str, task: str) -> list[StoryEntry]:
        return self._story_entries("run = ? AND task = ?", run, task)

    def moves(self, run: str) -> list[StoryEntry]:
        """The beats, of every task, with which a phase begins."""
        return self._story_entries("run = ? AND moves", run)

    def _story_entries(self, where: str, *values: str) -> list[StoryEntry]:
        rows = self._db.execute(f"SELECT seq, run, data FROM beats WHERE {where} ORDER BY seq", *values)
        return [entry for seq, run, data in rows if (entry := STORY_ENTRY.read(self._db, f"{run}/{seq}", data))]

    def made(self) -> frozenset[str]:
        """The commits that this deck's loops have made."""
        return frozenset(MADE.stored_keys(self._db))

    def remember_made(self, commits: Iterable[str]) -> None:
        with self._db.transaction():
            for commit in commits:
                MADE.put(self._db, commit, True)


def _with_whole_readings(rows: Iterable[JournalRow]) -> Iterator[JournalRow]:
    """After a damaged reading, the changes that build on it are given as they are stored."""
    reading: Event | None = None
    for row in rows:
        try:
            if row.kind == BOARD_CHANGE.kind and isinstance(reading, BoardRead):
                reading = BOARD_CHANGE.load(row.data).after(reading)
                kind, data = dump_event(reading)
                row = replace(row, kind=kind, data=data)
            elif row.kind == "BoardRead":
                reading = load_event(row.kind, row.data)
        except UnreadableDocument:
            reading = None
        yield row
