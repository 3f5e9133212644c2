"""A conversation in OpenCode's database, as chat entries and usage.

Its rows change while a message is written. So the position has, for the conversation and each subagent's, the last
message that is finished, and the keys of what has been read of the later ones.
"""

from __future__ import annotations

import heapq
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from loopdeck.model.chat import ChatEntry
from loopdeck.model.frozen import frozen
from loopdeck.model.signals import Replied, Signal
from loopdeck.model.usage import ContextUsage, Usage
from loopdeck.providers.common.jsonl import Record, as_count, as_number, as_record, as_text, as_texts, json_object
from loopdeck.providers.common.portion import Portion
from loopdeck.providers.opencode import database, tools
from loopdeck.providers.ports import ReadPosition, Session

_FAMILY = """WITH RECURSIVE family(id, title) AS (
                 SELECT id, '' FROM session WHERE id = ?
                 UNION SELECT session.id, session.title FROM session JOIN family ON session.parent_id = family.id
             ) SELECT id, title FROM family"""
_MESSAGES = "SELECT time_created, id, data FROM message WHERE session_id = ? AND (time_created, id) > (?, ?)"
_PARTS = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id"


@frozen
class _Message:
    session: str
    created_ms: int
    id: str
    info: Record
    finished: bool

    @property
    def is_reply(self) -> bool:
        return self.info.get("role") == "assistant"

    @property
    def completed_ms(self) -> int:
        return _completed_ms(self.info)


def read(session: Session, position: ReadPosition) -> tuple[Sequence[Signal], ReadPosition]:
    if not session.id:
        return (), position
    signals: list[Signal] = []
    after, portion = dict(position), Portion()
    try:
        with database.reading(Path(session.transcript or database.default_path(session.env))) as connection:
            subagents = dict(connection.execute(_FAMILY, (session.id,)).fetchall())
            streams = [_unread(connection, id, as_record(position.get(id))) for id in subagents]
            for message in heapq.merge(*streams, key=lambda message: message.created_ms):
                id = message.session
                new, after[id] = _take(connection, message, subagents[id], as_record(after.get(id)), portion)
                signals += new
                if portion.is_full:
                    break
    except sqlite3.Error:
        return (), position
    return [*signals, *portion.ending()], after


def tokens_of(record: Record) -> tuple[int, int, int, int]:
    """Fresh input, output with reasoning, cache reads and cache writes."""
    tokens = as_record(record.get("tokens"))
    cache, output = as_record(tokens.get("cache")), as_count(tokens.get("output")) + as_count(tokens.get("reasoning"))
    return as_count(tokens.get("input")), output, as_count(cache.get("read")), as_count(cache.get("write"))


def _unread(connection: sqlite3.Connection, session: str, position: Record) -> Iterator[_Message]:
    since = (session, *(position.get("last") or [0, ""]))
    with closing(connection.execute(f"{_MESSAGES} ORDER BY time_created DESC, id DESC", since)) as rows:
        newest_reply = next(((at, id) for at, id, data in rows if json_object(data).get("role") == "assistant"), ())
    for at, id, data in connection.execute(f"{_MESSAGES} ORDER BY time_created, id", since):
        info = json_object(data)
        # Whatever comes before a later reply is finished, even if OpenCode was ended in the middle of it.
        finished = (at, id) < newest_reply or ((at, id) == newest_reply and _completed_ms(info) > 0)
        yield _Message(session, at, id, info, finished)


def _take(
    connection: sqlite3.Connection, message: _Message, subagent: str, position: Record, portion: Portion
) -> tuple[list[Signal], Record]:
    parts = connection.execute(_PARTS, (message.id,)).fetchall()
    seen = set(as_texts(position.get("seen")))
    keyed = list(_signals(message, {key: json_object(part) for key, part in parts}))
    found = [
        replace(signal, subagent=subagent) if isinstance(signal, ChatEntry) else signal
        for key, signal in keyed
        if key not in seen and (not subagent or isinstance(signal, ChatEntry | Usage))
    ]
    keys = {key for key, _ in keyed}
    if not message.finished:
        # It is read again next time, so it does not count: a large one would fill every portion.
        return found, {**position, "seen": sorted(seen | keys)}
    portion.count(sum(len(part) for _, part in parts))
    return found, {"last": [message.created_ms, message.id], "seen": sorted(seen - keys)}


def _completed_ms(info: Record) -> int:
    return as_count(as_record(info.get("time")).get("completed"))


def _signals(message: _Message, parts: dict[str, Record]) -> Iterator[tuple[str, Signal]]:
    at, info, said = message.created_ms / 1000, message.info, []
    for key, part in parts.items():
        kind, text = part.get("type"), as_text(part.get("text")).strip()
        whole = message.finished or not message.is_reply or "end" in as_record(part.get("time"))
        if kind == "tool":
            yield from _call(key, part, at)
        elif kind == "compaction":
            yield key, ChatEntry("notice", "The conversation was compacted.", at)
        elif kind == "reasoning" and text and whole:
            yield key, ChatEntry("thinking", text, at)
        elif kind == "text" and text and whole and not (part.get("synthetic") or info.get("summary") is True):
            said.append(text)
            yield key, ChatEntry("assistant" if message.is_reply else "user", text, at)
    if message.finished and message.is_reply:
        yield from ((message.id, signal) for signal in _ending(message, "\n\n".join(said)))


def _call(key: str, part: Record, at: float) -> Iterator[tuple[str, ChatEntry]]:
    name, state = as_text(part.get("tool")), as_record(part.get("state"))
    status, arguments, tool = state.get("status"), as_record(state.get("input")), tools.kind_of(name)
    if status != "pending":
        yield key, ChatEntry("tool", tools.subject_of(name, arguments), at, tool, tools.diff_of(name, arguments))
    if status in ("completed", "error"):
        failed = status == "error" or bool(as_record(state.get("metadata")).get("exit"))
        output = as_text(state.get("error") or state.get("output"))
        yield f"{key} result", ChatEntry("result", output, at, tool, failed=failed)


def _ending(message: _Message, said: str) -> Iterator[Signal]:
    info, at = message.info, (message.completed_ms or message.created_ms) / 1000
    error, tokens = as_record(info.get("error")), tokens_of(info)
    if error.get("name") == "MessageAbortedError":
        yield ChatEntry("notice", "Interrupted.", at)
    elif error:
        why = as_text(as_record(error.get("data")).get("message")) or "The model call failed."
        yield ChatEntry("notice", why, at, failed=True)
    if any(tokens):
        # A fork gives each message a new id, and keeps its times. The cost is zero for a model that has no price.
        id = f"opencode:{message.created_ms}:{message.completed_ms}:{sum(tokens)}"
        yield Usage(id, at, as_text(info.get("modelID")), *tokens, as_number(info.get("cost")) or None)
        yield ContextUsage(sum(tokens))
    if said and not error and info.get("finish") not in (None, "tool-calls"):
        yield Replied(said)
