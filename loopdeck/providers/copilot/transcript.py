"""Copilot's log of a conversation, as chat entries, requests, replies and usage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.signals import Replied, RequestSettled, SessionKnown, Signal, ToolRequest
from loopdeck.model.usage import ContextUsage, Usage
from loopdeck.providers.common.jsonl import Record, as_count, as_instant, as_record, as_records, as_text
from loopdeck.providers.common.portion import Portion
from loopdeck.providers.copilot import sessions, tools
from loopdeck.providers.ports import ReadPosition, Session

_TOKEN_KEYS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


def read(session: Session, position: ReadPosition) -> tuple[Sequence[Signal], ReadPosition]:
    path = Path(session.transcript) if session.transcript else sessions.transcript_of(session.env, session.id)
    if not (session.transcript or (session.id and path.exists())):
        return (), position
    if position.get("path") != str(path):
        position = {}
    signals: list[Signal] = [] if session.transcript else [SessionKnown(session.id, str(path))]
    portion = Portion()
    new = portion.tail(path, as_count(position.get("offset")))
    calls, subagents = dict(as_record(position.get("calls"))), dict(as_record(position.get("subagents")))
    for record in new.records:
        kind, data, agent = as_text(record.get("type")), as_record(record.get("data")), as_text(record.get("agentId"))
        if kind == "subagent.started":
            subagents[agent] = as_text(data.get("agentDisplayName"))
        at, subagent = as_instant(record.get("timestamp")), subagents.get(agent) or agent
        signals += (replace(entry, at=at, subagent=subagent) for entry in _entries(kind, data, calls, bool(agent)))
        signals += _requests(kind, data)
        if kind == "session.usage_record":
            signals += _usage(record, as_record(data.get("usage")), at or 0.0)
        elif not agent and (reply := _reply(kind, data)):
            signals.append(Replied(reply))
    signals += portion.ending()
    return signals, {"path": str(path), "offset": new.offset, "calls": calls, "subagents": subagents}


def _entries(kind: str, data: Record, calls: dict[str, str], of_subagent: bool) -> Iterator[ChatEntry]:
    """`calls` has the kind of each tool call that has no result yet, since a result does not name its tool."""
    text = as_text(data.get("content")).strip()
    # Copilot itself also writes as the user, such as to load a skill, and then names a source.
    if kind == "user.message" and text and (of_subagent or data.get("source") in (None, "user")):
        yield ChatEntry("user", text)
    elif kind == "assistant.message":
        if thought := as_text(data.get("reasoningText")).strip():
            yield ChatEntry("thinking", thought)
        if text:
            yield ChatEntry("assistant", text)
        for call in as_records(data.get("toolRequests")):
            tool = calls[as_text(call.get("toolCallId"))] = tools.kind_of(call)
            yield ChatEntry("tool", tools.subject_of(call), tool=tool, diff=tools.diff_of(call))
    elif kind == "tool.execution_complete":
        result = as_record(data.get("result")).get("content") or as_record(data.get("error")).get("message")
        tool = Tool(calls.pop(as_text(data.get("toolCallId")), Tool.OTHER))
        yield ChatEntry("result", as_text(result), tool=tool, failed=data.get("success") is False)
    elif kind == "abort":
        yield ChatEntry("notice", "Interrupted.")
    elif kind == "session.error":
        yield ChatEntry("notice", as_text(data.get("message")) or "The model call failed.", failed=True)
    elif kind == "session.compaction_complete" and data.get("success"):
        yield ChatEntry("notice", "The conversation was compacted.")


def _reply(kind: str, data: Record) -> str:
    """A response that calls no tool ends the turn. It may be split into several messages."""
    is_last = as_count(data.get("chunkIndex")) + 1 >= as_count(data.get("chunkCount"))
    if kind == "assistant.message" and is_last and not data.get("toolRequests"):
        return as_text(data.get("content")).strip()
    return as_text(data.get("summary")).strip() if kind == "session.task_complete" else ""


def _requests(kind: str, data: Record) -> Iterator[Signal]:
    """Only commands and edits, since the dialogs of the others say more than their records do."""
    key, asked = as_text(data.get("requestId")), as_record(data.get("promptRequest"))
    if kind == "permission.completed":
        yield RequestSettled(key)
    elif kind == "permission.requested" and not data.get("resolvedByHook"):
        if asked.get("kind") == "commands":
            yield ToolRequest(key, Tool.RUN, as_text(asked.get("fullCommandText")))
        elif asked.get("kind") == "write":
            yield ToolRequest(key, Tool.EDIT, as_text(asked.get("fileName")), as_text(asked.get("diff")).lstrip("\n"))


def _usage(record: Record, usage: Record, at: float) -> Iterator[Signal]:
    """No dollars: its `cost` is a multiplier for the plan's allowance."""
    prompt, output, cache_read, cache_write = (as_count(usage.get(key)) for key in _TOKEN_KEYS)
    if not prompt + output:
        return
    call = as_text(as_record(usage.get("accounting")).get("usageId")) or as_text(record.get("id"))
    fresh = max(0, prompt - cache_read - cache_write)
    yield Usage(f"copilot:{call}", at, as_text(usage.get("model")), fresh, output, cache_read, cache_write)
    if not record.get("agentId") and usage.get("interactionType") in (None, "conversation-agent"):
        yield ContextUsage(prompt + output, as_count(usage.get("maxPromptTokens")) or None)
