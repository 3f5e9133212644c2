"""Converts OpenCode's tool calls to the form that all providers share."""

from __future__ import annotations

import json

from loopdeck.model.chat import Tool
from loopdeck.providers.common.diffs import unified
from loopdeck.providers.common.jsonl import Record, as_records, as_text

_TOOLS = {
    "bash": (Tool.RUN, "command"),
    "read": (Tool.READ, "filePath"),
    "edit": (Tool.EDIT, "filePath"),
    "apply_patch": (Tool.EDIT, "patchText"),
    "write": (Tool.WRITE, "filePath"),
    "grep": (Tool.SEARCH, "pattern"),
    "glob": (Tool.SEARCH, "pattern"),
    "webfetch": (Tool.FETCH, "url"),
    "websearch": (Tool.FETCH, "query"),
    "task": (Tool.SUBAGENT, "description"),
    "question": (Tool.ASK, ""),
    "plan_exit": (Tool.PLAN, ""),
}


def kind_of(name: str) -> Tool:
    if name in _TOOLS:
        return _TOOLS[name][0]
    # An MCP tool is named SERVER_TOOL.
    return Tool.MCP if "_" in name else Tool.OTHER


def subject_of(name: str, arguments: Record) -> str:
    subject = as_text(arguments.get(_TOOLS[name][1])) if name in _TOOLS else ""
    if name == "question":
        subject = "\n".join(as_text(each.get("question")) for each in as_records(arguments.get("questions")))
    elif name == "apply_patch":
        headers = (row.partition(" File: ")[2] for row in subject.split("\n") if row.startswith("*** "))
        subject = ", ".join(filter(None, headers))
    return subject or as_text(f"{name} {json.dumps(arguments, ensure_ascii=False)}")


def diff_of(name: str, arguments: Record) -> str:
    path = as_text(arguments.get("filePath"))
    if name == "write":
        return unified(path, "", as_text(arguments.get("content")))
    if name == "edit":
        return unified(path, as_text(arguments.get("oldString")), as_text(arguments.get("newString")))
    return as_text(arguments.get("patchText")) if name == "apply_patch" else ""
