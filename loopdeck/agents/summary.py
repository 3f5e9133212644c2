"""One line about an agent: the end of what it said, or the tool that it is using."""

from __future__ import annotations

import re
from collections.abc import Reversible
from pathlib import PurePath

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.text import line, printable

MAX_CHARACTERS = 200
_TAIL = 2000
"""Only this much of a reply's end is looked at, as this runs whenever the screen is drawn."""
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
_MARKDOWN = re.compile(r"^\s*(?:#+|[-*>]|\d+[.)])\s+|\*\*|`", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s+|(?<=[。！？])|\n")
_VERBS = {
    Tool.RUN: "running",
    Tool.READ: "reading",
    Tool.EDIT: "editing",
    Tool.WRITE: "writing",
    Tool.SEARCH: "searching for",
    Tool.FETCH: "fetching",
    Tool.ASK: "asking",
    Tool.PLAN: "planning",
    Tool.SUBAGENT: "delegating",
}


def last_sentence(reply: str) -> str:
    """A question in the last paragraphs is preferred, since a list of its options often follows it."""
    prose = _MARKDOWN.sub("", _CODE_BLOCK.sub("", reply)[-_TAIL:])
    ending = "\n".join(prose.strip().split("\n\n")[-2:])
    sentences = [each.strip() for each in _SENTENCE_END.split(ending) if re.search(r"\w", each)]
    questions = [each for each in sentences if each.endswith(("?", "？"))]
    return printable(line((questions or sentences or [""])[-1], MAX_CHARACTERS))


def activity(entries: Reversible[ChatEntry]) -> str:
    """The newest tool call or words of the turn that is running; empty if it has none yet."""
    for entry in reversed(entries):
        if entry.kind == "tool":
            return printable(line(_tool_call(entry), MAX_CHARACTERS))
        if entry.kind == "assistant":
            return last_sentence(entry.text)
        if entry.kind == "user" and not entry.subagent:
            break
    return ""


def _tool_call(entry: ChatEntry) -> str:
    subject = entry.text[:_TAIL].strip().partition("\n")[0]
    if entry.tool in (Tool.READ, Tool.EDIT, Tool.WRITE):
        subject = PurePath(subject).name
    return f"{_VERBS.get(entry.tool or Tool.OTHER, 'using')} {subject}"
