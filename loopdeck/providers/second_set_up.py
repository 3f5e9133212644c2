"""A second set-up of a CLI: the same ports under another name, which keeps its limits and conversations apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.signals import Signal
from loopdeck.model.usage import UsageWindow
from loopdeck.providers.ports import Provider, ReadPosition, Session


def set_up_like(first: Provider, name: str) -> Provider:
    events, transcript, poll = first.events, first.transcript, first.limits.poll

    def own(signals: Sequence[Signal]) -> list[Signal]:
        return [replace(each, provider=name) if isinstance(each, UsageWindow) else each for each in signals]

    def read(session: Session, position: ReadPosition) -> tuple[Sequence[Signal], ReadPosition]:
        signals, position = transcript.read(session, position)
        return own(signals), position

    return replace(
        first,
        name=name,
        like=first.name,
        label=f"{first.label} ({name})",
        events=replace(events, parse=lambda record: own(events.parse(record))),
        transcript=replace(
            transcript,
            read=read,
            list_conversations=lambda install, cwd: [
                replace(past, provider=name) for past in transcript.list_conversations(install, cwd)
            ],
        ),
        limits=replace(
            first.limits,
            poll=(lambda install: [replace(window, provider=name) for window in poll(install)]) if poll else None,
        ),
    )
