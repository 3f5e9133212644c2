"""One deck's SQLite store.

Writes are small and go to a write-ahead log that is synced only at checkpoints, so they are made on the event loop.
A killed app loses nothing. A power cut can lose the newest writes, which recovery finds again in git and on the board.
"""

from __future__ import annotations

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.store.schema import MIGRATIONS

log = logging.getLogger(__name__)

CACHE_KB = 256
"""A small cache, since SQLite fills it with every page written and journal pages are seldom read again."""


class StorageError(Refusal):
    """The store cannot be read or written. Nothing has been deleted."""


class Database:
    def __init__(self, path: Path, migrations: Sequence[str] = MIGRATIONS, *, read_only: bool = False) -> None:
        """Commands use `read_only`, which skips migrations, because an older deck may be running on the same file."""
        self.path = path
        self.on_unreadable: Callable[[str], None] = lambda text: None
        """Called with a message for the owner when a row cannot be read."""
        with self._explained():
            version = self._stored_version()
            if version > len(migrations):
                raise StorageError(
                    f"{path} was written by a newer loopdeck (format {version}; this one reads up to "
                    f"{len(migrations)}). It has not been touched. Upgrade loopdeck to open it."
                )
            if read_only and version:
                self._connection = self._connect("ro")
                return
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._connection = self._connect("rw")
            self._connection.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -{CACHE_KB};"
            )
            self._migrate(version, migrations)

    def _connect(self, mode: str) -> sqlite3.Connection:
        connection = sqlite3.connect(f"{self.path.absolute().as_uri()}?mode={mode}", uri=True, isolation_level=None)
        connection.row_factory = sqlite3.Row
        # Replace invalid UTF-8, because by default one such row makes the whole query fail.
        connection.text_factory = partial(str, encoding="utf-8", errors="replace")
        return connection

    def _stored_version(self) -> int:
        if not self.path.exists():
            return 0
        with closing(self._connect("ro")) as connection:
            verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
            if verdict != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            return int(connection.execute("PRAGMA user_version").fetchone()[0])

    def _migrate(self, version: int, migrations: Sequence[str]) -> None:
        steps = "".join(migrations[version:])
        if steps:
            try:
                self._connection.executescript(f"BEGIN; {steps}; PRAGMA user_version = {len(migrations)}; COMMIT;")
            except sqlite3.Error:
                self._connection.close()
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise StorageError(
                f"Cannot write {self.path}: {error}. Nothing was deleted. Check that its disk has room and is writable."
            ) from error
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"{self.path} is damaged: {error}. Nothing was deleted. Restore it from a backup, or move it away to "
                "start with an empty store; worktrees, candidates and run directories stay where they are."
            ) from error

    def execute(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self._explained():
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except UnicodeEncodeError:
                # A text names a file whose name is not UTF-8.
                return self._connection.execute(sql, list(map(_escaped, parameters))).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all writes or none. A nested transaction joins the outer one. Nothing may be awaited inside."""
        if self._connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            self._connection.rollback()

    def keep_unreadable(self, kind: str, key: str, data: str, why: str) -> None:
        """Tell the owner once about an unreadable row, and keep a copy in case the row is overwritten later."""
        if self.execute("SELECT 1 FROM unreadable WHERE kind = ? AND key = ? AND data = ?", kind, key, data):
            return
        text = f'The stored {kind} "{key}" {why}.'
        log.warning("%s", text)
        self.on_unreadable(text)
        with suppress(StorageError):
            self.execute("INSERT OR IGNORE INTO unreadable VALUES (?, ?, ?, ?)", kind, key, data, why)

    def put(self, kind: str, key: str, data: str) -> None:
        """Only `Document` calls this, `get`, `all` and `delete`. Other code goes through a `Document`."""
        self.execute(
            "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT (kind, key) DO UPDATE SET data = excluded.data",
            kind,
            key,
            data,
        )

    def get(self, kind: str, key: str) -> str | None:
        rows = self.execute("SELECT data FROM documents WHERE kind = ? AND key = ?", kind, key)
        return rows[0]["data"] if rows else None

    def all(self, kind: str) -> dict[str, str]:
        """Every document of a kind, oldest first."""
        rows = self.execute("SELECT key, data FROM documents WHERE kind = ? ORDER BY rowid", kind)
        return {row["key"]: row["data"] for row in rows}

    def delete(self, kind: str, key: str) -> None:
        self.execute("DELETE FROM documents WHERE kind = ? AND key = ?", kind, key)

    def close(self) -> None:
        self._connection.close()


def _escaped(value: object) -> object:
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
