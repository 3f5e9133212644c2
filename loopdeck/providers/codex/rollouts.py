"""Finds Codex's conversation files ("rollouts"): `sessions/YYYY/MM/DD/rollout-<time>-<id>.jsonl`.

A rewind continues in a new file, `…-<id>_<part>.jsonl`. Such a file, like a fork's, starts with a pointer to its
source.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from loopdeck.model.chat import Conversation
from loopdeck.providers.codex import items
from loopdeck.providers.codex.config import home
from loopdeck.providers.common.jsonl import Record, as_record, as_text, tail
from loopdeck.providers.ports import Install, Session

_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{5,12}"
"""A conversation id, whole or shortened as in the title. The short form still has the time and 40 random bits."""
_NAME = re.compile(rf"rollout-[\dT-]{{19}}-({_ID})(?:_{_ID})?\.jsonl")
_DAY_S = 86400
_MOST_PAST = 200
_FIRST_PROMPT_BYTES = 1_000_000


def files(env: Mapping[str, str], id: str) -> list[Path]:
    """The files whose name has this id, or an id that starts with it, oldest first."""
    if not re.fullmatch(_ID, id):
        return []
    # A version 7 UUID starts with its creation time, so earlier days can be skipped.
    born = min(int(id[:8] + id[9:13], 16) / 1000, 2**33) if id[14] == "7" else 0
    earliest = tuple(f"{datetime.fromtimestamp(max(born - _DAY_S, 0), UTC):%Y %m %d}".split())
    days = [day for day in (home(env) / "sessions").glob("*/*/*") if day.parts[-3:] >= earliest]
    found = [path for day in days for path in day.glob(f"rollout-*{id}*.jsonl") if thread_of(path)]
    # Sort by part id, because the local time in a file name can run backwards.
    return sorted(found, key=lambda path: path.stem.partition("_")[2])


def thread_of(path: Path) -> str:
    name = _NAME.fullmatch(path.name)
    return name[1] if name else ""


def meta(path: Path) -> Record:
    first = tail(path, max_bytes=1).records
    return as_record(first[0].get("payload")) if first and first[0].get("type") == "session_meta" else {}


def current(session: Session) -> Path | None:
    """The first file of the conversation that the pane now shows; None if that is the one already known.

    Only the title is reliable: agents share folders and start times, and Codex opens other rollouts as it starts.
    """
    shown = re.search(_ID, session.title)
    if shown is None or session.id.startswith(shown[0]):
        return None
    return next((path for path in files(session.env, shown[0]) if _is_the_owners(meta(path))), None)


def _is_the_owners(about: Record) -> bool:
    return bool(about) and "subagent" not in as_record(about.get("source"))


def list_conversations(install: Install, cwd: Path) -> list[Conversation]:
    index = tail(home(install.env) / "session_index.jsonl").records
    names = {as_text(record.get("id")): as_text(record.get("thread_name")) for record in index}
    folders = (str(cwd), str(cwd.resolve()))
    found: dict[str, Conversation] = {}
    for updated_at, path in sorted(_all_files(install.env), reverse=True):
        id = thread_of(path)
        about = {} if id in found else meta(path)
        if about.get("cwd") in folders and _is_the_owners(about):
            found[id] = Conversation("codex", id, names.get(id) or _first_prompt(path), updated_at, str(cwd))
            if len(found) == _MOST_PAST:
                break
    return list(found.values())


def _all_files(env: Mapping[str, str]) -> Iterator[tuple[float, Path]]:
    for path in filter(thread_of, (home(env) / "sessions").glob("*/*/*/rollout-*.jsonl")):
        with contextlib.suppress(OSError):
            yield path.stat().st_mtime, path


def _first_prompt(path: Path) -> str:
    for record in tail(path, max_bytes=_FIRST_PROMPT_BYTES).records:
        for entry in items.entries(as_text(record.get("type")), as_record(record.get("payload"))):
            if entry.kind == "user":
                return " ".join(entry.text.split())[:100]
    return "(no prompt yet)"
