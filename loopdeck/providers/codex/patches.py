"""Codex's two forms of an edit, as unified diffs."""

from __future__ import annotations

import re

from loopdeck.providers.common.diffs import unified
from loopdeck.providers.common.jsonl import Record, as_record, as_text

_FILE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.*)")
_FRAME = ("*** Begin Patch", "*** End Patch", "*** End of File")


def from_patch(patch: str) -> tuple[list[str], str]:
    """The files and the diff of an `apply_patch` text. Its hunks have no line numbers, so neither has the diff."""
    paths: list[str] = []
    lines: list[str] = []
    for line in patch.rstrip("\n").split("\n"):
        if header := _FILE.match(line):
            action, path = header[1], header[2].strip()
            paths.append(path)
            if action == "Move to" and lines:
                lines[-1] = f"+++ {path}"
            elif action == "Add File":
                lines += ["--- /dev/null", f"+++ {path}", "@@"]
            else:
                lines += [f"--- {path}", "+++ /dev/null" if action == "Delete File" else f"+++ {path}"]
        elif line.rstrip() not in _FRAME:
            lines.append(line)
    return paths, "".join(line + "\n" for line in lines)


def from_changes(changes: Record) -> str:
    """The diff of a transcript's record of changed files."""
    return "".join(_change(as_text(path), as_record(change)) for path, change in changes.items())


def _change(path: str, change: Record) -> str:
    content = as_text(change.get("content"))
    if change.get("type") == "add":
        return unified(path, "", content)
    if change.get("type") == "delete":
        return unified(path, content, "").replace(f"+++ {path}\n", "+++ /dev/null\n", 1)
    hunks = as_text(change.get("unified_diff")).rstrip("\n")
    return f"--- {path}\n+++ {as_text(change.get('move_path')) or path}\n{hunks}\n"
