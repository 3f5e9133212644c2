"""The lines that the plugins append to the events file."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.chat import Tool
from loopdeck.model.reading import Dialog
from loopdeck.model.signals import RequestSettled, SessionKnown, Signal, ToolRequest
from loopdeck.model.text import squashed
from loopdeck.model.usage import ContextUsage
from loopdeck.providers.common.jsonl import Record, as_count, as_record, as_text
from loopdeck.providers.opencode import tools
from loopdeck.providers.opencode.dialogs import COMMAND, EDIT, TOOL
from loopdeck.providers.opencode.transcript import tokens_of


def parse(record: Record) -> Sequence[Signal]:
    key = as_text(record.get("id"))
    match record.get("event"):
        case "session" if key:
            return [SessionKnown(key, as_text(record.get("database")))]
        case "request" if key:
            return _request(key, record)
        case "settled" if key:
            return [RequestSettled(key)]
        case "context":
            return [ContextUsage(sum(tokens_of(record)), as_count(record.get("window")) or None)]
    return ()


def _request(key: str, record: Record) -> list[ToolRequest]:
    name, details, given = as_text(record.get("permission")), as_record(record.get("metadata")), record.get("input")
    if name == "bash":
        # The dialog does not show the folder that a command runs in.
        folder = as_text(as_record(given).get("workdir"))
        return [ToolRequest(key, Tool.RUN, as_text(details.get("command")) + (f"\n# in {folder}" if folder else ""))]
    if name == "edit":
        return [ToolRequest(key, Tool.EDIT, as_text(details.get("filepath")), as_text(details.get("diff")))]
    # Without its arguments, a call could only be approved unseen.
    return [ToolRequest(key, tools.kind_of(name), tools.subject_of(name, given))] if isinstance(given, dict) else []


def matches(dialog: Dialog, request: ToolRequest) -> bool:
    text, shown = squashed(request.text), squashed(dialog.subject)
    if dialog.title == COMMAND:
        whole = text == shown or text.startswith(f"{shown}#in")
        return request.tool is Tool.RUN and bool(shown) and (text.startswith(shown) if dialog.cut else whole)
    if dialog.title.startswith(EDIT):
        # The dialog gives the path from the working folder, or from the home folder.
        path = re.sub(r"^~/|^/", "", squashed(dialog.title.removeprefix(EDIT)))
        return request.tool is Tool.EDIT and f"/{text}".endswith(f"/{path}")
    if dialog.title.startswith(TOOL):
        return request.text.startswith(f"{squashed(dialog.title.removeprefix(TOOL))} {{")
    return request.tool in (Tool.FETCH, Tool.READ) and dialog.cut and text.startswith(shown.partition(":")[2] or "\0")
