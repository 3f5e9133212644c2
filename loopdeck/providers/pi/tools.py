"""Converts pi's tool calls to the form that all providers share."""

from __future__ import annotations

import json

from loopdeck.model.chat import Tool
from loopdeck.providers.common.diffs import unified
from loopdeck.providers.common.jsonl import Record, as_records, as_text

_TOOLS = {
    "bash": (Tool.RUN, "command"),
    "read": (Tool.READ, "path"),
    "edit": (Tool.EDIT, "path"),
    "write": (Tool.WRITE, "path"),
    "grep": (Tool.SEARCH, "pattern"),
    "find": (Tool.SEARCH, "pattern"),
    "ls": (Tool.SEARCH, "path"),
    # These two come from extensions that pi ships as examples.
    "question": (Tool.ASK, "question"),
    "subagent": (Tool.SUBAGENT, "task"),
}


def kind_of(name: str) -> Tool:
    if name in _TOOLS:
        return _TOOLS[name][0]
    return Tool.MCP if name.startswith("mcp__") else Tool.OTHER


def subject_of(name: str, arguments: Record) -> str:
    subject = as_text(arguments.get(_TOOLS[name][1])) if name in _TOOLS else ""
    return subject or as_text(f"{name} {json.dumps(arguments, ensure_ascii=False)}")


def diff_of(name: str, arguments: Record) -> str:
    path = as_text(arguments.get("path"))
    if name == "write":
        return unified(path, "", as_text(arguments.get("content")))
    if name != "edit":
        return ""
    # Some models give one replacement, not a list of them.
    edits = as_records(arguments.get("edits")) or as_records([arguments.get("edits")]) or [arguments]
    return "".join(unified(path, as_text(edit.get("oldText")), as_text(edit.get("newText"))) for edit in edits)
