"""Writes a conversation of any size, in the form of each provider."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from loopdeck.providers.ports import Session
from tests.providers.agy import store

FIXTURES = Path(__file__).parent / "fixtures"
ID = "01a2ac9a-cd74-7053-87f9-4d1fa2e02ee8"
OUTPUT = "tests/cart/test_totals.py PASSED\n" * 150
PROVIDERS = ("claude", "codex", "pi", "copilot", "opencode", "agy")


def write(provider, home, size):
    """Returns the session that reads it."""
    path = home / f"{provider}.jsonl"
    if provider == "opencode":
        _opencode(path := home / "opencode.db", size // len(OUTPUT))
    elif provider == "agy":
        _agy(home, size // len(OUTPUT))
    else:
        first, _, rest = (FIXTURES / provider / "transcript.jsonl").read_bytes().partition(b"\n")
        path.write_bytes(first + b"\n" + rest * (size // len(rest)))
    return Session(home, {"HOME": str(home)}, ID, str(path))


def _opencode(path, calls):
    """Every third call is a subagent's."""
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(f"""PRAGMA synchronous = OFF;
            CREATE TABLE session (id PRIMARY KEY, parent_id, title);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, data);
            CREATE INDEX by_session ON message (session_id, time_created, id);
            CREATE INDEX by_message ON part (message_id, id);
            INSERT INTO session VALUES ('{ID}', NULL, 'Shop'), ('child', '{ID}', 'Survey');""")
        for number in range(1, calls + 1):
            info = {"role": "assistant", "time": {"completed": number}, "tokens": {"output": 80}}
            state = {"status": "completed", "input": {"command": f"pytest {number}"}, "output": OUTPUT}
            part, session = {"type": "tool", "tool": "bash", "state": state}, ID if number % 3 else "child"
            db.execute("INSERT INTO message VALUES (?, ?, ?, ?)", (f"m{number}", session, number, json.dumps(info)))
            db.execute("INSERT INTO part VALUES (?, ?, ?)", (f"p{number}", f"m{number}", json.dumps(part)))


def _agy(home, calls):
    steps = store.Store(home, ID)
    with closing(steps.db):
        steps.db.execute("BEGIN")
        for number in range(calls):
            call = store.call(f"c{number}", "run_command", CommandLine=f"pytest {number}")
            steps.created |= {2 * number + half: {1: number + 1, 2: half} for half in (0, 1)}
            steps.model(calls=[call], index=2 * number)
            steps.tool(call, output=OUTPUT, index=2 * number + 1)
        steps.db.execute("COMMIT")
