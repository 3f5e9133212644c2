"""The state and events as JSON, for the journal."""

from __future__ import annotations

from typing import Any, TypeVar

from pydantic import TypeAdapter

from loopdeck.loop import events
from loopdeck.loop.state import Loop

T = TypeVar("T")
_adapters: dict[type, TypeAdapter[Any]] = {}


def dump_state(state: Loop) -> str:
    return adapter(Loop).dump_json(state).decode()


def load_state(text: str) -> Loop:
    return adapter(Loop).validate_json(text)


def dump_event(event: events.Event) -> tuple[str, str]:
    """Its kind, and its fields."""
    kind = type(event)
    return kind.__name__, adapter(kind).dump_json(event).decode()


def load_event(kind: str, text: str) -> events.Event:
    event: events.Event = adapter(getattr(events, kind)).validate_json(text)
    return event


def adapter(kind: type[T]) -> TypeAdapter[T]:
    """Made on first use: for a whole state that takes longer than loading most modules."""
    if kind not in _adapters:
        _adapters[kind] = TypeAdapter(kind)
    return _adapters[kind]
