"""Writes a conversation's database as agy is reported to."""

import json
import sqlite3
import time
from pathlib import Path

USER, MODEL, TOOL = 14, 15, 132
RUNNING, DONE, CANCELLED, REFUSED = 2, 3, 6, 7


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(fields):
    """Protobuf from a dict by field number; a list repeats the field."""
    data = b""
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                data += varint(number << 3) + varint(value)
            else:
                body = encode(value) if isinstance(value, dict) else value.encode()
                data += varint(number << 3 | 2) + varint(len(body)) + body
    return data


def call(key, name, **arguments):
    return {1: key, 2: name, 3: json.dumps(arguments)}


class Store:
    def __init__(self, home, conversation):
        self.folder, self.conversation = Path(home, ".gemini/antigravity-cli"), conversation
        self.path = self.folder / f"conversations/{conversation}.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.execute("PRAGMA synchronous = OFF")
        self.db.execute("CREATE TABLE IF NOT EXISTS steps (idx INTEGER PRIMARY KEY, step_type, status, step_payload)")
        self.created = {}

    def put(self, kind, status, about, body, index=None):
        if index is None:
            index = self.db.execute("SELECT count(*) FROM steps").fetchone()[0]
            self.created[index] = dict(enumerate(divmod(time.time_ns(), 10**9), 1))
        payload = encode({5: {1: self.created[index], **about}, **body})
        self.db.execute("REPLACE INTO steps VALUES (?, ?, ?, ?)", (index, kind, status, payload))
        return index

    def user(self, text, workspace):
        self.put(USER, DONE, {}, {19: {2: text}})
        line = {"display": text, "timestamp": time.time_ns() // 10**6, "workspace": str(workspace)}
        with (self.folder / "history.jsonl").open("a") as history:
            history.write(json.dumps(line | {"conversationId": self.conversation}) + "\n")

    def model(self, text="", calls=(), thinking="", status=DONE, index=None):
        tokens = {2: 1000, 5: 200, 3: 80, 9: 30, 10: 50}
        return self.put(MODEL, status, {9: tokens}, {20: {1: text, 3: thinking, 7: list(calls)}}, index)

    def tool(self, call, status=DONE, output="", index=None):
        return self.put(TOOL, status, {4: call}, {140: {2: {1: output}}}, index)

    def rewind(self, index):
        self.db.execute("DELETE FROM steps WHERE idx >= ?", (index,))
