"""pi's session file, as chat entries and usage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.signals import SessionKnown, Signal
from loopdeck.model.usage import Usage
from loopdeck.providers.common.jsonl import (
    Record,
    as_count,
    as_instant,
    as_number,
    as_record,
    as_records,
    as_text,
)
from loopdeck.providers.common.portion import Portion
from loopdeck.providers.pi import sessions, tools
from loopdeck.providers.ports import ReadPosition, Session

_NOTICES = {"compaction": "The conversation was compacted.", "branch_summary": "The conversation was rewound."}
_TOKEN_KEYS = ("input", "output", "cacheRead", "cacheWrite")


def read(session: Session, position: ReadPosition) -> tuple[Sequence[Signal], ReadPosition]:
    path = Path(session.transcript) if session.transcript else sessions.find(session.env, session.cwd, session.id)
    if path is None:
        return (), position
    if position.get("path") != str(path):
        position = {}
    signals: list[Signal] = [] if session.transcript or position else [SessionKnown(session.id, str(path))]
    portion = Portion()
    new = portion.tail(path, as_count(position.get("offset")))
    model = as_text(position.get("model"))
    for record in new.records:
        message = as_record(record.get("message"))
        model = as_text(message.get("model")) or as_text(record.get("modelId")) or model
        signals += _entries(record, message)
        signals += _usage(record, message or record, model)
    return [*signals, *portion.ending()], {"path": str(path), "offset": new.offset, "model": model}


def _entries(record: Record, message: Record) -> Iterator[ChatEntry]:
    at = as_instant(record.get("timestamp"))
    kind, role = as_text(record.get("type")), message.get("role")
    if kind in _NOTICES:
        yield ChatEntry("notice", _NOTICES[kind], at)
    elif kind == "custom_message" and record.get("display"):
        yield ChatEntry("notice", sessions.text_of(record), at)
    elif role == "user":
        yield ChatEntry("user", sessions.text_of(message).strip(), at)
    elif role == "assistant":
        yield from _reply(message, at)
    elif role == "toolResult":
        tool = tools.kind_of(as_text(message.get("toolName")))
        yield ChatEntry("result", sessions.text_of(message), at, tool, failed=message.get("isError") is True)
    elif role == "bashExecution":
        yield ChatEntry("tool", as_text(message.get("command")), at, Tool.RUN)
        yield ChatEntry("result", as_text(message.get("output")), at, Tool.RUN, failed=message.get("exitCode") != 0)


def _reply(message: Record, at: float | None) -> Iterator[ChatEntry]:
    for part in as_records(message.get("content")):
        if text := as_text(part.get("text")).strip():
            yield ChatEntry("assistant", text, at)
        elif thought := as_text(part.get("thinking")).strip():
            yield ChatEntry("thinking", thought, at)
        elif part.get("type") == "toolCall":
            name, arguments = as_text(part.get("name")), as_record(part.get("arguments"))
            subject = tools.subject_of(name, arguments)
            yield ChatEntry("tool", subject, at, tools.kind_of(name), tools.diff_of(name, arguments))
    if message.get("stopReason") == "aborted":
        yield ChatEntry("notice", "Interrupted.", at)
    elif message.get("stopReason") == "error":
        yield ChatEntry("notice", as_text(message.get("errorMessage")) or "The model call failed.", at, failed=True)


def _usage(record: Record, holder: Record, model: str) -> Iterator[Usage]:
    """The usage in any record, since compactions, cache warming and some tools call a model too."""
    usage = as_record(holder.get("usage"))
    fresh, output, cache_read, cache_write = (as_count(usage.get(key)) for key in _TOKEN_KEYS)
    if not fresh + output + cache_read + cache_write:
        return
    stamp = as_text(record.get("timestamp"))
    yield Usage(
        # The entry's id plus its time, since the id alone is too short to be unique. A fork copies both unchanged.
        id=f"pi:{as_text(record.get('id'))}:{stamp}",
        at=as_instant(stamp) or 0.0,
        model=as_text(holder.get("model")) or model,
        input_tokens=fresh,
        output_tokens=output,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        # pi writes zero for a model that has no price.
        cost_usd=as_number(as_record(usage.get("cost")).get("total")) or None,
    )
