"""Reads pi's screen: a transcript, then the editor or a panel between two rules, then a footer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Reading
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import Autonomy, State
from loopdeck.providers.pi import errors
from loopdeck.providers.pi.dialogs import hint_of, read_panel

_SPINNER = "[\u2800-\u28ff]"
_SCROLLED = re.compile(r" [↑↓] \d+ more ")
_STATS = re.compile(r"[↑↓R][\d.]+[kM]? |(?:\$[\d.]+ (?:\(sub\) )?)?(?:[\d.]+%|\?)/\d")
_NO_MODEL = re.compile(r"/0 .* (?:unknown|no-model)$")
_AUTONOMY = re.compile(r"(?:^| )autonomy: (ask|edit|plan|full)\b")
_RUNNING = re.compile(rf" ?{_SPINNER} Running")
_PICKER_ROW = re.compile(r" ?[→›] ")


def read(screen: Snapshot) -> Reading:
    rules = _rules(screen)
    footer = screen.rows[rules[-1] + 1 :] if rules else ()
    reading = _read(screen, rules)
    # Search only below the statistics, since the rows above may be a folder's name or a cut-off dialog.
    stats = _stats_row(footer)
    level = None if stats is None else _AUTONOMY.search(" ".join(footer[stats + 1 :]))
    return replace(reading, autonomy=Autonomy(level[1])) if level else reading


def _read(screen: Snapshot, rules: list[int]) -> Reading:
    rows, status = screen.rows, screen.status
    blocked = (status.kind or "question") if status and status.state == "blocked" else ""
    if not rules:
        return Reading(State.UNKNOWN, "no editor")
    bottom = rules[-1]
    below = rows[bottom + 1 :]
    top = _top_rule(rows, rules)
    in_editor = top is not None and screen.cursor is not None and top < screen.cursor[1] < bottom
    if top is None and hint_of(rows[:bottom]):
        return read_panel(rows[:bottom], cut=True, blocked=blocked)
    # A blank row under the last rule means a cut-off panel, since pi's footer never starts with one. The exception is
    # another extension's footer, and then the cursor is in the editor and no row below it is selected.
    own_footer = in_editor and not any(map(_PICKER_ROW.match, below))
    if top is None or (any(below) and not below[0] and not own_footer):
        return read_panel(_without_footer(below), cut=True, blocked=blocked)
    body = rows[top + 1 : bottom]
    if _status_in(rows[top]) == "" and _is_panel(body):
        return read_panel(body, cut=False, blocked=blocked)
    if blocked or not body or (_stats_row(below) is None and not in_editor):
        return Reading(State.UNKNOWN, "a dialog is reported but not seen" if blocked else "no footer")
    return _read_editor(screen, top, bottom)


def _read_editor(screen: Snapshot, top: int, bottom: int) -> Reading:
    rows, said = screen.rows, screen.status.state if screen.status else ""
    footer = rows[bottom + 1 :]
    draft = "\n".join(rows[top + 1 : bottom])
    if scrolled := _SCROLLED.search(rows[top] + rows[bottom]):
        draft = f"{scrolled[0].strip()}\n{draft}"
    if _status_in(rows[top]):
        return Reading(State.WORKING, "spinner in the editor's rule", draft=draft)
    if said == "working":
        return Reading(State.WORKING, "OSC 7501", draft=draft)
    last = [row for row in rows[:top] if row][-2:]
    if len(last) == 2 and last[1].startswith("─") and _RUNNING.match(last[0]):
        return Reading(State.WORKING, "the owner's shell command", draft=draft)
    stats = _stats_row(footer)
    if draft and any(row.lstrip().startswith("→ ") for row in footer[:stats]):
        return Reading(State.OVERLAY, "completions under the editor")
    stats_row = "" if stats is None else footer[stats]
    if _NO_MODEL.search(stats_row):
        return Reading(State.SIGNIN, "no model in the footer", draft=draft, message="pi has no model. Use /login.")
    if failure := errors.failure(screen, top, stats_row):
        return replace(failure, draft=draft)
    return Reading(State.IDLE, "editor", draft=draft)


def _rules(screen: Snapshot) -> list[int]:
    """The rows that are full-width rules. Typed text cannot be one, as the editor wraps it a column earlier."""
    drawn = [(index, row) for index, row in enumerate(screen.rows) if row.startswith("─") and row.endswith("─")]
    width = screen.cols if screen.cursor else max((len(row) for _, row in drawn), default=0)
    # A rule with a status in it may be shorter, since its characters can be two cells wide.
    return [index for index, row in drawn if len(row) >= max(width, 8) or (row[:3] == "── " and len(row) > width // 2)]


def _top_rule(rows: Sequence[str], rules: list[int]) -> int | None:
    """The top rule of the editor or panel. A panel with an editor in it has four rules, and a hint before the last."""
    if len(rules) >= 4:
        lowest = rows[rules[-2] + 1 : rules[-1]]
        if hint_of(lowest) and not lowest[0] and "" not in "\n".join(lowest).strip("\n").split("\n"):
            return rules[-4]
    return rules[-2] if len(rules) >= 2 else None


def _status_in(rule: str) -> str:
    return _SCROLLED.sub("", rule).strip("─ ")


def _is_panel(body: Sequence[str]) -> bool:
    """Whether the rows look like a panel. A draft can too, which is safe, since loopdeck never types over a panel."""
    if len(body) < 2 or not any(body):
        return False
    return not body[0] or bool(hint_of(body)) or any(_PICKER_ROW.match(row) for row in body)


def _stats_row(footer: Sequence[str]) -> int | None:
    return next((index for index, row in enumerate(footer) if _STATS.match(row)), None)


def _without_footer(rows: Sequence[str]) -> Sequence[str]:
    """Drop the footer's first row, a folder in column 0, which may follow a cut-off panel."""
    return rows[: next((index for index, row in enumerate(rows) if row.startswith(("/", "~"))), len(rows))]
