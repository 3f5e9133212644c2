"""Reads settings in JSON that may have comments and trailing commas."""

from __future__ import annotations

import re
from pathlib import Path

from loopdeck.providers.common.jsonl import Record, json_object

_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.S)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])", re.S)


def parsed(text: str) -> Record:
    """The object in the text; empty for anything else."""
    # Comments go first, since one may stand between the last comma and its bracket.
    return json_object(_LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)))


def read(path: Path) -> Record:
    """The object in a file; empty if it cannot be read or holds anything else."""
    try:
        return parsed(path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError:
        return {}
