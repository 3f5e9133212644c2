"""Stored documents: each has a kind, a version and field names that outlast the Python names.

`tests/store/names.txt` lists every stored name, and its test fails when one is lost. No class name is ever stored, so
classes may be renamed and moved freely. A renamed field keeps its stored name with `model.stored.stored_as`.

- To add a field, give it a default, and run `REWRITE=1 pytest tests/store/test_names.py`. An event also needs a line in
  `runner/event_kinds.py`, whose name `log --json` prints.
- To store a new kind of value, declare `NAME = Document("kind", Shape)` in the module that stores it.
- To rename an enum's member or an effect's class, keep its string.
- To remove or reshape a field, give the `Document` an `Upgrade(change, drops=("name",))`, which raises its version. A
  goal holds a loop, so a loop's upgrade needs one for the goal too.
- To move a part into another document, do the same, and have the new one read that part with `as_version`.
- To add a table, a column, or a field that the last release must not ignore, add an entry to `store/schema.py`.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from loopdeck.model.frozen import frozen
from loopdeck.store.database import Database, StorageError

T = TypeVar("T")
VERSION = "_version"
"""The first key of a stored dataclass. A document without it is version 1."""


class UnreadableDocument(StorageError):
    """A document is damaged or too new. The message continues a sentence about it, such as `is damaged (...)`."""


@frozen
class Upgrade:
    """Converts a document's JSON from one version to the next. Never edit an upgrade that has been released."""

    change: Callable[[Any], dict[str, Any]]
    drops: tuple[str, ...] = ()
    """The stored names that this upgrade removes, with all names below them, such as `landing` or `controls.paused`."""


class Document(Generic[T]):
    """One kind of stored value. A `str` is stored as it is, and everything else as JSON."""

    def __init__(self, kind: str, shape: type[T], *upgrades: Upgrade) -> None:
        self.kind, self.shape, self.upgrades = kind, shape, upgrades
        self.version = len(upgrades) + 1
        self._head = f'{{"{VERSION}":{self.version},' if is_dataclass(shape) else ""
        assert self._head or not upgrades, "only a dataclass has room for a version"

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        """Built on first use, because building the one for a loop's state would slow down every import."""
        return TypeAdapter(self.shape)

    def dump(self, value: T) -> str:
        if self.shape is str:
            return str(value)
        try:
            text = self.adapter.dump_json(value, by_alias=True).decode()
        except ValueError:
            # A file name that is not UTF-8 holds lone surrogates. Python's JSON keeps them, and pydantic's does not.
            text = json.dumps(self.adapter.dump_python(value, mode="json", by_alias=True), separators=(",", ":"))
        return text.replace("{", self._head, 1) if self._head else text

    def load(self, text: str) -> T:
        """Upgrades an older version in memory. Raises `UnreadableDocument`."""
        if self.shape is str:
            return self.adapter.validate_python(str(text))
        if not (self._head and str(text).startswith(self._head)):
            text = json.dumps(self.as_version(text, self.version))
        try:
            if "\\udc" in text:
                with suppress(json.JSONDecodeError):
                    return self.adapter.validate_python(json.loads(text))
            return self.adapter.validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            fault = ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
            raise UnreadableDocument(f"is damaged ({fault})") from error

    def as_version(self, text: str, wanted: int) -> Any:
        """The JSON as that version has it, or None if it was stored by a later one.

        This is how a new document takes over the part that an upgrade drops from an old one.
        """
        try:
            data = json.loads(text)
            version = data.pop(VERSION, 1) if self._head and isinstance(data, dict) else 1
            if version > self.version:
                raise UnreadableDocument(
                    f"was written by a newer loopdeck (version {version}; this one reads up to {self.version}). "
                    "Upgrade loopdeck to open it"
                )
            if version < 1:
                raise ValueError(f"there is no version {version}")
            for upgrade in self.upgrades[version - 1 : wanted - 1]:
                data = upgrade.change(data)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise UnreadableDocument(f"is damaged ({error})") from error
        return data if version <= wanted else None

    def read(self, db: Database, key: str, text: str) -> T | None:
        """Load a row. If it is unreadable, leave it in place, tell the owner and return None."""
        try:
            return self.load(text)
        except UnreadableDocument as error:
            db.keep_unreadable(self.kind, key, text, str(error))
            return None

    def put(self, db: Database, key: str, value: T) -> None:
        db.put(self.kind, key, self.dump(value))

    def get(self, db: Database, key: str) -> T | None:
        text = db.get(self.kind, key)
        return None if text is None else self.read(db, key, text)

    def all(self, db: Database) -> dict[str, T]:
        """The readable documents of this kind, oldest first."""
        read = ((key, self.read(db, key, text)) for key, text in db.all(self.kind).items())
        return {key: value for key, value in read if value is not None}

    def stored_keys(self, db: Database) -> list[str]:
        """The keys of this kind, oldest first, including those of unreadable documents."""
        return [row["key"] for row in db.execute("SELECT key FROM documents WHERE kind = ? ORDER BY rowid", self.kind)]

    def delete(self, db: Database, key: str) -> None:
        db.delete(self.kind, key)
