"""What the owner writes in the hub. An unsent draft is kept in a file, and outlives the hub."""

from __future__ import annotations

import json
import logging
from pathlib import Path

from loopdeck.atomic import write_atomic
from loopdeck.model.errors import Refusal

log = logging.getLogger(__name__)


class HubDrafts:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._sent: list[str] = []

    def get(self, key: str) -> str:
        return str(self._read().get(key, ""))

    def keep(self, key: str, text: str) -> None:
        # Read again each time, since another hub may have written to it.
        drafts = {name: draft for name, draft in (self._read() | {key: text}).items() if str(draft).strip()}
        try:
            write_atomic(self._file, json.dumps(drafts))
        except Refusal as refusal:
            log.warning("%s", refusal)

    def history(self) -> list[str]:
        return self._sent

    def remember(self, text: str) -> None:
        self._sent = [*(old for old in self._sent if old != text), text]

    def _read(self) -> dict[str, object]:
        try:
            return dict(json.loads(self._file.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
