"""Whether OpenCode's last turn failed, and how."""

from __future__ import annotations

import math
import re

from loopdeck.model.reading import Reading
from loopdeck.model.screen import Span
from loopdeck.model.states import State
from loopdeck.model.text import line, squashed
from loopdeck.providers.opencode.layout import BAR, Block, lowest_block, style_at

# These patterns match text without white space, since a message can wrap anywhere.
_SIGNED_OUT = re.compile(
    r"(?i)^unauthori[sz]ed|authentication_?(?:error|failed)|(?:invalid|incorrect|missing).{0,3}api.?key|apikeyis"
    r"|tokenrefreshfailed|(?:token|session|credentials?)(?:has|have|is)?expired"
)
_LIMITED = re.compile(
    r"(?i)usage.?limit|rate.?limit|toomanyrequests|quota|creditbalance|insufficient(?:balance|credits)|usageexceeded"
)
_FAILED = re.compile(r"(?i)error\b|cannotconnect")
_TURN_END = re.compile(r" *▣  (?P<agent>[^·]+) ·(?P<model>[^·]+)")
"""The row under a turn. A turn that went well or was interrupted has a third part."""
_RETRY = re.compile(r"[\s⬝■]*(?:\[⋯\])?(?P<why>.*)\[retrying in (?P<wait>~?\d+ ?[a-z]+(?: \d+m)?)", re.S)
_SHORT_WAIT = re.compile(r"\d+s|1m")
_SCROLL_BAR = " █▀▄"


def last_failure(box: Block) -> Reading | None:
    """An error is a block just above the row that ends the last turn. It has no prefix, only its colours."""
    screen = box.screen
    filled = [index for index in range(box.top) if screen.rows[index].strip(_SCROLL_BAR)]
    ending = _TURN_END.fullmatch(screen.rows[filled[-1]].rstrip(_SCROLL_BAR)) if len(filled) > 1 else None
    block = lowest_block(screen, filled[-1]) if ending else None
    if not (ending and block and block.col == box.col and block.bottom == filled[-2] + 1):
        return None
    # For a few seconds a toast with bars of its own repeats the error, and may cover it.
    rows = [row.rstrip(_SCROLL_BAR) for row in block.rows]
    shown = {index: text for index, row in enumerate(rows) if (text := row.partition(BAR)[0].strip())}
    message = " ".join(shown.values()) or line(" ".join(rows).replace(BAR, ""))
    state = _state_for(message)
    plain, muted = (style_at(screen, filled[-1], ending.start(part)) for part in ("agent", "model"))
    margin, bar = style_at(screen, block.bottom - 1, 0), block.style(len(block.rows) - 1, -3)
    if plain and muted and margin and bar:
        # The owner's message is not muted, and a tool's output has a bar in the background's colour.
        styles = [style for index in shown if (style := block.style(index, 0))]
        is_muted = all(_distance(style, muted) < _distance(style, plain) for style in styles)
        real = bool(message) and is_muted and bar.fg != margin.bg
    else:
        real = state is not State.ERROR or bool(_FAILED.search(message))
    return Reading(state, "error above the input box", message=message) if real else None


def long_wait(footer: str) -> Reading | None:
    """A limit that OpenCode sits out by itself, for as long as the service told it to. A short wait is just work."""
    found = _RETRY.match(footer)
    if not found or _SHORT_WAIT.fullmatch(found["wait"]) or _state_for(found["why"]) is not State.LIMITED:
        return None
    wait = re.sub(r"~?(\d+) weeks?", lambda weeks: f"{int(weeks[1]) * 7} days", found["wait"])
    message = f"{' '.join(found['why'].split())}. OpenCode will retry in {wait}."
    return Reading(State.LIMITED, "a long wait in the footer", message=message, resumes_itself=True)


def _distance(one: Span, other: Span) -> float:
    """Between two text colours. A theme's colour can be translucent, and then varies with the background."""
    if isinstance(one.fg, tuple) and isinstance(other.fg, tuple):
        return math.dist(one.fg, other.fg)
    return 0 if one.fg == other.fg else math.inf


def _state_for(message: str) -> State:
    text = squashed(message)
    return State.SIGNIN if _SIGNED_OUT.search(text) else State.LIMITED if _LIMITED.search(text) else State.ERROR
