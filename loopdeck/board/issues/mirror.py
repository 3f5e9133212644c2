"""What loopdeck knows of a repository's issues, and what it still has to tell the forge, in one file."""

from __future__ import annotations

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from loopdeck.atomic import write_atomic
from loopdeck.forge.issues import Issue, IssueLink
from loopdeck.model.charter import NEEDS_OWNER
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.task import NewTask

log = logging.getLogger(__name__)
READY, BLOCKED = "ready", "blocked"
STATE_LABELS = (READY, BLOCKED, NEEDS_OWNER)
"""An issue has at most one of them."""
PRIORITIES = ("p1", "p2", "p3")


@frozen
class IssueText:
    """An issue's words at the time when it was marked ready."""

    title: str
    body: str
    comments: str = ""
    doubt: str = ""
    """Why the words are not to be trusted unless the owner accepts them."""


@dataclass(slots=True)
class KnownIssue:
    issue: Issue
    """As the forge last showed it."""
    text: IssueText | None = None
    """What lanes are given."""
    offered: IssueText | None = None
    """What waits for the owner to accept it."""
    vouched: IssueText | None = None
    """The words that the owner last accepted."""
    labelling: int = 0
    """The id of the event in which it was last marked ready."""
    links: tuple[IssueLink, ...] = ()
    look_again: bool = False
    claimed: bool = False
    """A loop here has started or parked it."""
    parked: bool = False
    """The label that holds it is loopdeck's own."""
    notes: list[str] = field(default_factory=list)
    parent: int = 0
    """For Gitea, which has no sub-issues."""
    ordinal: float | None = None
    refused: str = ""
    """What the forge said to the last change that it did not take."""


@frozen
class IssueChange:
    """Sending it twice is the same as sending it once."""

    key: str
    at: float
    number: int = 0
    comment: str = ""
    tick: tuple[str, ...] = ()
    untick: tuple[str, ...] = ()
    add_labels: tuple[str, ...] = ()
    remove_labels: tuple[str, ...] = ()
    closed: bool | None = None
    new: NewTask | None = None
    """An issue to open, in place of a `number`."""


@dataclass(slots=True)
class Mirror:
    version: int = 1
    issues: dict[int, KnownIssue] = field(default_factory=dict)
    unsent: list[IssueChange] = field(default_factory=list)
    since: float = 0
    """Changes from this time on have yet to be read. 0 before the first reading."""
    accepted_commands: list[str] = field(default_factory=list)
    opened: dict[str, int] = field(default_factory=dict)
    """The issue that was opened for each key."""
    refused: str = ""
    """What the forge said to the last new issue that it did not take."""


_JSON = TypeAdapter(Mirror)


class MirrorFile:
    """The deck and any number of commands may use it at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._last: tuple[bytes, Mirror] = (b"", Mirror())

    def stamp(self) -> tuple[int, int] | None:
        """Changes when the file does."""
        found = self._path.stat() if self._path.exists() else None
        return (found.st_ino, found.st_mtime_ns) if found else None

    def _data(self) -> bytes:
        try:
            return self._path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise Refusal(f"Cannot read {self._path}: {error.strerror}.") from None

    def _parsed(self, data: bytes) -> Mirror:
        try:
            return _JSON.validate_json(data) if data else Mirror()
        except ValidationError as error:
            log.warning("%s", error)
            raise Refusal(
                f"{self._path} is damaged. Move it away, and loopdeck reads the issues anew. "
                "You then accept their commands again, and label `ready` those that had been started."
            ) from None

    def read(self) -> Mirror:
        """Callers share the result, and must not change it."""
        data, last = self._data(), self._last
        if data != last[0]:
            last = self._last = data, self._parsed(data)
        return last[1]

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            lock = self._path.with_suffix(f".{name}-lock").open("a")
        except OSError as error:
            raise Refusal(f"Cannot write in {self._path.parent}: {error.strerror}.") from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextmanager
    def changing(self) -> Iterator[Mirror]:
        """Nothing may wait for the forge inside this."""
        with self.locked("write"):
            mirror = self._parsed(self._data())
            yield mirror
            write_atomic(self._path, _JSON.dump_json(mirror))
