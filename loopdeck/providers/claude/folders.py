"""Claude Code's own folders. loopdeck only ever reads them."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from loopdeck.model.chat import Conversation
from loopdeck.providers.common.jsonl import Record, as_number, as_record, as_text, content_text, json_object
from loopdeck.providers.ports import Install

_MAX_FOLDER_NAME = 200
"""Claude Code cuts a longer folder name at this length and appends a hash."""
_MAX_LISTED = 200
_END_BYTES = 256 * 1024
_MAX_TITLE = 100
_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))


def managed_settings() -> list[Path]:
    """The files of an administrator's settings, the strongest first."""
    extra = sorted((file for root in _MANAGED for file in root.glob("managed-settings*/*.json")), reverse=True)
    return [*extra, *(root / "managed-settings.json" for root in _MANAGED)]


def _folder_name(cwd: Path) -> str:
    return re.sub(r"[^A-Za-z0-9]", lambda found: "--" if ord(found[0]) > 0xFFFF else "-", os.path.realpath(cwd))


def conversations_folder(env: Mapping[str, str], cwd: Path) -> Path:
    """The folder for the conversations of `cwd`, or its parent if the name is too long to predict."""
    root, name = config_folder(env) / "projects", _folder_name(cwd)
    return root / name if len(name) <= _MAX_FOLDER_NAME else root


def _projects(env: Mapping[str, str], cwd: Path) -> list[Path]:
    root, name = config_folder(env) / "projects", _folder_name(cwd)
    return [root / name] if len(name) <= _MAX_FOLDER_NAME else list(root.glob(name[:_MAX_FOLDER_NAME] + "*"))


def find_transcript(env: Mapping[str, str], cwd: Path, session: str) -> Path | None:
    return next((path for folder in _projects(env, cwd) for path in folder.glob(glob.escape(session) + ".jsonl")), None)


def recorded_usd(transcript: Path) -> float:
    """The cost that Claude Code will start counting from when it resumes this conversation."""
    total_usd = 0.0
    try:
        with transcript.open("rb") as file:
            for line in file:
                if line.startswith(b'{"type":"cost-state"'):
                    total_usd = as_number(json_object(line).get("totalCostUSD")) or 0.0
    except OSError:
        return 0.0
    return total_usd


def list_conversations(install: Install, cwd: Path) -> list[Conversation]:
    dated = []
    for path in (path for folder in _projects(install.env, cwd) for path in folder.glob("*.jsonl")):
        try:
            dated.append((path.stat().st_mtime, path))
        except OSError:
            continue
    found = (_conversation(path, at, cwd) for at, path in sorted(dated, reverse=True)[:_MAX_LISTED])
    return [conversation for conversation in found if conversation]


def _conversation(path: Path, updated_at: float, cwd: Path) -> Conversation | None:
    name = summary = prompt = ""
    for record in _both_ends(path):
        name = as_text(record.get("customTitle")) or name
        summary = as_text(record.get("aiTitle")) or summary
        if not prompt and record.get("type") == "user" and not record.get("isSidechain"):
            # Check the real folder, since paths that differ only in punctuation share one conversations folder.
            if os.path.realpath(as_text(record.get("cwd")) or cwd) != os.path.realpath(cwd) and not record.get(
                "parentUuid"
            ):
                return None
            text = "" if record.get("isMeta") or record.get("isCompactSummary") else message_text(record)
            prompt = "" if text.startswith("<") else text
    prompt = summary or prompt
    if not prompt:
        return None
    title = " ".join(f"{name}: {prompt}".split()) if name else " ".join(prompt.split())
    return Conversation("claude", path.stem, title[:_MAX_TITLE], updated_at, str(cwd))


def _both_ends(path: Path) -> Iterator[Record]:
    """Read only the start and end of a transcript, which hold the first prompt and the latest titles."""
    try:
        with path.open("rb") as file:
            lines = file.readlines(_END_BYTES)
            file.seek(max(file.tell(), file.seek(0, os.SEEK_END) - _END_BYTES))
            lines += file.readlines()
    except OSError:
        return
    yield from (json_object(line) for line in lines if b'Title":' in line or b'"user"' in line)


def message_text(record: Record) -> str:
    return content_text(as_record(record.get("message")).get("content"))
