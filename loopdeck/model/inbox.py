"""What waits for the owner."""

from __future__ import annotations

from dataclasses import dataclass

from loopdeck.model.reading import Option


@dataclass(frozen=True, slots=True)
class Card:
    kind: str
    """A dialog state (`permission`, `question`, `trust`, `signin`), `unknown`, `escalation`, `criteria` or `merge`."""
    agent: str
    """Empty when it comes from no agent."""
    title: str
    text: str
    options: tuple[Option, ...] = ()
    diff: str = ""
    multiple: bool = False
    takes_reason: bool = False
    note: str = ""
    """Why it cannot be answered in full from here, or what answering involves."""
    draft: str = ""
    """What the owner's words start from, when they are an edit of several lines."""


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    """Never reused. A card that changes gets a new id, so an answer always belongs to what was shown."""
    key: str
    """`<source>:<the source's own name for it>`. The source receives the answer."""
    card: Card
    at: float
