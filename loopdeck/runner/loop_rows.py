"""Stores a loop's state in several rows, so that a step writes what it has changed, whatever the size of the board.

Each started task, waiting task and decision has a row of its own. A loop that 0.1.0 stored has them all in one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from loopdeck.loop.state import Loop, Work
from loopdeck.loop.values import Ticket
from loopdeck.model.frozen import frozen
from loopdeck.model.loop import Decision
from loopdeck.store.database import Database
from loopdeck.store.documents import Document, UnreadableDocument, Upgrade

LOOP = Document("loop", Loop, Upgrade(dict, drops=("unstartable", "works.*.false_starts")))
WORK, TICKET, DECISION = Document("work", Work), Document("ticket", Ticket), Document("decision", Decision)
ORDER = Document("order", str)
"""The ids of one part's rows, a line each. Those that have left stay listed until the order changes."""


@frozen
class _Part:
    document: Document[Any]
    of: Callable[[Loop], Any]

    def by_id(self, state: Loop) -> Mapping[str, object]:
        held = self.of(state) or {}
        return held if isinstance(held, dict) else {each.id: each for each in held}


_PARTS = (
    _Part(WORK, lambda state: state.works),
    _Part(TICKET, lambda state: state.tickets),
    _Part(DECISION, lambda state: state.decisions),
)
_OF_RUN = "key > ?1 || '/' AND key < ?1 || '0'"
"""The keys that begin with a run's name and a slash, in a form that the index serves."""


def put(db: Database, run: str, state: Loop, stored: Loop | None = None) -> None:
    """`stored` is the state that the rows hold now. Call this in a transaction."""
    is_split = db.execute("SELECT 1 FROM documents WHERE kind = ? AND key = ?", ORDER.kind, f"{run}/{WORK.kind}")
    if stored is None or not is_split:
        stored = None
        for kind in (ORDER.kind, *(part.document.kind for part in _PARTS)):
            db.execute(f"DELETE FROM documents WHERE kind = ?2 AND {_OF_RUN}", run, kind)
    for part in _PARTS:
        if stored is None or part.of(stored) is not part.of(state):
            _put_part(db, run, part.document, part.by_id(stored) if stored else None, part.by_id(state))
    LOOP.put(db, run, replace(state, works={}, tickets=state.tickets and {}, decisions=()))


def _put_part(
    db: Database, run: str, document: Document[Any], before: Mapping[str, object] | None, now: Mapping[str, object]
) -> None:
    old = before or {}
    for id, value in now.items():
        if (earlier := old.get(id)) is not value and earlier != value:
            document.put(db, f"{run}/{id}", value)
    for id in old.keys() - now.keys():
        document.delete(db, f"{run}/{id}")
    if before is None or [id for id in old if id in now] != list(now):
        ORDER.put(db, f"{run}/{document.kind}", "\n".join(now))


def load(db: Database, run: str) -> Loop:
    """Raises `UnreadableDocument`."""
    # One query, so that a command does not read half of a running deck's step.
    kinds = ", ".join(f"'{document.kind}'" for document in (ORDER, WORK, TICKET, DECISION))
    found = db.execute(
        f"SELECT kind, key, data FROM documents WHERE kind IN ({kinds}) AND {_OF_RUN} OR kind = ?2 AND key = ?1",
        run,
        LOOP.kind,
    )
    rows = {(kind, key.partition("/")[2]): data for kind, key, data in found}
    state = LOOP.load(rows.get((LOOP.kind, ""), ""))
    if not rows.keys() - {(LOOP.kind, "")}:
        return state

    def part(document: Document[Any]) -> dict[str, Any]:
        order = str(rows.get((ORDER.kind, document.kind), "")).split("\n")
        ids = [id for id in order if (document.kind, id) in rows]
        if len(ids) != sum(kind == document.kind for kind, _ in rows):
            raise UnreadableDocument(f"is damaged (the order of its {document.kind} rows is incomplete)")
        return {id: document.load(rows[document.kind, id]) for id in ids}

    tickets = None if state.tickets is None else part(TICKET)
    return replace(state, works=part(WORK), tickets=tickets, decisions=tuple(part(DECISION).values()))
