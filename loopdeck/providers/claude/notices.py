"""What the end of the conversation says: work under way, a finished turn, or a failure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from loopdeck.model.states import State
from loopdeck.providers.common.rows import indent_of

_GLYPH = r"[·✢✳✶✻✽∗*] "
FINISHED = re.compile(_GLYPH + r"\S+ for \d+[smhd]\b")
WAITS_FOR_AGENTS = re.compile(_GLYPH + r"Waiting for \d+ ")
_SPINNER = re.compile(_GLYPH + r"(?:.*(?:…|\.\.\.)|.*\b(?:retrying|esc to interrupt)|API error)")
_OWN_REMARK = re.compile(r"∷|[●⏺] (?:API Error|You['’]ve (?:hit|reached) your [\w .-]*limit)")

_FAILURES = (
    (
        State.LIMITED,
        re.compile(
            r"You['’]ve (?:hit|reached) your|You['’]ve used your included|You['’]re out of|Credit balance"
            r"|(?:[\w-]+ ){0,3}limit reached|Your org(?:anization)? is out of usage|Your usage allocation"
            r"|Your group['’]s usage limit|Your seat type doesn['’]t include|Automatic continue cancelled",
            re.I,
        ),
    ),
    (
        State.SIGNIN,
        re.compile(
            r"Not logged in|Invalid API key|Missing API key|Please run /login|Login expired|OAuth token"
            r"|API Error: 401|Failed to authenticate"
        ),
    ),
    (
        State.ERROR,
        re.compile(
            r"API Error|Request timed out|Prompt is too long|Unable to connect|Connection error|Error during compaction"
            r"|There['’]s an issue with the selected model|(?:Request|Image was|PDF) too large"
        ),
    ),
)


def last_block(rows: Sequence[str]) -> Sequence[str]:
    """The rows from the last one that starts in the first column; all rows if that one has scrolled off."""
    start = next((index for index in reversed(range(len(rows))) if rows[index][:1].strip()), 0)
    return rows[start:]


def spins(block: Sequence[str]) -> bool:
    first = block[0] if block else ""
    return bool(_SPINNER.match(first)) and not FINISHED.match(first) and not WAITS_FOR_AGENTS.match(first)


def failure_kind(message: str) -> State | None:
    if message.startswith("Context limit"):
        return State.ERROR
    return next((state for state, words in _FAILURES if words.match(message)), None)


def last_notice(rows: Sequence[str]) -> str:
    """The notice from Claude Code itself at the end of the conversation; empty if there is none."""
    block = last_block(rows)
    timed = bool(block and FINISHED.match(block[0]))
    if timed:
        # A turn marked "done" did not fail. Earlier versions show the time of a failed turn too, but without "done".
        if "· done" in block[0]:
            return ""
        block = last_block(rows[: -len(block)])
    for index in reversed(range(len(block))):
        if block[index].startswith("  ⎿"):
            return _paragraph(block[index:], 5)
    if block and _OWN_REMARK.match(block[0]):
        return _paragraph(block, 2)
    return ""


def _paragraph(rows: Sequence[str], column: int) -> str:
    rest = takewhile(lambda row: indent_of(row) == column, rows[1:])
    return " ".join(part.strip() for part in (rows[0].lstrip()[1:], *rest))
