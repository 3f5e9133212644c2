"""The loop's truth: each event, stored in one transaction with the state that it led to."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from loopdeck.loop.codec import adapter, dump_event, dump_state, load_state
from loopdeck.loop.events import Event
from loopdeck.loop.state import Loop
from loopdeck.model.story import Beat
from loopdeck.runner.record import Record
from loopdeck.store.database import Database, StorageError

SAID = "said"
"""The kind of a row that tells of progress in words."""


@dataclass(frozen=True, slots=True)
class Entry:
    seq: int
    run: str
    at: float
    kind: str
    data: str


class Journal:
    def __init__(self, db: Database) -> None:
        self._db = db

    def open(self, record: Record, state: Loop, at: float) -> None:
        name = record.charter.name
        with self._db.transaction():
            self._db.delete("run", name)
            self._db.execute("DELETE FROM beats WHERE run = ?", name)
            self._db.put("run", name, adapter(Record).dump_json(record).decode())
            self._db.put("loop", name, dump_state(state))
            self.say(name, at, [f"{name} opens.", *record.notices])

    def commit(self, run: str, event: Event, state: Loop, said: Sequence[str], beats: Sequence[Beat]) -> None:
        with self._db.transaction():
            self._append(run, event.at, *dump_event(event))
            self.say(run, event.at, said)
            for beat in beats:
                row = run, beat.task, beat.phase is not None, adapter(Beat).dump_json(beat).decode()
                self._db.execute("INSERT INTO beats (run, task, moves, data) VALUES (?, ?, ?, ?)", *row)
            self._db.put("loop", run, dump_state(state))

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
        return list(self._db.all("run"))

    def load(self, run: str) -> tuple[Record, Loop]:
        try:
            record = adapter(Record).validate_json(self._db.get("run", run) or "")
            return record, load_state(self._db.get("loop", run) or "")
        except ValueError as error:
            raise StorageError(
                f"The state of {run} in {self._db.path} is damaged. Nothing was deleted: its worktrees and its "
                "candidates under refs/loopdeck/ are where they were. `loopdeck prepare` starts a new loop."
            ) from error

    def entries(self, run: str, after: int = 0, *, events: bool = False) -> list[Entry]:
        sql = "SELECT seq, run, at, kind, data FROM journal WHERE run = ? AND seq > ? AND (? OR kind = ?) ORDER BY seq"
        return [Entry(*row) for row in self._db.execute(sql, run, after, events, SAID)]

    def beats(self, run: str, task: str) -> list[Beat]:
        rows = self._db.execute("SELECT data FROM beats WHERE run = ? AND task = ? ORDER BY seq", run, task)
        return [adapter(Beat).validate_json(row["data"]) for row in rows]

    def moves(self, run: str) -> list[Beat]:
        """The beats, of every task, with which a phase begins."""
        rows = self._db.execute("SELECT data FROM beats WHERE run = ? AND moves ORDER BY seq", run)
        return [adapter(Beat).validate_json(row["data"]) for row in rows]

    def made(self) -> frozenset[str]:
        """The commits that this deck's loops have made."""
        return frozenset(self._db.all("made"))

    def remember_made(self, commits: Iterable[str]) -> None:
        with self._db.transaction():
            for commit in commits:
                self._db.put("made", commit, "true")
