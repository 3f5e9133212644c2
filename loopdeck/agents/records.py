"""What is stored of an agent, so that it can be adopted after a crash and resumed after a reboot."""

from __future__ import annotations

from dataclasses import dataclass, field

from loopdeck.agents.turns import Turn
from loopdeck.model.agent import AgentSpec
from loopdeck.store.database import Database
from loopdeck.store.documents import Document


@dataclass(slots=True)
class AgentRecord:
    spec: AgentSpec
    session: str = ""
    transcript: str = ""
    started_at: float = 0.0
    turn: Turn = field(default_factory=Turn)
    resuming: bool = False
    """True from a resume until the screen shows that the old conversation has opened."""
    fork_of: str = ""
    """The id of the conversation that this agent was forked from."""
    tools: bool = False
    """Whether the agent was started with the deck's tools."""
    ending: str = ""
    ended_under: int | None = None
    """How the agent exited, and the keeper's pid then. Under an earlier keeper the cause may have been a shutdown."""
    port: int = 0
    """The `PORT` that it was started with; 0 outside a worktree."""
    last_words: str = ""
    unread: bool = False
    reported_turn: int = 0
    """The newest turn whose end has made the agent unread. After a restart, the same end is announced again."""
    first_name: str = ""
    """Set when the process and its folder go by another name than the agent does, as after a rename."""
    by_turns: bool = False
    """The process is the provider's form `by_turns`."""
    keys: dict[str, str] = field(default_factory=dict)
    """The owner's key bindings when it started, as in `Launch.keys`."""

    @property
    def process_name(self) -> str:
        return self.first_name or self.spec.name


AGENT = Document("agent", AgentRecord)


def save(db: Database, record: AgentRecord) -> None:
    AGENT.put(db, record.spec.name, record)


def load_all(db: Database) -> list[AgentRecord]:
    return list(AGENT.all(db).values())


def delete(db: Database, name: str) -> None:
    """Delete the agent's record, unless it is unreadable: a newer loopdeck may be able to read it."""
    if AGENT.get(db, name):
        AGENT.delete(db, name)
