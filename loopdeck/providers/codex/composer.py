"""Codex's input box: where it is, what is in it, and what the rows under it say."""

from __future__ import annotations

import re
from dataclasses import dataclass

from loopdeck.model.screen import Snapshot
from loopdeck.providers.common.rows import is_rule, without_faint

_PLACEHOLDERS = frozenset(
    {
        "Ask Codex to do anything",
        "Explain this codebase",
        "Find and fix a bug in @filename",
        "Implement {feature}",
        "Improve documentation in @filename",
        "Run /review on my current changes",
        "Summarize recent commits",
        "Use /skills to list available skills",
        "Write tests for @filename",
    }
)
"""For captures without styles. With them, a placeholder is whatever is faint."""
_PROMPT = re.compile(r"[›»!](?: |$)")
_OPTION = re.compile(r"› \d+\. ")
_STATUS_LINE = re.compile(r"\d+% (?:context )?left|\? for shortcuts|tab to queue|^  \S+(?: \S+){0,3} · [~/]")
_MOST_BARE_FOOTER_ROWS = 4


@dataclass(frozen=True, slots=True)
class Composer:
    top: int
    """The first row that belongs to it."""
    draft: str
    footer: tuple[str, ...]
    ruled: bool

    @property
    def hints(self) -> list[str]:
        """The pieces of the footer's last row, where Codex names the keys that work now."""
        return re.split(r" · | {2,}", self.footer[-1].strip()) if self.footer else []


def find(snapshot: Snapshot, rows: tuple[str, ...]) -> Composer | None:
    """The box, if it is the last thing on the screen. Whatever Codex draws under it is indented."""
    last = _edge_row_above(rows, len(rows))
    if last is None:
        return None
    if not is_rule(rows[last], snapshot.cols):
        return _bare(snapshot, rows, last)
    first = _edge_row_above(rows, last)
    if not first or not _PROMPT.match(rows[first]):
        return None
    # Attached images are listed inside the box, above the prompt.
    top = _edge_row_above(rows, first)
    if top is None or not is_rule(rows[top], snapshot.cols):
        return None
    draft = "\n".join([*filter(None, rows[top + 1 : first]), _draft(snapshot, first, last)]).strip()
    return Composer(top, draft, tuple(filter(None, rows[last + 1 :])), ruled=True)


def _bare(snapshot: Snapshot, rows: tuple[str, ...], first: int) -> Composer | None:
    """Older versions draw no rules, so a past prompt differs from the box only by what follows it."""
    if not rows[first].startswith("›") or _OPTION.match(rows[first]) or (first and rows[first - 1].startswith("─")):
        return None
    end = max((index for index in range(first, len(rows)) if not rows[index]), default=first + 1)
    footer = tuple(filter(None, rows[end:]))
    draft = _draft(snapshot, first, end)
    placeholder = not draft and len(rows[first]) > 2
    if len(footer) > _MOST_BARE_FOOTER_ROWS or not (any(map(_STATUS_LINE.search, footer)) if footer else placeholder):
        return None
    return Composer(first, draft, footer, ruled=False)


def _edge_row_above(rows: tuple[str, ...], end: int) -> int | None:
    return next((index for index in reversed(range(end)) if rows[index][:1].strip()), None)


def _draft(snapshot: Snapshot, first: int, end: int) -> str:
    rows = snapshot.rows
    text = "\n".join(row[2:] for row in rows[first:end]).strip()
    if rows[first].startswith("!"):
        return "!" + text
    if snapshot.spans is None:
        return "" if " ".join(text.split()) in _PLACEHOLDERS else text
    return text if any(without_faint(snapshot, index)[2:].strip() for index in range(first, end)) else ""
