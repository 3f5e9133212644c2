"""Follows a JSON-lines file that another program writes, and reads values whose types cannot be trusted."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from loopdeck.model.frozen import frozen

Record = Mapping[str, Any]


@frozen
class Tail:
    records: tuple[Record, ...]
    offset: int
    """Where the next read starts."""
    restarted: bool = False
    """The file was cut or replaced, so `records` begin at its start."""


def tail(path: Path | str, offset: int = 0, *, max_bytes: int | None = None) -> Tail:
    """The whole lines after `offset`, up to the line that reaches `max_bytes`.

    A last line that is still being written is left for the next read, lines that are not JSON objects are skipped,
    and a file that cannot be read has nothing new.
    """
    records = []
    try:
        with open(path, "rb") as file:
            # A returned offset always follows a newline, so anything else there means that the file was replaced.
            restarted = offset > 0 and os.pread(file.fileno(), 1, offset - 1) != b"\n"
            start = end = file.seek(0 if restarted else offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                end += len(line)
                if record := json_object(line):
                    records.append(record)
                if max_bytes is not None and end - start >= max_bytes:
                    break
    except OSError:
        return Tail((), offset)
    return Tail(tuple(records), end, restarted)


def each_line(path: Path | str, offset: int = 0) -> Iterator[Tail]:
    """The lines after `offset`, one at a time. No file stays open, so hundreds can be read side by side."""
    while (line := tail(path, offset, max_bytes=1)).offset != offset:
        yield line
        offset = line.offset


def json_object(text: str | bytes) -> Record:
    """The object in the text; empty for anything else."""
    try:
        return as_record(json.loads(text if isinstance(text, str) else text.decode(errors="replace")))
    except (ValueError, RecursionError):
        return {}


def json_file(path: Path) -> Record:
    """The object in a file; empty if it cannot be read or holds anything else."""
    try:
        return json_object(path.read_bytes())
    except OSError:
        return {}


def as_record(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def as_records(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    # JSON can hold half a surrogate pair, which cannot be encoded for a terminal or the database.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def as_texts(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def content_text(content: object) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    blocks = (as_text(block.get("text")) for block in as_records(content) if block.get("type") == "text")
    return as_text(content) or "\n".join(blocks)


def as_number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 2**63 and math.isfinite(value) else None


def as_count(value: object) -> int:
    return max(0, int(as_number(value) or 0))


def as_instant(value: object) -> float | None:
    """An ISO 8601 time as seconds since the epoch."""
    try:
        return datetime.fromisoformat(as_text(value)).timestamp()
    except (ValueError, OverflowError):
        return None
