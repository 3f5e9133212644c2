"""Finds Codex's input box, its text, and the footer under it.

In a terminal that reports its colours, as loopdeck's does, the box is shaded and has a blank row above and below. In
any other terminal it has rules there instead, or in older versions nothing.
"""

from __future__ import annotations

import re

from loopdeck.model.frozen import frozen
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
"""The placeholder texts, for captures without styles. With styles, any faint text is a placeholder."""
_PROMPT = re.compile(r"[›»!](?: |$)")
_OPTION = re.compile(r"› \d+\. ")
_STATUS_LINE = re.compile(r"\d+% (?:context )?left|\? for shortcuts|tab to queue|^  \S+(?: \S+){0,3} · [~/]")
_MENU_KEYS = re.compile(r"to confirm|enter(?:/esc)? (?:select|continue|confirm)")
_MOST_BARE_FOOTER_ROWS = 4
_SPARKLES = str.maketrans(dict.fromkeys("⠁⠂⠄⠈⠐⠠⡀⢀", " "))


@frozen
class CodexInputBox:
    top: int
    """The first row of the box."""
    draft: str
    footer: tuple[str, ...]

    @property
    def hints(self) -> list[str]:
        """The pieces of the footer's last row, where Codex names the keys that work now."""
        return re.split(r" · | {2,}", self.footer[-1].strip()) if self.footer else []


def without_sparkles(text: str) -> str:
    """Remove the animated dots that Codex draws in the box's empty cells for some models."""
    return text if text.isascii() else text.translate(_SPARKLES).rstrip(" ")


def find(snapshot: Snapshot, rows: tuple[str, ...]) -> CodexInputBox | None:
    """The input box, if it is the last thing on the screen. Only its indented footer may follow it."""
    last = _edge_row_above(rows, len(rows))
    if last is None:
        return None
    if not is_rule(rows[last], snapshot.cols):
        return _unruled(snapshot, rows, last)
    first = _edge_row_above(rows, last)
    if not first or not _PROMPT.match(rows[first]):
        return None
    # Attached images are listed inside the box, above the prompt.
    top = _edge_row_above(rows, first)
    if top is None or not is_rule(rows[top], snapshot.cols):
        return None
    draft = "\n".join([*filter(None, rows[top + 1 : first]), _draft(snapshot, rows, first, last)]).strip()
    return CodexInputBox(top, draft, tuple(filter(None, rows[last + 1 :])))


def _unruled(snapshot: Snapshot, rows: tuple[str, ...], first: int) -> CodexInputBox | None:
    """Find a box without rules by its shading or footer, since past prompts and menu cursors start with the
    same mark.
    """
    if not _PROMPT.match(rows[first]) or (first and rows[first - 1].startswith("─")):
        return None
    shade = _shade(snapshot, first)
    shaded = shade is not None and shade == _shade(snapshot, first - 1) == _shade(snapshot, first + 1)
    if shaded:
        end = next((index for index in range(first, len(rows)) if _shade(snapshot, index) != shade), len(rows))
    else:
        end = max((index for index in range(first, len(rows)) if not rows[index]), default=first + 1)
    footer = tuple(filter(None, rows[end:]))
    draft = _draft(snapshot, rows, first, end)
    if footer and _OPTION.match(rows[first]) and _MENU_KEYS.search(" ".join(footer)):
        return None
    if shaded:
        # A past prompt is shaded too, but its prompt mark is dim.
        live = bool(without_faint(snapshot, first)[:1].strip()) and not (_OPTION.match(rows[first]) and not footer)
    elif footer:
        live = len(footer) <= _MOST_BARE_FOOTER_ROWS and any(map(_STATUS_LINE.search, footer))
    else:
        live = not draft and len(rows[first]) > 2
    if not live:
        return None
    return CodexInputBox(first - 1 if first and not rows[first - 1] else first, draft, footer)


def _shade(snapshot: Snapshot, index: int) -> object:
    spans = snapshot.spans(index) if snapshot.spans and 0 <= index < len(snapshot.rows) else ()
    return spans[0].bg if spans else None


def _edge_row_above(rows: tuple[str, ...], end: int) -> int | None:
    return next((index for index in reversed(range(end)) if rows[index][:1].strip()), None)


def _draft(snapshot: Snapshot, rows: tuple[str, ...], first: int, end: int) -> str:
    text = "\n".join(row[2:] for row in rows[first:end]).strip()
    if rows[first].startswith("!"):
        return "!" + text
    if snapshot.spans is None:
        return "" if " ".join(text.split()) in _PLACEHOLDERS else text
    solid = (without_sparkles(without_faint(snapshot, index))[2:].strip() for index in range(first, end))
    return text if any(solid) else ""
