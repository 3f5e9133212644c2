"""A conversation in a form that is the same for every provider."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Literal

from loopdeck.model.frozen import frozen

MAX_ENTRIES = 5000
VIEW_CHARACTERS = 1_000_000
"""How much of a conversation's end the chat view shows."""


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


class RecentEntries:
    """The end of a conversation: as many entries as fit in `max_characters`, and always the newest."""

    def __init__(self, max_characters: float = VIEW_CHARACTERS, entries: Iterable[ChatEntry] = ()) -> None:
        self.dropped = 0
        self._entries: deque[ChatEntry] = deque()
        self._room = max_characters
        for entry in entries:
            self.append(entry)

    def append(self, entry: ChatEntry) -> None:
        self._entries.append(entry)
        self._room -= len(entry.text) + len(entry.diff)
        while len(self) > MAX_ENTRIES or (self._room < 0 and len(self) > 1):
            oldest = self._entries.popleft()
            self._room += len(oldest.text) + len(oldest.diff)
            self.dropped += 1

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[ChatEntry]:
        return iter(self._entries)

    def __reversed__(self) -> Iterator[ChatEntry]:
        return reversed(self._entries)

    def __getitem__(self, index: int) -> ChatEntry:
        return self._entries[index]


@frozen
class Conversation:
    """A past conversation that can be resumed."""

    provider: str
    id: str
    title: str
    updated_at: float
    cwd: str
