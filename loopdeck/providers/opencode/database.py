"""The SQLite database in which OpenCode keeps all its conversations."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from loopdeck.model.chat import Conversation
from loopdeck.model.text import line
from loopdeck.providers.opencode import config
from loopdeck.providers.opencode.config import Env
from loopdeck.providers.ports import Install, LaunchOptions

_NAME = "opencode.db"
_TITLE_LENGTH = 120


def default_path(env: Env) -> Path:
    return config.folder(env, "DATA") / (env.get("OPENCODE_DB") or _NAME)


def path_for(env: Env, start: LaunchOptions) -> Path:
    """A sandboxed agent gets its own. The owner's holds accounts and permission rules, which it must not change."""
    own = start.folder / _NAME
    if start.sandboxed:
        return own
    with suppress(sqlite3.Error), reading(own) as connection:
        if connection.execute("SELECT 1 FROM session WHERE id = ?", (start.resume,)).fetchone():
            return own
    return default_path(env)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of the database, for which nothing is made. Raises `sqlite3.Error` if it is missing."""
    # Even a reader creates the files of the write-ahead log. Where there is none, nobody has the database open.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, timeout=1)) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.execute("BEGIN")
        yield connection


def list_conversations(install: Install, cwd: Path) -> Sequence[Conversation]:
    sql = """SELECT id, title, time_updated FROM session WHERE parent_id IS NULL AND directory IN (?, ?)
             ORDER BY time_updated DESC"""
    with suppress(sqlite3.Error), reading(default_path(install.env)) as connection:
        rows = connection.execute(sql, (str(cwd), str(cwd.resolve()))).fetchall()
        return [Conversation("opencode", id, line(title, _TITLE_LENGTH), at / 1000, str(cwd)) for id, title, at in rows]
    return ()
