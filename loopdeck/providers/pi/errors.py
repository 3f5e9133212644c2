"""Whether pi's last turn failed, and how."""

from __future__ import annotations

import re

from loopdeck.model.reading import Reading
from loopdeck.model.screen import Snapshot, Span
from loopdeck.model.states import State
from loopdeck.model.text import squashed
from loopdeck.providers.pi.dialogs import last_block

# These patterns match text without white space, since a message can wrap anywhere.
_SIGNED_OUT = re.compile(
    r"(?i)^(?:retryfailedafter\d+attempts:)?401\b|noapikey|authentication_error|invalid.?api.?key|authenticationfailed"
    r"|(?:token|session|credentials?)(?:has|have|is)?expired"
)
_LIMITED = re.compile(
    r"(?i)^(?:retryfailedafter\d+attempts:)?(?:429|402)(?!\d)|usage.?limit|rate.?limit|quota|creditbalance|outofbudget"
)
_NOTHING_TO_DO = re.compile(r"(?i)compactionfailed:(?:nothingtocompact|alreadycompacted)")
"""pi calls this an error, but no turn has failed."""
_ADVICE = re.compile(r" ?Use /login")


def failure(screen: Snapshot, editor_top: int, stats: str) -> Reading | None:
    status = screen.status
    if status and status.state == "error":
        return _classify(status.message, "OSC 7501")
    message = _last_error(screen, editor_top, stats)
    if not message:
        return None
    # pi shows a missing key only on the screen. Any other error that it has not reported is an old one.
    reading = _classify(message, "error above the editor")
    return reading if status is None or message.startswith("No API key") else None


def _classify(message: str, rule: str) -> Reading | None:
    text = squashed(message)
    if _NOTHING_TO_DO.match(text):
        return None
    state = State.SIGNIN if _SIGNED_OUT.search(text) else State.LIMITED if _LIMITED.search(text) else State.ERROR
    return Reading(state, rule, message=message)


def _last_error(screen: Snapshot, end: int, stats: str) -> str:
    """The error at the end of the transcript. A real error is red, unlike one that a reply quotes."""
    rows = screen.rows
    start, end = last_block(rows[:end])
    if _ADVICE.match(rows[start]):
        start, end = last_block(rows[:start])
    if start == end or not rows[start].removeprefix(" ").startswith("Error: "):
        return ""
    if screen.spans is not None:
        real = any(_is_red(span) for span in screen.spans(start) if "Error" in span.text)
    else:
        # With no colours, use the footer's cache hit rate (CH), which is missing after a failed model call.
        real = " CH" not in stats
    return " ".join(row.strip() for row in rows[start:end]).removeprefix("Error: ") if real else ""


def _is_red(span: Span) -> bool:
    colour = span.fg
    if isinstance(colour, int) and 16 <= colour < 232:
        cube = colour - 16
        colour = (cube // 36 * 51, cube // 6 % 6 * 51, cube % 6 * 51)
    if isinstance(colour, tuple):
        return colour[0] > max(colour[1:]) + 30
    return colour in (1, 9)
