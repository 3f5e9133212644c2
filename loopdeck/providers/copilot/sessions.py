"""Where Copilot keeps its conversations: a folder for each, whatever project it belongs to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopdeck.model.chat import Conversation
from loopdeck.model.text import line
from loopdeck.providers.common.jsonl import as_record, as_text, json_object
from loopdeck.providers.copilot import settings
from loopdeck.providers.ports import Install

_TITLE_LENGTH = 120


def folder(env: Mapping[str, str]) -> Path:
    return settings.folder(env) / "session-state"


def transcript_of(env: Mapping[str, str], session: str) -> Path:
    return folder(env) / Path(session).name / "events.jsonl"


def list_conversations(install: Install, cwd: Path) -> Sequence[Conversation]:
    found: list[Conversation] = []
    for path in folder(install.env).glob("*/events.jsonl"):
        with contextlib.suppress(OSError):
            found += _conversation(path, cwd)
    return sorted(found, key=lambda conversation: conversation.updated_at, reverse=True)


def _conversation(path: Path, cwd: Path) -> Iterator[Conversation]:
    with path.open("rb") as file:
        start = as_record(json_object(file.readline()).get("data"))
        if as_text(as_record(start.get("context")).get("cwd")) not in (str(cwd), str(cwd.resolve())):
            return
        first = next((record for record in map(json_object, file) if record.get("type") == "user.message"), {})
    if title := line(as_text(as_record(first.get("data")).get("content")), _TITLE_LENGTH):
        yield Conversation("copilot", path.parent.name, title, path.stat().st_mtime, str(cwd))
