"""Follows a conversation and its subagents through their rollout files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from loopdeck.model.chat import ChatEntry, RecentEntries, Tool
from loopdeck.model.signals import Background, PromptTaken, Replied, SessionKnown, Signal, ToolRequest
from loopdeck.model.usage import ContextUsage, Usage, UsageWindow
from loopdeck.providers.codex import items, rollouts
from loopdeck.providers.common.jsonl import Record, as_count, as_instant, as_number, as_record, as_text, each_line
from loopdeck.providers.common.portion import Portion
from loopdeck.providers.ports import ReadPosition, Session

_FIVE_HOURS_MIN, _WEEK_MIN, _SLACK_MIN = 300, 10080, 5
_MOST_ANCESTORS = 20


def read(session: Session, position: ReadPosition) -> tuple[list[Signal], ReadPosition]:
    signals: list[Signal] = []
    if found := rollouts.current(session):
        known = SessionKnown(rollouts.thread_of(found), str(found))
        if session.id:
            # The owner switched conversations in the pane. The next call reads the new one from its start.
            return [known], {}
        signals.append(known)
        session = replace(session, id=known.id, transcript=known.transcript)
    paths = rollouts.files(session.env, session.id) or [*map(Path, filter(None, [session.transcript]))]
    if paths and not session.transcript:
        signals.append(SessionKnown(session.id, str(paths[0])))
    offsets = dict(as_record(position.get("offsets")))
    subagents = dict(as_record(position.get("subagents")))
    aside = as_text(position.get("aside"))
    portion = Portion()
    for path in paths:
        for record in _new(path, offsets, portion):
            news = list(_own(session, record, subagents, aside))
            aside = _still_aside(aside, record, news)
            signals += news
    for id, path in _subagent_files(session.env, subagents):
        for record in _new(path, offsets, portion):
            _note_subagent(record, subagents)
            signals += _of_subagent(record, subagents[id]["name"])
            event = as_record(record.get("payload")).get("type")
            if event in ("task_started", "task_complete", "turn_aborted"):
                since = as_instant(record.get("timestamp")) if event == "task_started" else None
                subagents[id] = {**subagents[id], "since": since}
    # Codex ends a turn while subagents still work. Subagents from before this launch died with the old process.
    running = any(each["since"] is not None and each["since"] >= session.started_at for each in subagents.values())
    if portion.is_full:
        running = position.get("running", False)
    elif running != position.get("running", False):
        signals.append(Background(running))
    signals += portion.ending()
    return signals, {"offsets": offsets, "subagents": subagents, "running": running, "aside": aside}


def _still_aside(aside: str, record: Record, news: list[Signal]) -> str:
    """The open non-blocking question.

    It is dropped once a message answers it, the model works on, or a reply has it.
    """
    moved_on = any(
        isinstance(each, Replied) or (isinstance(each, ChatEntry) and each.kind in ("user", "tool")) for each in news
    )
    return items.asked_aside(as_record(record.get("payload"))) or ("" if moved_on else aside)


def _new(path: Path, offsets: dict[str, int], portion: Portion) -> tuple[Record, ...]:
    more = portion.tail(path, as_count(offsets.get(path.name)))
    offsets[path.name] = more.offset
    return more.records


def _own(session: Session, record: Record, subagents: dict[str, Record], aside: str) -> Iterator[Signal]:
    payload = as_record(record.get("payload"))
    _note_subagent(record, subagents)
    if record.get("type") == "session_meta" and payload.get("history_base"):
        if payload.get("forked_from_id") and not _is_rewind(session, payload):
            yield from RecentEntries(entries=_inherited(session.env, payload, _MOST_ANCESTORS))
        else:
            yield ChatEntry("notice", "Rewound to an earlier prompt", as_instant(record.get("timestamp")))
    for entry in _entries(record):
        yield entry
        if entry.kind == "user":
            yield PromptTaken(entry.text)
        elif entry.tool is Tool.PLAN and payload.get("type") == "item_completed":
            yield ToolRequest("plan", Tool.PLAN, entry.text)
    yield from _usage(record)
    if payload.get("type") == "task_complete" and not payload.get("error"):
        # Add the open question to the reply, since Codex removes its menu at the end of the turn, perhaps unseen.
        yield Replied("\n\n".join(filter(None, (as_text(payload.get("last_agent_message")), aside))))
    elif payload.get("type") == "token_count":
        yield from _windows(as_record(payload.get("rate_limits")), as_instant(record.get("timestamp")) or 0.0)
        if info := as_record(payload.get("info")):
            used = as_count(as_record(info.get("last_token_usage")).get("total_tokens"))
            yield ContextUsage(used, as_count(info.get("model_context_window")) or None)


def _is_rewind(session: Session, about: Record) -> bool:
    """Whether the file goes on from another file of the same conversation."""
    base = as_text(as_record(about.get("history_base")).get("thread_id"))
    return any(rollouts.thread_of(path) == session.id for path in rollouts.files(session.env, base))


def _inherited(env: Mapping[str, str], about: Record, depth: int) -> Iterator[ChatEntry]:
    """The chat entries that a fork inherits. Their usage is left out, as the original conversation has counted it."""
    base = as_record(about.get("history_base"))
    id = as_text(base.get("thread_id"))
    path = next((path for path in rollouts.files(env, id) if path.stem.endswith(id)), None)
    if path and depth:
        yield from _inherited(env, rollouts.meta(path), depth - 1)
        for line in each_line(path):
            for record in line.records:
                yield from _entries(record)
            if line.offset >= as_count(base.get("end_byte_offset")):
                break


def _note_subagent(record: Record, subagents: dict[str, Record]) -> None:
    item = as_record(as_record(record.get("payload")).get("item"))
    if item.get("type") == "SubAgentActivity" and item.get("kind") == "started":
        name = as_text(item.get("agent_path")).removeprefix("/root/") or "subagent"
        since = as_instant(record.get("timestamp"))
        subagents.setdefault(as_text(item.get("agent_thread_id")), {"name": name, "since": since})


def _subagent_files(env: Mapping[str, str], subagents: dict[str, Record]) -> Iterator[tuple[str, Path]]:
    """Each subagent's id and file, including subagents that are added during the iteration."""
    seen: set[str] = set()
    while unseen := [id for id in subagents if id not in seen]:
        seen.update(unseen)
        for id in unseen:
            path = subagents[id].get("path") or next(iter(rollouts.files(env, id)), None)
            if path:
                subagents[id] = {**subagents[id], "path": str(path)}
                yield id, Path(path)


