"""Where agy keeps its conversations, and which of them an agent is in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from loopdeck.model.chat import Conversation
from loopdeck.processes import UNREADABLE
from loopdeck.providers.common.jsonl import as_instant, as_number, as_text, tail
from loopdeck.providers.ports import Install, Session

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TITLE_LENGTH = 120


def gemini_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home(), ".gemini")


def database(env: Mapping[str, str], conversation: str) -> Path:
    return gemini_folder(env) / "antigravity-cli/conversations" / f"{Path(conversation).name}.db"


def list_conversations(install: Install, cwd: Path) -> Sequence[Conversation]:
    found: dict[str, Conversation] = {}
    for prompt in _prompts(install.env, cwd):
        found[prompt.id] = replace(found.get(prompt.id, prompt), updated_at=prompt.updated_at)
    kept = (conversation for conversation in found.values() if database(install.env, conversation.id).exists())
    return sorted(kept, key=lambda conversation: conversation.updated_at, reverse=True)


def discover(session: Session) -> str:
    """Guess the conversation of an agy that has not reported its id. Empty unless there is exactly one candidate."""
    held = _held_open(session)
    if len(held) == 1:
        return held.pop()
    prompts = list(_prompts(session.env, session.cwd))
    # Go by the owner's prompts, because subagents have conversation files too but no such prompts.
    new = {prompt.id for prompt in prompts} - {each.id for each in prompts if each.updated_at < session.started_at}
    candidates = new & held if held else new
    return candidates.pop() if len(candidates) == 1 else ""


def _held_open(session: Session) -> set[str]:
    if session.pid is None:
        return set()
    try:
        paths = [Path(file.path) for file in psutil.Process(session.pid).open_files()]
    except UNREADABLE:
        return set()
    return {path.stem for path in paths if path.suffix == ".db" and path.parent.name == "conversations"}


def _prompts(env: Mapping[str, str], cwd: Path) -> Iterator[Conversation]:
    """Each prompt that was given in this folder, oldest first."""
    spellings = (str(cwd), str(cwd.resolve()))
    for line in tail(gemini_folder(env) / "antigravity-cli/history.jsonl").records:
        if line.get("workspace") in spellings and (conversation := as_text(line.get("conversationId"))):
            title = " ".join(as_text(line.get("display")).split())[:_TITLE_LENGTH]
            yield Conversation("agy", conversation, title, _seconds(line.get("timestamp")), str(cwd))


def _seconds(stamp: object) -> float:
    """The unit is undocumented, so a number too large to be seconds is taken as milliseconds."""
    number = as_number(stamp) or as_instant(stamp) or 0.0
    return number / 1000 if number > 1e11 else number
