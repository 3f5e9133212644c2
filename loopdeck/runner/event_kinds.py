"""The name under which each event is stored, and which `loopdeck log --json` prints. It outlasts the class's name."""

from __future__ import annotations

from typing import Any

from loopdeck.landing.proposals import PullSeen
from loopdeck.loop import events as ev
from loopdeck.store.documents import Document

EVENTS: tuple[Document[Any], ...] = (
    Document("Amend", ev.Amend),
    Document("Answered", ev.Answered),
    Document("Asked", ev.Asked),
    Document("BoardRead", ev.BoardRead),
    Document("BoardUnreadable", ev.BoardUnreadable),
    Document("CandidateTaken", ev.CandidateTaken),
    Document("Checked", ev.Checked),
    Document("CiEnded", ev.CiEnded),
    Document("CloseOut", ev.CloseOut),
    Document("Collided", ev.Collided),
    Document("Commented", ev.Commented),
    Document("Composed", ev.Composed),
    Document("Conflicted", ev.Conflicted),
    Document("Done", ev.Done),
    Document("DoneClaimed", ev.DoneClaimed),
    Document("EmergencyStop", ev.EmergencyStop),
    Document("Failed", ev.Failed),
    Document("Found", ev.Found),
    Document("Hold", ev.Hold),
    Document("LaneClosed", ev.LaneClosed),
    Document("LaneSeen", ev.LaneSeen),
    Document("LimitsRead", ev.LimitsRead),
    Document("Overnight", ev.Overnight),
    Document("ParkTask", ev.ParkTask),
    Document("Pause", ev.Pause),
    Document("PullSeen", PullSeen),
    Document("PushRefused", ev.PushRefused),
    Document("Reorder", ev.Reorder),
    Document("Restarted", ev.Restarted),
    Document("Resume", ev.Resume),
    Document("Retry", ev.Retry),
    Document("ReviewRan", ev.ReviewRan),
    Document("SpendRead", ev.SpendRead),
    Document("TargetAt", ev.TargetAt),
    Document("TargetMoved", ev.TargetMoved),
    Document("Tick", ev.Tick),
    Document("TurnEnded", ev.TurnEnded),
    Document("Undelivered", ev.Undelivered),
)
_BY_CLASS = {each.shape: each for each in EVENTS}
_BY_KIND = {each.kind: each for each in EVENTS}


def dump_event(event: ev.Event) -> tuple[str, str]:
    """Its kind, and its fields."""
    document = _BY_CLASS.get(type(event))
    if document is None:
        raise TypeError(f"{type(event).__name__} has no stored name: add a line for it to runner/event_kinds.py")
    return document.kind, document.dump(event)


def load_event(kind: str, text: str) -> ev.Event:
    event: ev.Event = _BY_KIND[kind].load(text)
    return event
