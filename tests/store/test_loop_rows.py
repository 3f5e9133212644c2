"""A step writes what it has changed, and the whole state and each whole event can be read again."""

import json
import random
from contextlib import closing
from dataclasses import replace

import pytest

from loopdeck.loop.events import BoardRead
from loopdeck.loop.policy import Policy
from loopdeck.loop.state import Loop, Work
from loopdeck.loop.values import Ticket
from loopdeck.model.loop import Decision, Phase
from loopdeck.runner import loop_rows
from loopdeck.runner.board_changes import BoardChange
from loopdeck.runner.event_kinds import load_event
from loopdeck.runner.journal import Journal
from loopdeck.store.database import Database
from loopdeck.store.documents import UnreadableDocument


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path / "deck.db")) as db:
        yield db


def with_tickets(tickets, state=None):
    return replace(state or Loop(Policy("loop1", ())), tickets={ticket.id: ticket for ticket in tickets})


def test_states_and_readings_come_back_whole_and_in_order_whatever_changes(db):
    chance, journal = random.Random(1), Journal(db)
    loop_rows.put(db, "loop10", other := with_tickets([Ticket("T-1", "Another loop's")]))
    # As 0.1.0 stored it.
    loop_rows.LOOP.put(db, "loop1", state := with_tickets([Ticket("T-1", "First")]))
    readings, tickets = [], []
    for step in range(60):
        # Dumps, since dictionaries are equal in any order.
        assert loop_rows.LOOP.dump(loop_rows.load(db, "loop1")) == loop_rows.LOOP.dump(state)
        ticket = Ticket(f"T-{chance.randrange(12)}", f"Text {step}")
        tickets = [each for each in tickets if each.id != ticket.id]
        works = {id: work for id, work in state.works.items() if id != ticket.id}
        if chance.random() < 0.7:
            tickets.insert(chance.randint(0, len(tickets)), ticket)
        else:
            works[ticket.id] = Work(ticket, Phase.LANDED, step)
        decisions = (*state.decisions, Decision(f"D{step}", step, "control", "Why"))
        before, state = state, with_tickets(tickets, replace(state, works=works, decisions=decisions))
        readings.append(BoardRead(step, tuple(tickets), tuple(works), {ticket.id: "Edited"}))
        journal.commit("loop1", before, BoardChange.between(*readings[-2:]) if step else readings[0], state, [], [])
    assert [load_event(row.kind, json.dumps(row.fields())) for row in journal.with_events("loop1")] == readings
    assert loop_rows.load(db, "loop10") == other
    db.put("order", "loop1/ticket", "")
    with pytest.raises(UnreadableDocument, match="damaged"):
        loop_rows.load(db, "loop1")


def test_a_landing_writes_as_little_on_a_large_board_as_on_a_small_one(db):
    def written(size):
        tickets = tuple(Ticket(f"T-{number}", "Sum it up") for number in range(size))
        loop_rows.put(db, "loop1", before := with_tickets(tickets))
        after = (tickets[0], replace(tickets[2], started=True), *tickets[3:])
        change = BoardChange.between(BoardRead(0, tickets), BoardRead(1, after, ("T-1",)))
        statements = []
        db._connection.set_trace_callback(statements.append)
        Journal(db).commit("loop1", before, change, with_tickets(after), [], [])
        return sum(map(len, statements))

    assert written(1000) < 1.01 * written(10)
