"""Where pi keeps its conversations."""

from __future__ import annotations

import contextlib
import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopdeck.model.chat import Conversation
from loopdeck.providers.common.jsonl import Record, as_record, as_text, content_text, json_object
from loopdeck.providers.ports import Install

_TITLE_LENGTH = 120


def find(env: Mapping[str, str], cwd: Path, session: str) -> Path | None:
    """The conversation's file; None for a new one, since pi creates the file at the first prompt."""
    return max(folder_for(env, cwd).glob(_file_pattern(session)), default=None)


def find_anywhere(env: Mapping[str, str], session: str) -> Path | None:
    return max((agent_folder(env) / "sessions").glob(f"*/{_file_pattern(session)}"), default=None)


def list_conversations(install: Install, cwd: Path) -> Sequence[Conversation]:
    found: list[Conversation] = []
    for path in folder_for(install.env, cwd).glob("*.jsonl"):
        with contextlib.suppress(OSError):
            found += _conversation(path, cwd)
    return sorted(found, key=lambda conversation: conversation.updated_at, reverse=True)


def text_of(message: Record) -> str:
    return content_text(message.get("content"))


def _conversation(path: Path, cwd: Path) -> Iterator[Conversation]:
    name = prompt = ""
    with path.open("rb") as file:
        header = json_object(file.readline())
        # Check the real folder, since paths such as a-b and a/b share a sessions folder, as do all with `sessionDir`.
        if not as_text(header.get("id")) or as_text(header.get("cwd")) not in (str(cwd), str(cwd.resolve())):
            return
        for line in file:
            if b'"session_info"' in line[:40]:
                name = as_text(json_object(line).get("name"))
            elif not prompt and (message := as_record(json_object(line).get("message"))).get("role") == "user":
                prompt = text_of(message)
    if title := " ".join((name or prompt).split())[:_TITLE_LENGTH]:
        yield Conversation("pi", as_text(header["id"]), title, path.stat().st_mtime, str(cwd))


def _file_pattern(session: str) -> str:
    return f"*Z_{glob.escape(session.replace('/', '-'))}.jsonl"


def folder_for(env: Mapping[str, str], cwd: Path) -> Path:
    settings = (cwd / ".pi/settings.json", agent_folder(env) / "settings.json")
    moved = env.get("PI_CODING_AGENT_SESSION_DIR") or next(filter(None, map(_session_folder_in, settings)), "")
    if moved:
        return cwd / _expand(env, moved)
    return agent_folder(env) / "sessions" / "--{}--".format(re.sub(r"[/\\:]", "-", str(cwd.resolve())[1:]))


def _session_folder_in(settings: Path) -> str:
    try:
        return as_text(json_object(settings.read_bytes()).get("sessionDir"))
    except OSError:
        return ""


def agent_folder(env: Mapping[str, str]) -> Path:
    return _expand(env, env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")


def _expand(env: Mapping[str, str], path: str) -> Path:
    return Path(env.get("HOME") or Path.home(), path[2:]) if path.startswith("~/") else Path(path)
