"""Reads a conversation's database as chat entries, usage and requests. A row can change until it is finished."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.signals import Replied, RequestSettled, SessionKnown, Signal
from loopdeck.model.usage import ContextUsage, Usage
from loopdeck.providers.agy import conversations
from loopdeck.providers.agy.steps import DONE, MODEL, TOOL, USER, ConversationStep, read_steps
from loopdeck.providers.agy.tools import request_of
from loopdeck.providers.common.jsonl import as_record
from loopdeck.providers.common.portion import Portion
from loopdeck.providers.ports import ReadPosition, Session

_OPEN_STEPS = 200
"""How many unfinished steps are read again. A step with an unknown final status would look unfinished for ever."""


def read(session: Session, position: ReadPosition) -> tuple[Sequence[Signal], ReadPosition]:
    conversation = session.id or conversations.discover(session)
    if not conversation:
        return (), position
    path = conversations.database(session.env, conversation)
    if position.get("conversation") != conversation:
        position = {}
    signals: list[Signal] = [] if session.id else [SessionKnown(conversation, str(path))]
    portion = Portion()
    news, main = _follow(path, as_record(position.get("main")), portion)
    signals += news
    subagents: dict[str, ReadPosition] = {name: {} for name in _subagents_in(news)}
    subagents |= as_record(position.get("subagents"))
    subagents.pop(conversation, None)
    for name, place in subagents.items():
        if portion.is_full:
            break
        news, subagents[name] = _follow(conversations.database(session.env, name), place, portion)
        # Drop a subagent's reply and context size, which say nothing about the main agent's turn.
        signals += (
            replace(signal, subagent=name[:8]) if isinstance(signal, ChatEntry) else signal
            for signal in news
            if not isinstance(signal, Replied | ContextUsage)
        )
    return [*signals, *portion.ending()], {"conversation": conversation, "main": main, "subagents": subagents}


def _subagents_in(signals: list[Signal]) -> Iterator[str]:
    for signal in signals:
        if isinstance(signal, ChatEntry) and (signal.kind, signal.tool) == ("result", Tool.SUBAGENT):
            yield from conversations.UUID.findall(signal.text)


def _follow(path: Path, place: ReadPosition, portion: Portion) -> tuple[list[Signal], ReadPosition]:
    """`place` holds the last step that was seen, its time, and the steps that were not finished."""
    last, last_ns, waiting = place.get("last", -1), place.get("last_ns", 0), place.get("open", [])
    steps = read_steps(path, last, waiting, portion)
    if steps is None:
        return [], place
    signals: list[Signal] = []
    if last >= 0 and not any(step.index == last and (step.at_ns == last_ns or last in waiting) for step in steps):
        # The conversation was rewound, which deletes rows and reuses their numbers, so find the last one that is left.
        last = _last_step_by(path, last_ns)
        steps = None if last is None else read_steps(path, last, waiting, portion)
        if steps is None:
            return [], place
        signals.append(ChatEntry("notice", "The conversation was rewound."))
    news = [step for step in steps if step.index > last or step.index in waiting]
    for step in news:
        if step.finished:
            signals += _signals(step)
        elif step.kind == TOOL and step.index not in waiting:
            signals += map(request_of, step.payload.parts(5, 4))
    if not steps:
        return signals, {}
    still_open = [step.index for step in news if not step.finished][-_OPEN_STEPS:]
    return signals, {"last": steps[-1].index, "last_ns": steps[-1].at_ns, "open": still_open}


def _last_step_by(path: Path, at_ns: int) -> int | None:
    """The index of the last step from that time or before, or -1. None while the database cannot be read."""
    found, first = -1, 0
    while steps := read_steps(path, first, [], Portion()):
        found = max((step.index for step in steps if step.at_ns <= at_ns), default=found)
        first = steps[-1].index + 1
    return None if steps is None else found


def _signals(step: ConversationStep) -> Iterator[Signal]:
    at, payload = step.at_ns / 1e9, step.payload
    if step.kind == USER:
        yield ChatEntry("user", payload.text(19, 2), at)
    elif step.kind == MODEL:
        yield from _reply(step, at)
    elif step.kind == TOOL:
        for call in map(request_of, payload.parts(5, 4)):
            yield RequestSettled(call.id)
            yield ChatEntry("result", payload.text(140, 2, 1), at, call.tool, failed=step.status != DONE)


def _reply(step: ConversationStep, at: float) -> Iterator[Signal]:
    payload = step.payload
    text, calls = payload.text(20, 1).strip(), [request_of(call) for call in payload.parts(20, 7)]
    if thought := payload.text(20, 3).strip():
        yield ChatEntry("thinking", thought, at)
    if text:
        yield ChatEntry("assistant", text, at)
    for call in calls:
        yield ChatEntry("tool", call.text, at, call.tool, call.diff)
    if step.status != DONE:
        yield ChatEntry("notice", "Interrupted.", at)
    elif text and not calls:
        yield Replied(text)
    else:
        yield from calls
    fresh, cached, output = (payload.number(5, 9, field) for field in (2, 5, 3))
    if fresh + cached + output:
        # The id is time and index, which a fork copies unchanged. agy does not record which model answered.
        yield Usage(f"agy:{step.at_ns}:{step.index}", at, "", fresh, output, cached)
        yield ContextUsage(fresh + cached + output)
