"""What is stored of an agent, so that it can be adopted after a crash and resumed after a reboot."""

from __future__ import annotations

from dataclasses import dataclass, field

from loopdeck.agents.turns import Turn
from loopdeck.model.agent import AgentSpec
from loopdeck.store.database import Database
from loopdeck.store.documents import Document


@dataclass(slots=True)
class Record:
    spec: AgentSpec
    session: str = ""
    transcript: str = ""
    started_at: float = 0.0
    turn: Turn = field(default_factory=Turn)
    resuming: bool = False
    """It was started on an earlier conversation, and has not yet shown that this worked."""
    fork_of: str = ""
    """The conversation that this process was started on a copy of."""
    tools: bool = False
    """It was started with the deck's tools."""
    ending: str = ""
    ended_under: int | None = None
    """How it ended, and the keeper then. An ending under another keeper may have been the machine shutting down."""


AGENT = Document("agent", Record)


def save(db: Database, record: Record) -> None:
    AGENT.put(db, record.spec.name, record)


def load_all(db: Database) -> list[Record]:
    return list(AGENT.all(db).values())


def delete(db: Database, name: str) -> None:
    """A row that cannot be read stays: a newer loopdeck may be able to."""
    if AGENT.get(db, name):
        AGENT.delete(db, name)
