"""The lines that the extension appends to the events file."""

from __future__ import annotations

from collections.abc import Sequence

from loopdeck.model.reading import Dialog
from loopdeck.model.signals import PromptTaken, Replied, RequestSettled, SessionKnown, Signal, ToolRequest
from loopdeck.model.usage import ContextUsage
from loopdeck.providers.common.jsonl import Record, as_count, as_number, as_record, as_text
from loopdeck.providers.pi import limits, tools


def parse(record: Record) -> Sequence[Signal]:
    key, text = as_text(record.get("id")), as_text(record.get("text"))
    match record.get("event"):
        case "session" if key:
            return [SessionKnown(key, as_text(record.get("file")))]
        case "prompt" if text:
            return [PromptTaken(text)]
        case "request" if key:
            return [ToolRequest(key, tools.kind_of(as_text(record.get("tool"))), text, as_text(record.get("diff")))]
        case "settled" if key:
            return [RequestSettled(key)]
        case "reply" if text:
            return [Replied(text)]
        case "context" if as_number(record.get("tokens")) is not None:
            return [ContextUsage(as_count(record["tokens"]), as_count(record.get("contextWindow")) or None)]
        case "limits" if at := as_number(record.get("at")):
            return limits.windows(as_text(record.get("provider")), as_record(record.get("headers")), at)
    return ()


def matches(dialog: Dialog, request: ToolRequest) -> bool:
    """The extension draws the request's id at the end of the dialog's title."""
    return dialog.title.endswith(f" #{request.id}")
