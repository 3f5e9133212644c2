"""Finds the parts of agy's screen. agy indents all model and tool output, so anything in column 0 is its own."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from loopdeck.model.frozen import frozen

# The seasonal theme draws its borders with other symbols.
_RULE = re.compile(r"─{8,}(?:.*─)?|─{2,} .* ─{8,}|[^\w\s>.=*#-][^\w]{19,}")
_FOOTER = re.compile(r"(?:\? for shortcuts|esc to cancel)(?:  |$)| {8,}\S.*(?: · | \(\w+\)$)")
_SCROLL_MARK = re.compile(r" *[↑↓] \d+ more lines?")
_HINT = re.compile(r"(?i) {0,4}(?:keyboard: |↑/?↓ |enter (?:to )?(?:submit|select|confirm|toggle))")


@frozen
class AgyInputBox:
    """The row numbers of the lines above and below the input box."""

    top: int
    bottom: int


def is_rule(row: str) -> bool:
    return bool(_RULE.fullmatch(row))


def is_footer(row: str) -> bool:
    return bool(_FOOTER.match(row))


def is_hint(row: str) -> bool:
    return bool(_HINT.match(row))


def find_box(rows: Sequence[str]) -> AgyInputBox | None:
    rules = [index for index, row in enumerate(rows) if is_rule(row)]
    pairs = reversed(list(pairwise(rules)))
    return next((AgyInputBox(top, bottom) for top, bottom in pairs if _is_box(rows, top, bottom)), None)


def _is_box(rows: Sequence[str], top: int, bottom: int) -> bool:
    box = [row for row in rows[top + 1 : bottom] if not _SCROLL_MARK.fullmatch(row)]
    scrolled = len(box) < bottom - top - 1
    if not box or not (scrolled or box[0][:2] in (">", "> ", "!", "! ")) or any(row[:1].strip() for row in box[1:]):
        return False
    # A past prompt also follows a rule, but a shorter one, and the next turn or the real box comes after it.
    turn_follows = len(box) > 1 and not box[-1] and any(row[:1] == ">" for row in rows[bottom + 1 : bottom + 2])
    return abs(len(rows[top]) - len(rows[bottom])) <= 4 and not turn_follows


def trimmed(rows: Sequence[str]) -> Sequence[str]:
    end = len(rows)
    while end and not rows[end - 1]:
        end -= 1
    return rows[:end]
