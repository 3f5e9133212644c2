"""The topics in the deck's stream of changes."""

from enum import StrEnum


class Topic(StrEnum):
    DECK = "deck"
    """The first message of every stream. A client drops what it knew from an earlier stream."""
    READY = "ready"
    """The initial state has been sent in full, and only changes follow."""
    AGENT = "agent"
    INBOX = "inbox"
    LOOP = "loop"
    GOAL = "goal"
    MERGE = "merge"
    PULL = "pull"
    LIMIT = "limit"
    LOG = "log"
    NOTICE = "notice"
