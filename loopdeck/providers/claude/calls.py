"""Converts Claude Code's tool calls to the form that all providers share."""

from __future__ import annotations

import hashlib
import json
import os

from loopdeck.model.chat import Tool
from loopdeck.model.frozen import frozen
from loopdeck.providers.common.diffs import unified
from loopdeck.providers.common.jsonl import Record, as_record, as_records, as_text

_TOOLS = {
    "Bash": (Tool.RUN, "command"),
    "PowerShell": (Tool.RUN, "command"),
    "Read": (Tool.READ, "file_path"),
    "Edit": (Tool.EDIT, "file_path"),
    "MultiEdit": (Tool.EDIT, "file_path"),
    "NotebookEdit": (Tool.EDIT, "notebook_path"),
    "Write": (Tool.WRITE, "file_path"),
    "Grep": (Tool.SEARCH, "pattern"),
    "Glob": (Tool.SEARCH, "pattern"),
    "WebSearch": (Tool.SEARCH, "query"),
    "WebFetch": (Tool.FETCH, "url"),
    "ExitPlanMode": (Tool.PLAN, "plan"),
    "Agent": (Tool.SUBAGENT, "description"),
    "Task": (Tool.SUBAGENT, "description"),
}


@frozen
class ClaudeToolCall:
    name: str
    arguments: Record

    @classmethod
    def of(cls, name: object, arguments: object) -> ClaudeToolCall:
        return cls(as_text(name), as_record(arguments))

    @property
    def tool(self) -> Tool:
        if self.name in _TOOLS:
            return _TOOLS[self.name][0]
        if self.name == "AskUserQuestion":
            return Tool.ASK
        return Tool.MCP if self.name.startswith("mcp__") else Tool.OTHER

    @property
    def text(self) -> str:
        if self.name in _TOOLS:
            return as_text(self.arguments.get(_TOOLS[self.name][1]))
        if self.tool is Tool.ASK:
            return "\n".join(as_text(each.get("question")) for each in as_records(self.arguments.get("questions")))
        lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in self.arguments.items()]
        return as_text("\n".join([self.name.removeprefix("mcp__").replace("__", " ", 1), *lines]))

    @property
    def key(self) -> str:
        """An id computed from the call, since hooks and the transcript share none.

        It uses only a file's base name, because a hook has the absolute path and the transcript may not.
        """
        subject = os.path.basename(self.text) if self.changes_file else self.text
        return hashlib.sha256(json.dumps([self.name, subject, self.diff(path="")]).encode()).hexdigest()[:16]

    @property
    def changes_file(self) -> bool:
        return self.tool in (Tool.EDIT, Tool.WRITE)

    def diff(self, before: str | None = None, path: str | None = None) -> str:
        """A diff against the file's text `before` if the edit applies to it, or else of the edit's fragments alone."""
        if not self.changes_file:
            return ""
        path = self.text if path is None else path
        if self.tool is Tool.WRITE:
            return unified(path, before or "", as_text(self.arguments.get("content")))
        edits = [
            (as_text(edit.get("old_string")), as_text(edit.get("new_string", edit.get("new_source"))), edit)
            for edit in as_records(self.arguments.get("edits")) or [self.arguments]
        ]
        if before and all(old and old in before for old, _, _ in edits):
            after = before
            for old, new, edit in edits:
                after = after.replace(old, new, -1 if edit.get("replace_all") else 1)
            return unified(path, before, after)
        return "".join(unified(path, old, new) for old, new, _ in edits)
