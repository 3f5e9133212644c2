"""Tells the owner's edits of a task from loopdeck's own, and one task from another that has the same id."""

from __future__ import annotations

import hashlib
import re
from pathlib import PurePath

from loopdeck.model.task import Task

_LANDED = re.compile(r"^Landed by loop\d+ as ([0-9a-f]{12})\.$", re.M)
_MERGED = re.compile(r"^Merged in pull request #\d+ as [0-9a-f]{12}\.$", re.M)
_OWN_NOTE = re.compile(
    rf"{_LANDED.pattern}|{_MERGED.pattern}|"
    r"^(?:Parked by loop\d+ \([\w-]+\): |loop\d+ left it, as |loop\d+ found that ).*",
    re.M,
)


def landed_note(loop: str, commit: str) -> str:
    return f"Landed by {loop} as {commit[:12]}."


def merged_note(number: int, commit: str) -> str:
    return f"Merged in pull request #{number} as {commit[:12]}."


def is_noted_as_merged(task: Task) -> bool:
    return bool(_MERGED.search(task.notes))


def edited_note(loop: str) -> str:
    return f"{loop} found that it was edited while it landed, so it is To Do again."


def gone_note(loop: str, commit: str, branch: str) -> str:
    return f"{loop} found that the work of {commit[:12]} is no longer on {branch}."


def is_park_for_owner(note: str) -> bool:
    """Whether the note parks a task until the owner has answered or allowed something."""
    return bool(re.match(r"Parked by loop\d+ \((?:owner|authority)\): ", note))


def noted_landings(task: Task) -> list[str]:
    """Return the commits that the task's notes say it landed as, oldest first."""
    return _LANDED.findall(task.notes)


def is_noted_as_gone(task: Task, commit: str) -> bool:
    return f" found that the work of {commit[:12]} is no longer on " in task.notes


def text_digest(task: Task) -> str:
    """Digest what the task asks for. Its status, ticks and loopdeck's own notes do not count."""
    items = (item.text for item in (*task.criteria, *task.definition_of_done))
    notes = _OWN_NOTE.sub("", task.notes)
    return _digest(task.created, task.title, task.description, *items, task.plan, notes, task.comments, task.check)


def revision(task: Task) -> str:
    """Digest all that a lane is told of the task. It starts with the `text_digest`."""
    rest = (f"{name}: {value}" for name, value in (*task.details, *task.filing))
    return f"{text_digest(task)}.{_digest(task.summary, *rest)}"


def origin(task: Task) -> str:
    """Digest what no edit changes. Backlog.md keeps a file's name when the title changes, and reuses ids."""
    return _digest(task.created, PurePath(task.path).name)


def _digest(*parts: str) -> str:
    # Backlog.md lays a file out anew at each edit, so white space does not count.
    words = "\0".join(" ".join(part.split()) for part in parts)
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:12]
