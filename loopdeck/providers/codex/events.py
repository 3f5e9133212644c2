"""Parses the requests that loopdeck's hook records, and matches dialogs to them."""

from __future__ import annotations

import hashlib
import json
import os

from loopdeck.model.chat import Tool
from loopdeck.model.reading import Dialog
from loopdeck.model.signals import RequestSettled, Signal, ToolRequest
from loopdeck.model.text import squashed
from loopdeck.providers.codex import approvals, patches
from loopdeck.providers.common.jsonl import Record, as_record, as_text, json_object
from loopdeck.providers.common.rows import letters

_PLAN_ENDING = 60
"""How many final letters of a plan are compared. Only letters, since the plan is drawn as rendered Markdown."""


def parse(record: Record) -> list[Signal]:
    request = _request(as_text(record.get("tool_name")), as_record(record.get("tool_input")), record.get("cwd"))
    event = record.get("hook_event_name")
    if request is None or event not in ("PermissionRequest", "PostToolUse"):
        return []
    return [request if event == "PermissionRequest" else RequestSettled(request.id)]


def _request(name: str, given: Record, cwd: object) -> ToolRequest | None:
    command, diff = as_text(given.get("command")), ""
    if name == "Bash" and command:
        tool, text = Tool.RUN, command
    elif name == "apply_patch" and command:
        paths, diff = patches.from_patch(command)
        tool, text = Tool.EDIT, "\n".join(os.path.normpath(os.path.join(as_text(cwd), path)) for path in paths)
    elif name.startswith("mcp__"):
        arguments = as_text(json.dumps(given, indent=2, ensure_ascii=False, sort_keys=True))
        tool, text = Tool.MCP, f"{name.removeprefix('mcp__').replace('__', '.', 1)}\n{arguments}"
    else:
        return None
    # Codex gives a request no id, so a hash of its content links the hook's calls before and after it.
    return ToolRequest(hashlib.sha256(f"{text}\0{diff}".encode()).hexdigest()[:24], tool, text, diff)


def matches(dialog: Dialog, request: ToolRequest) -> bool:
    if dialog.title.startswith(approvals.COMMAND) and request.tool is Tool.RUN:
        shown, whole = squashed(dialog.subject), squashed(request.text)
        return bool(shown) and (whole.startswith(shown) if dialog.cut else whole == shown)
    if dialog.title == approvals.EDITS and request.tool is Tool.EDIT:
        rows = dialog.subject.partition("\n\n")[0].split("\n")
        files = {squashed(row.removeprefix(approvals.DESTINATION)) for row in rows}
        return files == set(map(squashed, request.text.split("\n")))
    if dialog.title == approvals.MCP and request.tool is Tool.MCP:
        return _same_call(dialog.subject, request.text)
    if dialog.title == approvals.PLAN and request.tool is Tool.PLAN:
        return dialog.cut and letters(dialog.subject)[-_PLAN_ENDING:] in letters(request.text)
    return False


def _same_call(subject: str, text: str) -> bool:
    question, *rows = subject.split("\n")
    name, _, arguments = text.partition("\n")
    asked = approvals.MCP_QUESTION.fullmatch(question)
    if asked is None or letters(asked[1] + asked[2]) != letters(name):
        return False
    given = json_object(arguments)
    for row in rows:
        key, _, value = row.partition(": ")
        # Compare only the start, since Codex shortens long values and may wrap them.
        if key in given and not letters(_shown(given[key])).startswith(letters(value)):
            return False
    return True


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
