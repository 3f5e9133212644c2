"""The lines of the events file, and which of the transcript's requests a dialog is about."""

from __future__ import annotations

from collections.abc import Sequence

from loopdeck.model.chat import Tool
from loopdeck.model.reading import Dialog
from loopdeck.model.signals import AskingLevel, PromptTaken, SessionKnown, Signal, ToolRequest
from loopdeck.model.states import Autonomy
from loopdeck.model.text import squashed
from loopdeck.providers.common.jsonl import Record, as_text
from loopdeck.providers.copilot.dialogs import COMMAND

ASKING_LEVEL = "askingLevel"
"""The key of the first line, which the launch writes. The hook writes the others, one for each prompt."""


def parse(record: Record) -> Sequence[Signal]:
    if record.get(ASKING_LEVEL) in (Autonomy.ASK, Autonomy.EDIT):
        return [AskingLevel(Autonomy(record[ASKING_LEVEL]))]
    session, prompt = as_text(record.get("sessionId")), as_text(record.get("prompt"))
    # A subagent's prompt comes with a session of its own.
    return [SessionKnown(session), PromptTaken(prompt)] if session and prompt and "agentId" not in record else ()


def matches(dialog: Dialog, request: ToolRequest) -> bool:
    """A dialog that is too tall loses its top."""
    shown, wanted = squashed(dialog.subject), squashed(request.text)
    if request.tool is Tool.RUN:
        return dialog.title == COMMAND and bool(shown) and (wanted.endswith(shown) if dialog.cut else wanted == shown)
    asks = (f"Doyouwantto{verb}{wanted}?" for verb in ("create", "edit", "modify", "delete"))
    return dialog.title != COMMAND and shown.endswith(tuple(asks))
