"""Parses what hooks and the status line write to the events file, and matches dialogs to requests."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from loopdeck.model.chat import Tool
from loopdeck.model.reading import Dialog
from loopdeck.model.signals import PromptTaken, Replied, SessionKnown, Signal, Spent, ToolRequest
from loopdeck.model.text import squashed
from loopdeck.model.usage import ContextUsage, UsageWindow
from loopdeck.providers.claude.calls import ClaudeToolCall
from loopdeck.providers.claude.dialogs import PLAN_TITLE
from loopdeck.providers.common.jsonl import Record, as_count, as_number, as_record, as_text
from loopdeck.providers.common.rows import letters

HOOKS = ("SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop")
"""The hooks that loopdeck installs. None runs for a tool call that needs no approval, so those are not slowed."""
ASKED_WHOLE = (Tool.RUN, Tool.EDIT, Tool.WRITE, Tool.PLAN, Tool.MCP)
"""The calls whose subject can be longer than a screen."""

_MAX_FILE_BYTES = 2_000_000
_WINDOWS: dict[str, Literal["five_hour", "weekly"]] = {"five_hour": "five_hour", "seven_day": "weekly"}
_CACHE_LIVES_S = {"5m": 300, "1h": 3600}
_DIFF_GUTTER = re.compile(r"^ *(?:\d+(?: [-+ ]?|$)|[-+]|\.\.\.$|[…⋮]$)")


def parse(record: Record) -> Sequence[Signal]:
    if status := as_record(record.get("status")):
        return tuple(_status(status, record))
    session, prompt = as_text(record.get("session_id")), as_text(record.get("prompt"))
    match record.get("hook_event_name"):
        case "SessionStart" if session and not record.get("agent_id"):
            return (SessionKnown(session, as_text(record.get("transcript_path"))),)
        case "UserPromptSubmit" if prompt and not prompt.startswith("<task-notification>"):
            return (PromptTaken(prompt),)
        case "PermissionRequest":
            call = ClaudeToolCall.of(record.get("tool_name"), record.get("tool_input"))
            if call.tool in ASKED_WHOLE and call.text:
                before = _file_text(Path(as_text(record.get("cwd")), call.text)) if call.changes_file else None
                return (ToolRequest(call.key, call.tool, call.text, call.diff(before)),)
        case "Stop":
            return (Replied(as_text(record.get("last_assistant_message"))),)
    return ()


def _file_text(path: Path) -> str | None:
    """The file's current text, to make a full diff. A hook has only fragments, and the file is not edited yet."""
    try:
        return path.read_text(encoding="utf-8") if path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES else None
    except (OSError, ValueError):
        return None


def _status(status: Record, record: Record) -> Iterator[Signal]:
    context = as_record(status.get("context_window"))
    if usage := as_record(context.get("current_usage")):
        yield ContextUsage(context_tokens(usage), as_count(context.get("context_window_size")) or None)
    session = as_text(status.get("session_id"))
    total_usd = as_number(as_record(status.get("cost")).get("total_cost_usd")) or 0.0
    inherited = as_record(record.get("inherited"))
    if inherited.get("session") == session:
        # A resumed or forked conversation starts with its earlier cost, which has already been counted.
        total_usd -= as_number(inherited.get("usd")) or 0.0
        session = f"{session}+{as_text(inherited.get('launch'))}"
    if session and round(total_usd, 9) > 0:
        yield Spent(session, round(total_usd, 9))
    for name, value in as_record(status.get("rate_limits")).items():
        window = as_record(value)
        used_pct = as_number(window.get("used_percentage"))
        for prefix, kind in _WINDOWS.items():
            if name.startswith(prefix) and used_pct is not None:
                group = name.removeprefix(prefix).strip("_") or "default"
                left_pct = min(100.0, max(0.0, round(100 - used_pct, 2)))
                yield UsageWindow(
                    "claude", group, kind, left_pct, as_number(window.get("resets_at")), _read_at(status, record)
                )


def _read_at(status: Record, record: Record) -> float:
    """When the limits were really read. The status line repeats the last reply's, whose time the cache expiry gives."""
    written_at = as_number(record.get("at")) or 0.0
    cache = as_record(status.get("prompt_cache"))
    expires_at, life_s = as_number(cache.get("expires_at")), _CACHE_LIVES_S.get(as_text(cache.get("ttl")))
    if cache.get("warm") is False and expires_at and life_s:
        return min(written_at, expires_at - life_s)
    return written_at


def context_tokens(usage: Record) -> int:
    return sum(
        as_count(usage.get(key)) for key in ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    )


def matches(dialog: Dialog, request: ToolRequest) -> bool:
    if not dialog.subject.strip():
        return False
    if request.tool is Tool.PLAN:
        # Compare only words, because the plan is drawn as rendered Markdown.
        plan = squashed(request.text)
        return dialog.title == PLAN_TITLE and all(word in plan for word in re.findall(r"[^\W\d_]{4,}", dialog.subject))
    # When a dialog's top has scrolled off, its closing question is read as the title.
    headless = dialog.cut and dialog.title.startswith("Do you want to proceed")
    if request.tool is Tool.RUN:
        is_command = headless or dialog.title.startswith(("Bash", "PowerShell"))
        return is_command and _is_drawn(request.text, dialog.subject, whole=not headless)
    if request.tool is Tool.MCP:
        return (headless or dialog.title.startswith("Tool use")) and _is_tool_use(dialog, request, headless)
    return request.tool in (Tool.EDIT, Tool.WRITE) and _is_edit(dialog, request)


def _is_drawn(text: str, drawn: str, *, whole: bool) -> bool:
    """Whether `drawn` shows `text`. White space may differ only at the ends of rows: `rm a b` is not `rm ab`."""
    if not (squashed(text) == squashed(drawn) if whole else squashed(text).endswith(squashed(drawn))):
        return False
    spaced = " ".join(text.split())
    return all(" ".join(row.split()) in spaced for row in drawn.split("\n"))


def _is_tool_use(dialog: Dialog, request: ToolRequest, headless: bool) -> bool:
    name, _, arguments = request.text.partition("\n")
    heading, _, drawn = ("", "", dialog.subject) if headless else dialog.subject.partition("\n")
    if not headless and not letters(heading).startswith(letters(name)):
        return False
    drawn, arguments = letters(drawn), letters(arguments.replace("\\n", ""))
    return arguments.endswith(drawn) and bool(drawn) if headless else arguments == drawn


def _is_edit(dialog: Dialog, request: ToolRequest) -> bool:
    rows = dialog.subject.split("\n")
    headless = dialog.title.startswith("Do you want")
    if headless:
        if not squashed(dialog.title).endswith(squashed(os.path.basename(request.text)) + "?"):
            return False
    elif " file" not in dialog.title or not f"/{squashed(request.text)}".endswith("/" + _drawn_path(rows.pop(0))):
        return False
    lines = [line for line in request.diff.split("\n")[2:] if not line.startswith("@@")]
    whole = squashed("".join(line[1:] for line in lines))
    drawn = [squashed(_DIFF_GUTTER.sub("", row)) for row in rows]
    if not all(row in whole or row[1:] in whole for row in drawn):
        return False
    all_drawn = squashed(re.sub(r"[-+]", "", "".join(drawn)))
    return headless or all(squashed(re.sub(r"[-+]", "", line)) in all_drawn for line in lines if line[:1] in "+-")


def _drawn_path(row: str) -> str:
    return re.sub(r"^(?:\.\./|~/|/)+", "", squashed(row))
