"""The ledger: a row for each model call, each increase in reported cost, each turn and each period of work.

A row's id is derived from its source, so reading a transcript twice counts nothing twice.
"""

from __future__ import annotations

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import fields
from datetime import date, datetime, timedelta
from functools import partial
from operator import attrgetter
from pathlib import Path

from loopdeck.background import Listeners
from loopdeck.model.agent import AgentSpec
from loopdeck.model.ledger import ProviderUsage, Totals, UsageLine, UsageReport
from loopdeck.model.signals import Spent
from loopdeck.model.usage import Usage, UsageWindow
from loopdeck.store.database import Database, StorageError
from loopdeck.store.documents import Document

log = logging.getLogger(__name__)

Query = Callable[..., Sequence[sqlite3.Row]]
WEEK_DAYS = 7
_MAX_COUNT = 10**12
"""Larger token counts are discarded: they cannot be real, and would overflow SQLite's sums."""
SPENT = Document("spent", float)
"""What each conversation has cost so far, for a CLI that reports only its total."""
_FIGURES = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd", "worked_s", "turns")
"""The table's columns, in the order of the fields of `Totals`."""
_figures_of = attrgetter(*(field.name for field in fields(Totals)))
_SUMS = ", ".join(f"SUM({name})" for name in _FIGURES)
# On a duplicate id the first agent keeps the row, not its fork. The figures may grow while a reply streams.
_UPSERT = (
    f"INSERT INTO usage (provider, id, at, agent, task, owner, {', '.join(_FIGURES)}) "
    f"VALUES (?, ?, ?, ?, ?, ?{', ?' * len(_FIGURES)}) ON CONFLICT (provider, id) DO UPDATE SET "
    + ", ".join(f"{name} = COALESCE(MAX({name}, excluded.{name}), {name}, excluded.{name})" for name in _FIGURES)
)


class Ledger:
    def __init__(self, db: Database) -> None:
        self.changed: Listeners[[]] = Listeners()
        self._db = db
        self._unwritten: list[Callable[[], None]] = []
        self._due = False

    def add_call(self, spec: AgentSpec, call: Usage) -> None:
        counts = call.input_tokens, call.output_tokens, call.cache_read_tokens, call.cache_write_tokens
        if max(counts) < _MAX_COUNT:
            self.add(spec, f"call:{call.id}", call.at or time.time(), Totals(*counts, call.cost_usd))

    def add_spent(self, spec: AgentSpec, spent: Spent) -> None:
        self._queue(partial(self._write_rise, spec, spent, time.time()))

    def add(self, spec: AgentSpec, id: str, at: float, totals: Totals) -> None:
        self._queue(partial(self._write, spec, id, at, totals))

    def _queue(self, write: Callable[[], None]) -> None:
        self._unwritten.append(write)
        if not self._due:
            # Write later in one go, so that reading a long transcript is one transaction and not thousands.
            self._due = True
            asyncio.get_running_loop().call_soon(self._flush_and_tell)

    def _write(self, spec: AgentSpec, id: str, at: float, totals: Totals) -> None:
        self._db.execute(_UPSERT, spec.provider, id, at, spec.name, spec.task, spec.owner, *_figures_of(totals))

    def _write_rise(self, spec: AgentSpec, spent: Spent, at: float) -> None:
        key = f"{spec.provider}:{spent.session}"
        rise = spent.total_usd - (SPENT.get(self._db, key) or 0)
        if rise > 0:
            SPENT.put(self._db, key, spent.total_usd)
            self._write(spec, f"spent:{spent.session}:{spent.total_usd!r}", at, Totals(cost_usd=rise))

    def _flush_and_tell(self) -> None:
        self._due = False
        self.flush()
        self.changed()

    def flush(self) -> None:
        """Write the queued rows. If the disk is full, they stay in memory for the next try."""
        if not self._unwritten:
            return
        try:
            with self._db.transaction():
                for write in self._unwritten:
                    write()
        except StorageError as error:
            log.warning("%s", error)
        else:
            self._unwritten.clear()

    def lines(self, **wanted: str) -> list[UsageLine]:
        """All usage so far, filtered by `agent`, `task` and `owner`."""
        self.flush()
        given = {column: wanted[column] for column in ("agent", "task", "owner") if wanted.get(column)}
        return _lines(self._db.execute, " AND ".join(f"{column} = ?" for column in given) or "1", *given.values())

    def dollars(self, owner: str) -> float:
        """What a loop or goal has spent. Uses only an index, since a loop with a cap asks after every model call."""
        self.flush()
        return float(self._db.execute("SELECT TOTAL(cost_usd) FROM usage WHERE owner = ?", owner)[0][0])

    def totals(self, *, agent: str = "", task: str = "", owner: str = "") -> Totals:
        return sum((line.totals for line in self.lines(agent=agent, task=task, owner=owner)), Totals())


def _lines(query: Query, condition: str, *parameters: object) -> list[UsageLine]:
    who = "provider, agent, task, owner"
    rows = query(
        f"SELECT {who}, {_SUMS} FROM usage WHERE {condition} GROUP BY {who} ORDER BY MAX(at) DESC", *parameters
    )
    return [UsageLine(row[0], row[1], row[2], row[3], Totals(*row[4:])) for row in rows]


def read_report(
    path: Path, providers: Iterable[str], windows: Sequence[UsageWindow], now: float, *, everything: bool = False
) -> UsageReport:
    """Usage of the last seven days, or of all time. This blocks, and opens its own connection, so it needs no deck."""
    if not path.exists():
        return _report(lambda *_: (), providers, windows, now, everything)
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("BEGIN")
            return _report(
                lambda sql, *values: connection.execute(sql, values).fetchall(), providers, windows, now, everything
            )
    except sqlite3.Error as error:
        raise StorageError(f"Cannot read the ledger in {path}: {error}. `loopdeck start` says what to do.") from error


def _report(
    query: Query, providers: Iterable[str], windows: Sequence[UsageWindow], now: float, everything: bool
) -> UsageReport:
    week = [date.fromtimestamp(now) - timedelta(days=back) for back in reversed(range(WEEK_DAYS))]
    since = datetime.combine(week[0], datetime.min.time()).timestamp()
    lines = _lines(query, "at >= ?", 0 if everything else since)
    day = "date(at, 'unixepoch', 'localtime')"
    rows = query(f"SELECT provider, {day}, {_SUMS} FROM usage WHERE at >= ? GROUP BY 1, 2", since)
    days = {(row[0], row[1]): Totals(*row[2:]) for row in rows}
    names = dict.fromkeys([*providers, *(line.provider for line in lines), *(each.provider for each in windows)])
    usage = (
        ProviderUsage(
            name,
            tuple(line for line in lines if line.provider == name),
            tuple((each, days.get((name, each.isoformat()), Totals())) for each in week),
            tuple(window for window in windows if window.provider == name),
        )
        for name in names
    )
    return UsageReport(now, None if everything else since, tuple(usage))
