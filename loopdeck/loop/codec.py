"""The state and events as JSON, for the journal."""

from __future__ import annotations

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from loopdeck.loop import events
from loopdeck.loop.state import Loop


def dump_state(state: Loop) -> str:
    return _adapter(Loop).dump_json(state).decode()


def load_state(text: str) -> Loop:
    state: Loop = _adapter(Loop).validate_json(text)
    return state


def dump_event(event: events.Event) -> tuple[str, str]:
    """Its kind, and its fields."""
    kind: type = type(event)
    return kind.__name__, _adapter(kind).dump_json(event).decode()


def load_event(kind: str, text: str) -> events.Event:
    event: events.Event = _adapter(getattr(events, kind)).validate_json(text)
    return event


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
