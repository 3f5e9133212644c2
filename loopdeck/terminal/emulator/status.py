"""OSC 7501: the records in which a program reports its own state."""

from __future__ import annotations

import base64

from loopdeck.model.screen import ProgramStatus
from loopdeck.terminal.emulator.text import without_unsafe

_MAX_RECORDS = 256
_MAX_WORD = 128
_MAX_TEXT = 8192


def apply_report(records: dict[str, ProgramStatus], report: str) -> None:
    """Update `records`, which are keyed by id. The program's own record has the empty id."""
    fields = {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in report.split(":"))}
    state, kind, name = (without_unsafe(fields.get(key, ""))[:_MAX_WORD] for key in ("state", "kind", "id"))
    if state == "clear":
        # Ids are paths: clearing a record clears those below it, and no id means all.
        for key in [key for key in records if not name or key == name or key.startswith(name + "/")]:
            del records[key]
    elif state:
        records[name] = ProgramStatus(state, kind, _text(fields.get("msg", "")), name, _text(fields.get("title", "")))
        if len(records) > _MAX_RECORDS:
            del records[next(key for key in records if key)]


def decode_base64(encoded: str) -> str:
    """Decode base64 with optional padding. Invalid input gives an empty string."""
    try:
        return base64.b64decode(encoded.rstrip("=") + "=" * (-len(encoded.rstrip("=")) % 4), validate=True).decode(
            errors="replace"
        )
    except ValueError:
        return ""


def _text(encoded: str) -> str:
    return without_unsafe(decode_base64(encoded)[:_MAX_TEXT].replace("\n", " ").replace("\t", " "))
