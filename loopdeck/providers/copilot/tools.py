"""Converts Copilot's tool calls to the form that all providers share."""

from __future__ import annotations

import json

from loopdeck.model.chat import Tool
from loopdeck.providers.common.diffs import unified
from loopdeck.providers.common.jsonl import Record, as_record, as_text

_TOOLS = {
    "bash": (Tool.RUN, "command"),
    "view": (Tool.READ, "path"),
    "create": (Tool.WRITE, "path"),
    "edit": (Tool.EDIT, "path"),
    "apply_patch": (Tool.EDIT, "input"),
    **dict.fromkeys(("grep", "rg", "glob"), (Tool.SEARCH, "pattern")),
    "web_search": (Tool.SEARCH, "query"),
    "web_fetch": (Tool.FETCH, "url"),
    "ask_user": (Tool.ASK, "message"),
    "exit_plan_mode": (Tool.PLAN, "summary"),
    "task": (Tool.SUBAGENT, "description"),
}


def kind_of(call: Record) -> Tool:
    name = as_text(call.get("name"))
    return _TOOLS[name][0] if name in _TOOLS else Tool.MCP if call.get("mcpServerName") else Tool.OTHER


def subject_of(call: Record) -> str:
    name, arguments = as_text(call.get("name")), call.get("arguments")
    # A patch is free text, and has no named arguments.
    subject = as_text(arguments) or as_text(as_record(arguments).get(_TOOLS[name][1])) if name in _TOOLS else ""
    return subject or as_text(f"{name} {json.dumps(arguments, ensure_ascii=False)}")


def diff_of(call: Record) -> str:
    arguments = {key: as_text(value) for key, value in as_record(call.get("arguments")).items()}
    path = arguments.get("path", "")
    if call.get("name") == "create":
        return unified(path, "", arguments.get("file_text", ""))
    return (
        unified(path, arguments.get("old_str", ""), arguments.get("new_str", "")) if call.get("name") == "edit" else ""
    )
