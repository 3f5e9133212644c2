"""Brings a deck along when its repository has been moved to another path."""

from __future__ import annotations

import json
import os
from pathlib import Path

from loopdeck.repo.moved import relink
from loopdeck.store.database import Database
from loopdeck.store.paths import DeckPaths


def follow_move(paths: DeckPaths, db: Database) -> None:
    """The new path is recorded last, so a deck that is killed here does it again."""
    old = paths.last_root()
    relink(paths.root, old)
    if old and old != paths.root:
        with db.transaction():
            _rewrite(db, old, paths.root)
    paths.mark_root()


def _rewrite(db: Database, old: Path, new: Path) -> None:
    def moved(value: object) -> object:
        if isinstance(value, dict):
            return {key: moved(each) for key, each in value.items()}
        if isinstance(value, list):
            return [moved(each) for each in value]
        is_inside = isinstance(value, str) and f"{value}/".startswith(f"{old}/")
        return f"{new}{str(value).removeprefix(os.fspath(old))}" if is_inside else value

    for kind, key, data in db.execute("SELECT kind, key, data FROM documents"):
        try:
            document = json.loads(data)
        except ValueError:
            continue
        if (moved(key), moved(document)) != (key, document):
            update = "UPDATE OR REPLACE documents SET key = ?, data = ? WHERE kind = ? AND key = ?"
            db.execute(update, moved(key), json.dumps(moved(document), separators=(",", ":")), kind, key)
