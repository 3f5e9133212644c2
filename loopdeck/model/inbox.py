"""The cards in the owner's inbox."""

from __future__ import annotations

from loopdeck.model.frozen import frozen
from loopdeck.model.reading import Option


@frozen
class Card:
    kind: str
    """A dialog state (`permission`, `question`, `trust`, `signin`), `unknown`, `escalation`, `criteria` or `merge`."""
    agent: str
    """Empty when the card is not about an agent."""
    title: str
    text: str
    options: tuple[Option, ...] = ()
    diff: str = ""
    multiple: bool = False
    takes_reason: bool = False
    note: str = ""
    """Why the card cannot be fully answered from the inbox, or what answering it does."""
    draft: str = ""
    """The initial text, when the owner answers by editing several lines."""


@frozen
class InboxItem:
    id: str
    """Never reused. A card that changes gets a new id, so an answer always belongs to what was shown."""
    key: str
    """`<source>:<name within that source>`. The answer goes to the source's handler."""
    card: Card
    at: float
