import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopdeck.agents import records
from loopdeck.agents.inbox import Inbox
from loopdeck.agents.outbox import Outbox
from loopdeck.loop.view import view
from loopdeck.runner.event_kinds import load_event
from loopdeck.runner.journal import SAID, Journal
from loopdeck.store.database import Database


@pytest.mark.parametrize("dump", sorted((Path(__file__).parent / "fixtures").glob("*.sql")), ids=lambda path: path.stem)
def test_a_store_of_each_released_format_opens_whole(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "deck.db")) as connection:
        connection.executescript(dump.read_text())
    with closing(Database(tmp_path / "deck.db")) as db:
        journal = Journal(db)
        record, state = journal.load("loop1")
        shown = view(state)
        assert (record.charter.gate, record.target.branch) == (("test ! -e broken",), "main")
        assert [task.id for task in (*shown.landed, *shown.hold)] == ["T-1", "T-3"]
        assert [(lane.name, lane.task) for lane in shown.lanes] == [("w2", "T-2")]
        events = [load_event(each.kind, each.data) for each in journal.with_events("loop1") if each.kind != SAID]
        assert "CandidateTaken" in {type(event).__name__ for event in events}
        assert [(each.spec.name, each.spec.branch) for each in records.load_all(db)] == [
            ("w2", ""),
            ("login", "loopdeck/login"),
        ]
        assert [item.card.text for item in Inbox(db).items()] == ["make"]
        assert [message.text for message in Outbox(db, "login").waiting] == ["Add a test"]