def _of_subagent(record: Record, name: str) -> Iterator[Signal]:
    for entry in _entries(record):
        yield replace(entry, subagent=name)
    yield from _usage(record)


def _entries(record: Record) -> Iterator[ChatEntry]:
    for entry in items.entries(as_text(record.get("type")), as_record(record.get("payload"))):
        yield replace(entry, at=as_instant(record.get("timestamp")))


def _usage(record: Record) -> Iterator[Usage]:
    payload = as_record(record.get("payload"))
    if record.get("type") != "token_usage_record":
        return
    usage = as_record(payload.get("usage"))
    cached, written = as_count(usage.get("cached_input_tokens")), as_count(usage.get("cache_write_input_tokens"))
    id = as_text(payload.get("response_id")) or f"{as_text(payload.get('thread_id'))}:{record.get('ordinal')}"
    yield Usage(
        id,
        as_instant(record.get("timestamp")) or 0.0,
        as_text(payload.get("model")),
        input_tokens=max(0, as_count(usage.get("input_tokens")) - cached - written),
        output_tokens=as_count(usage.get("output_tokens")),
        cache_read_tokens=cached,
        cache_write_tokens=written,
    )


def _windows(limits: Record, read_at: float) -> Iterator[UsageWindow]:
    id = as_text(limits.get("limit_id"))
    group = "default" if id in ("", "codex") else as_text(limits.get("limit_name")) or id
    # Tell the limits apart by their length, since which one is weekly depends on the subscription.
    for window in map(as_record, (limits.get("primary"), limits.get("secondary"))):
        used, minutes = as_number(window.get("used_percent")), as_count(window.get("window_minutes"))
        weekly = abs(minutes - _WEEK_MIN) <= _SLACK_MIN
        if used is not None and (weekly or abs(minutes - _FIVE_HOURS_MIN) <= _SLACK_MIN):
            left, resets_at = min(100.0, max(0.0, 100 - used)), as_number(window.get("resets_at"))
            yield UsageWindow("codex", group, "weekly" if weekly else "five_hour", left, resets_at, read_at)
