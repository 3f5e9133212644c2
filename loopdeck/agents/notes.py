"""Notes that the agents of one repository keep for each other."""

from __future__ import annotations

import time

from loopdeck.model.errors import Refusal
from loopdeck.model.text import typeable
from loopdeck.model.tools import Note
from loopdeck.store.database import Database
from loopdeck.store.documents import Document

MAX_NOTES = 500
NOTE = Document("note", Note)


class Notes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def keep(self, key: str, text: str, author: str) -> None:
        key = _plain(key)
        if NOTE.get(self._db, key) is None and len(NOTE.stored_keys(self._db)) >= MAX_NOTES:
            raise Refusal(f"There are {MAX_NOTES} notes already. Replace one, or forget one that no longer holds.")
        NOTE.put(self._db, key, Note(key, typeable(text), author, time.time()))

    def forget(self, key: str) -> None:
        if NOTE.get(self._db, _plain(key)) is None:
            raise Refusal(f'There is no note "{_plain(key)}".')
        NOTE.delete(self._db, _plain(key))

    def find(self, query: str = "") -> list[Note]:
        """The notes that contain every word of the query, newest first."""
        notes = NOTE.all(self._db).values()
        words = query.casefold().split()
        found = (note for note in notes if all(word in f"{note.key} {note.text}".casefold() for word in words))
        return sorted(found, key=lambda note: -note.at)


def _plain(key: str) -> str:
    return " ".join(typeable(key).split())
