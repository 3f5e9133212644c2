"""A conversation and its subagents, read from their transcripts as they grow."""

from __future__ import annotations

import heapq
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from loopdeck.model.chat import ChatEntry
from loopdeck.model.signals import Replied, RequestSettled, SessionKnown, Signal
from loopdeck.model.usage import ContextUsage, Usage
from loopdeck.providers.claude.calls import ClaudeToolCall
from loopdeck.providers.claude.events import ASKED_WHOLE, context_tokens
from loopdeck.providers.claude.folders import find_transcript, message_text
from loopdeck.providers.common.jsonl import (
    Record,
    Tail,
    as_count,
    as_instant,
    as_record,
    as_records,
    as_text,
    content_text,
    each_line,
    json_object,
)
from loopdeck.providers.common.portion import Portion
from loopdeck.providers.ports import ReadPosition, Session

_MAX_RESULT = 32_000
"""A little more than Claude Code keeps of a command's output, whose end usually says the most."""
_TAGGED = re.compile(r"<(command-name|bash-input|bash-stdout|local-command-stdout|summary)>(.*?)</\1>", re.S)
_OWN_TAGS = ("<command-", "<bash-", "<local-command-", "<task-notification>", "<system-reminder>")
_STYLE = re.compile(r"\x1b\[[\d;]*m")


def read(session: Session, position: ReadPosition) -> tuple[Sequence[Signal], ReadPosition]:
    """Read what is new. The position has an entry per file: its offset, its open calls, and its last usage."""
    signals: list[Signal] = []
    path = Path(session.transcript) if session.transcript else None
    if session.id and not (path and path.exists()):
        path = find_transcript(session.env, session.cwd, session.id)
        signals = [SessionKnown(session.id, str(path))] if path else []
    if path is None:
        return (), position
    places, portion = dict(position), Portion()
    files = (path, *_subagent_files(path))
    streams = [_timed_lines(file, as_count(as_record(places.get(file.name)).get("offset"))) for file in files]
    readers: dict[Path, _TranscriptReader] = {}
    for at, file, line in heapq.merge(*streams, key=lambda timed: timed[0]):
        place = {} if line.restarted else as_record(places.get(file.name))
        if file not in readers or line.restarted:
            readers[file] = _TranscriptReader(place, "" if file is path else _subagent_name(file))
        reader = readers[file]
        signals += reader.take(line.records, at)
        places[file.name] = {"offset": line.offset, "calls": reader.calls, "usage": reader.usage}
        portion.count(line.offset - as_count(place.get("offset")))
        if portion.is_full:
            break
    return [*signals, *portion.ending()], places


def _subagent_files(transcript: Path) -> list[Path]:
    folder = transcript.with_suffix("")
    return sorted(folder.glob("subagents/**/agent-*.jsonl")) if os.path.isdir(folder) else []


def _timed_lines(file: Path, offset: int) -> Iterator[tuple[float, Path, Tail]]:
    """A line that has no time gets that of the line before it."""
    at = 0.0
    for line in each_line(file, offset):
        for record in line.records:
            at = as_instant(record.get("timestamp")) or at
        yield at, file, line


def _subagent_name(transcript: Path) -> str:
    try:
        meta = json_object(transcript.with_suffix(".meta.json").read_bytes())
    except OSError:
        meta = {}
    return as_text(meta.get("description")) or as_text(meta.get("agentType")) or transcript.stem


class _TranscriptReader:
    def __init__(self, place: Record, subagent: str) -> None:
        self.calls: dict[str, Any] = dict(as_record(place.get("calls")))
        self.usage: Any = place.get("usage")
        self._subagent = subagent
        self._at = 0.0

    def take(self, records: Sequence[Record], at: float) -> list[Signal]:
        self._at = at
        return [signal for record in records for signal in self._signals(record)]

    def _entry(self, kind: Any, text: str, **more: Any) -> ChatEntry:
        return ChatEntry(kind, text, self._at or None, subagent=self._subagent, **more)

    def _signals(self, record: Record) -> Iterator[Signal]:
        match record.get("type"):
            case "assistant" if record.get("isApiErrorMessage"):
                yield self._entry("notice", message_text(record), failed=True)
            case "assistant":
                yield from self._assistant(as_record(record.get("message")))
            case "user" if not record.get("isMeta") and not record.get("isCompactSummary"):
                yield from self._user(record)
            case "attachment":
                queued = as_record(record.get("attachment"))
                if queued.get("type") == "queued_command":
                    yield from self._prompt(content_text(queued.get("prompt")))
            case "system" if record.get("subtype") == "compact_boundary":
                yield self._entry("notice", "Conversation compacted")
                left = as_count(as_record(record.get("compactMetadata")).get("postTokens"))
                if left and not self._subagent:
                    yield ContextUsage(left)

    def _assistant(self, message: Record) -> Iterator[Signal]:
        if message.get("model") == "<synthetic>":
            return
        for block in as_records(message.get("content")):
            if block.get("type") == "tool_use":
                call = ClaudeToolCall.of(block.get("name"), block.get("input"))
                if call.tool in ASKED_WHOLE:
                    self.calls[as_text(block.get("id"))] = call.key
                yield self._entry("tool", call.text, tool=call.tool, diff=call.diff())
            elif text := as_text(block.get("text")).strip():
                yield self._entry("assistant", text)
                if message.get("stop_reason") == "end_turn" and not self._subagent:
                    yield Replied(text, without_hooks=True)
            elif text := as_text(block.get("thinking")).strip():
                yield self._entry("thinking", text)
        usage, id = as_record(message.get("usage")), as_text(message.get("id"))
        keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        fresh, output, cache_read, cache_write = counts = [as_count(usage.get(key)) for key in keys]
        # Skip repeats, since each block of a message repeats its usage, and empty ones, which a fork's copy may have.
        if id and any(counts) and self.usage != [id, *counts]:
            self.usage = [id, *counts]
            yield Usage(id, self._at, as_text(message.get("model")), fresh, output, cache_read, cache_write)
            if not self._subagent:
                yield ContextUsage(context_tokens(usage))

    def _user(self, record: Record) -> Iterator[Signal]:
        for block in as_records(as_record(record.get("message")).get("content")):
            if block.get("type") == "tool_result":
                # No hook fires for a refused call, so the end of a request is taken from the transcript.
                if key := as_text(self.calls.pop(as_text(block.get("tool_use_id")), "")):
                    yield RequestSettled(key)
                text = content_text(block.get("content"))
                cut = text if len(text) <= _MAX_RESULT else text[:_MAX_RESULT] + "…"
                yield self._entry("result", cut, failed=block.get("is_error") is True)
        yield from self._prompt(message_text(record))

    def _prompt(self, text: str) -> Iterator[Signal]:
        if text.startswith(_OWN_TAGS):
            if (tagged := _TAGGED.search(text)) and tagged[2].strip():
                yield self._entry("notice", "!" * (tagged[1] == "bash-input") + _STYLE.sub("", tagged[2]).strip())
        elif text.startswith("[Request interrupted"):
            yield self._entry("notice", "Interrupted")
        elif text.strip():
            yield self._entry("user", text.strip())
