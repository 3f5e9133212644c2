"""Parses the status that agy passes to its title command, and matches dialogs to requests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from loopdeck.model.chat import Tool
from loopdeck.model.reading import Dialog
from loopdeck.model.signals import SessionKnown, Signal, ToolRequest
from loopdeck.model.text import squashed
from loopdeck.model.usage import ContextUsage, UsageWindow
from loopdeck.providers.agy.dialogs import HIDDEN
from loopdeck.providers.common.jsonl import Record, as_count, as_instant, as_number, as_record, as_text

_BUCKETS: dict[str, tuple[str, Literal["five_hour", "weekly"]]] = {
    "gemini-5h": ("Gemini Models", "five_hour"),
    "gemini-weekly": ("Gemini Models", "weekly"),
}
"""Quota ids with the group names that `/usage` prints. The other group's ids are unknown, so only `/usage` has it."""
_TOOLS = {"Command": Tool.RUN, "Create file": Tool.WRITE, "Pending edit": Tool.EDIT}
_CHANGED_LINE = re.compile(r"(?m)^ *\d+ +([+-])(.*)")


def parse(record: Record) -> Sequence[Signal]:
    status = as_record(record.get("status"))
    signals: list[Signal] = []
    # `transcript_path` is ignored, because it names a file that does not exist.
    if conversation := as_text(status.get("conversation_id")):
        signals.append(SessionKnown(conversation))
    context = as_record(status.get("context_window"))
    size, used_pct = as_count(context.get("context_window_size")), as_number(context.get("used_percentage"))
    if size and used_pct is not None:
        signals.append(ContextUsage(round(size * used_pct / 100), size))
    if at := as_number(record.get("at")):
        signals += _windows(as_record(status.get("quota")), at)
    return signals


def _windows(quota: Record, read_at: float) -> Iterator[UsageWindow]:
    for name, (group, kind) in _BUCKETS.items():
        bucket = as_record(quota.get(name))
        share = as_number(bucket.get("remaining_fraction"))
        if share is not None and 0 <= share <= 1 and not bucket.get("disabled"):
            yield UsageWindow("agy", group, kind, round(share * 100, 2), as_instant(bucket.get("reset_time")), read_at)


def matches(dialog: Dialog, request: ToolRequest) -> bool:
    if _TOOLS.get(dialog.title) is not request.tool:
        return False
    if request.tool is Tool.RUN:
        pieces = [squashed(piece) for piece in HIDDEN.split(dialog.subject)]
        whole = squashed(request.text)
        return whole == pieces[0] if len(pieces) == 1 else bool(pieces[0]) and _has_ends(whole, pieces[0], pieces[-1])
    path = re.match(rf"{re.escape(squashed(request.text))}[+-]\d", squashed(dialog.subject))
    changes = [squashed(line) for line in request.diff.split("\n")]
    shown = (squashed(sign + text) for sign, text in _CHANGED_LINE.findall(dialog.subject))
    # Compare loosely, because an edit may replace part of a line, and long lines wrap.
    return bool(path) and all(any(_overlaps(line, change) for change in changes) for line in shown)


def _has_ends(text: str, head: str, tail: str) -> bool:
    return text.startswith(head) and text[len(head) :].endswith(tail)


def _overlaps(shown: str, change: str) -> bool:
    return change.startswith(shown) or (len(change) > 1 and change[0] == shown[0] and change[1:] in shown)
