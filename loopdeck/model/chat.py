"""A conversation in a form that is the same for every provider."""

from __future__ import annotations

from enum import StrEnum
from typing import Literal

from loopdeck.model.frozen import frozen


class Tool(StrEnum):
    RUN = "run"
    READ = "read"
    EDIT = "edit"
    WRITE = "write"
    SEARCH = "search"
    FETCH = "fetch"
    MCP = "mcp"
    ASK = "ask"
    PLAN = "plan"
    SUBAGENT = "subagent"
    OTHER = "other"


@frozen
class ChatEntry:
    kind: Literal["user", "assistant", "thinking", "tool", "result", "notice"]
    text: str
    """The message; for a tool call its command, path, query or name and arguments."""
    at: float | None = None
    tool: Tool | None = None
    diff: str = ""
    """A unified diff, for a call that changes files."""
    failed: bool = False
    subagent: str = ""
    """Names the subagent that this entry belongs to."""


@frozen
class Conversation:
    """A past conversation that can be resumed."""

    provider: str
    id: str
    title: str
    updated_at: float
    cwd: str
