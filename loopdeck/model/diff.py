"""A diff for display: files, numbered lines, and comments on them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from loopdeck.model.frozen import frozen
from loopdeck.model.text import printable

MAX_LINES = 50_000
MAX_LINE_CHARACTERS = 2_000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
# These are not control characters, but editors and lexers break lines at them or drop them.
_UNSEEN = {ord(each): ascii(each)[1:-1] for each in "\u2028\u2029\ufeff"}


class DiffLine(NamedTuple):
    kind: str
    """`+`, `-`, a space for context, `@` for the head of a hunk, or `!` for a remark."""
    text: str
    old: int = 0
    new: int = 0
    """The line's number in the old and the new file; 0 on a side where it does not exist."""


@frozen
class FileChange:
    path: str
    status: str = "M"
    """Git's letter: `A`, `D`, `M`, `R` or `T`."""
    added: int = 0
    removed: int = 0
    binary: bool = False
    old_path: str = ""
    """Set when the file was renamed."""
    modes: tuple[str, str] = ("", "")
    blobs: tuple[str, str] = ("", "")
    """Before and after; empty on the side where the file does not exist."""
    lines: tuple[DiffLine, ...] | None = None
    """Set when the change comes from a patch and not from the repository."""


@frozen
class Diff:
    title: str
    files: tuple[FileChange, ...]
    base: str = ""
    tree: str = ""
    agent: str = ""
    tasks: tuple[str, ...] = ()
    """Who made the changes. A comment goes to one of the tasks, or else to the agent."""
    batch: bool = False
    """Whether the task is part of a batch whose whole diff can be shown."""
    mergeable: str = ""
    """The single agent or shell that owns the worktree, if there is something to merge."""


def numbered(patch: str) -> tuple[DiffLine, ...]:
    """The lines of one file's hunks."""
    rows = patch.removesuffix("\n").split("\n", MAX_LINES) if patch else []
    lines = list(_numbered(rows[:MAX_LINES]))
    if len(rows) > MAX_LINES:
        left = rows[-1].count("\n") + 1
        lines.append(DiffLine("!", f"{left:,} more lines are left out. `loopdeck diff` prints them all."))
    return tuple(lines)


def _numbered(rows: list[str]) -> Iterator[DiffLine]:
    old = new = 0
    for row in rows:
        kind = row[:1] or " "
        if kind in "+- ":
            line = DiffLine(kind, _shown(row[1:]), old if kind != "+" else 0, new if kind != "-" else 0)
            old, new = old + bool(line.old), new + bool(line.new)
            yield line
        else:
            # Some agents' patches have hunks without numbers.
            found = _HUNK.match(row)
            old, new = (int(found[1]), int(found[2])) if found else (0, 0) if kind == "@" else (old, new)
            yield DiffLine("@" if kind == "@" else "!", _shown(row.removeprefix("\\ ")))


def _shown(text: str) -> str:
    if (over := len(text) - MAX_LINE_CHARACTERS) > 0:
        text = f"{text[:MAX_LINE_CHARACTERS]} [{over:,} more characters]"
    if text.endswith("\r"):
        text = f"{text[:-1]}␍"
    return printable(text).translate(_UNSEEN).expandtabs(4)


def files_of(patch: str, unnamed: str) -> tuple[FileChange, ...]:
    """The files of a patch that exists only as text, such as an edit that an agent asks to make."""
    start = r"^(?=diff --git )" if patch.startswith("diff --git ") else r"^(?=--- .*\n\+\+\+ )"
    return tuple(_file_of(part, unnamed) for part in re.split(start, patch, flags=re.MULTILINE) if part)


def _file_of(part: str, unnamed: str) -> FileChange:
    named = re.search(r"^--- (?:a/)?(.*?)\t?\n\+\+\+ (?:b/)?(.*?)\t?\n", part, re.MULTILINE)
    lines = numbered(part[named.end() :] if named else part)
    before, after = named.groups() if named else ("", "")
    status = "A" if before == "/dev/null" else "D" if after == "/dev/null" else "M"
    head = re.match(r"diff --git a/.* b/(.*)", part)
    path = (before if status == "D" else after) or (head[1] if head else unnamed)
    kinds = [line.kind for line in lines]
    return FileChange(path, status, kinds.count("+"), kinds.count("-"), lines=lines)


def comment_on(path: str, line: DiffLine | None, words: str) -> str:
    """The text of a comment for the agent. It quotes the line, because line numbers may have changed by then."""
    if line is None or line.kind not in "+- ":
        return f"On {path}: {words}"
    where = f"{path}:{line.new}" if line.new else f"{path}, old line {line.old}" if line.old else path
    quoted = f"\n> {line.text.strip()[:300]}" if line.text.strip() else ""
    return f"On {where}{' (removed)' if line.kind == '-' else ''}: {words}{quoted}"
