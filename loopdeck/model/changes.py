"""What the deck's stream of changes tells of."""

from enum import StrEnum


class Topic(StrEnum):
    DECK = "deck"
    """Opens every stream, and voids what an earlier one has said."""
    READY = "ready"
    """All that there was at the start has been sent."""
    AGENT = "agent"
    INBOX = "inbox"
    LOOP = "loop"
    GOAL = "goal"
    MERGE = "merge"
    LIMIT = "limit"
    LOG = "log"
    NOTICE = "notice"
