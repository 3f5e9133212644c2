"""How run files spell tasks, times and cells, escaped so that no text can be mistaken for the files' structure."""

from __future__ import annotations

import re
from datetime import UTC, datetime

from loopdeck.text_file import one_line

SEPARATOR = " · "
_ID = r"(?<![\w-])[A-Z][A-Z0-9]{0,30}(?:-[A-Z]{1,30}){0,3}-\d+(?:\.\d+)*(?![\w-])"
TASK_ID = re.compile(_ID)
ANY_CASE_ID = re.compile(_ID, re.I)
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d)?Z")
PLACEHOLDER = re.compile(r"(?<![^\s(|])<[A-Za-z][^<>\n]{0,120}(?<!\s)>(?![^\s).,;|])")
_ROW = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])\s+(?:\[[ xX]\]\s+)?(.*)")


def cell(text: str, limit: int = 0) -> str:
    return one_line(text, limit).replace("·", "-")


def named(task: str, title: str, limit: int = 160) -> str:
    """`ID (title)`. Unbalanced parentheses in the title become brackets, since a reader would end the title there."""
    title = cell(title, limit)
    if closing(f"({title})") != len(title) + 1:
        title = title.replace("(", "[").replace(")", "]")
    return f"{task} ({title})" if title else task


def closing(text: str) -> int:
    """The index of the parenthesis that closes the one that `text` begins with, or -1."""
    depth = 0
    for index, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth <= 0:
            return index if character == ")" else -1
    return -1


def split_named(text: str, pattern: re.Pattern[str] = TASK_ID) -> tuple[str, str, str, str] | None:
    """What comes before the first id, the id, its title, and the rest."""
    if not (found := pattern.search(text)):
        return None
    title, rest = "", text[found.end() :].lstrip("*_` ")
    if (end := closing(rest)) > 0:
        title, rest = rest[1:end], rest[end + 1 :].lstrip("*_`")
    return text[: found.start()], found[0].upper(), title, rest.strip()


def table_cells(line: str) -> list[str] | None:
    """The cells of a table row; None if the line is not one, and empty for the rule under the table's head."""
    bare = line.strip()
    if not bare.startswith("|"):
        return None
    if not bare.strip("|:- \t"):
        return []
    cells = re.split(r"(?<!\\)\|", bare[1:])
    return [part.strip().replace("\\|", "|") for part in (cells if cells[-1] else cells[:-1])]


def row_text(line: str) -> str:
    """A list item's text, or a table row's cells joined by the separator; empty for any other line."""
    if (cells := table_cells(line)) is not None:
        return SEPARATOR.join(filter(None, cells))
    found = _ROW.match(line)
    return found[1].strip() if found else ""


def write_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}".removesuffix(":00") + "Z"


def read_time(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp() if TIME.fullmatch(text) else None
    except ValueError:
        return None
