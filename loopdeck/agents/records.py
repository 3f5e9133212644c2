"""What is stored of an agent, so that it can be adopted after a crash and resumed after a reboot."""

from __future__ import annotations

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from loopdeck.agents.turns import Turn
from loopdeck.model.agent import AgentSpec
from loopdeck.store.database import Database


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


_RECORD = TypeAdapter(Record)


def save(db: Database, record: Record) -> None:
    db.put("agent", record.spec.name, _RECORD.dump_json(record).decode())


def load_all(db: Database) -> list[Record]:
    return [_RECORD.validate_json(data) for data in db.all("agent").values()]


def delete(db: Database, name: str) -> None:
    db.delete("agent", name)
