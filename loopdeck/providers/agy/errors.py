"""Whether agy's last turn failed, and how. Every failure leaves the footer looking idle."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.reading import Reading
from loopdeck.model.states import State
from loopdeck.providers.agy.layout import is_rule, trimmed

_LIMITED = re.compile(r"(?i)quota (?:reached|exceeded|exhausted)|exhausted your|resource_exhausted|usage limit")
_SIGNED_OUT = re.compile(r"(?i)authentication (?:expired|required)|log back in|not signed in|sign in required")
_FAILED = re.compile(r"(?i)\b(?:error|failed|terminated)\b")
_NOT_THE_END = re.compile(r" ?┃|.*/artifact to review$")
_STARTS_A_NOTICE = re.compile(r"  ⎿|[^\w\s]? ?(?:Agent execution|Authentication|Error|Individual quota)")
_MORE_OF_A_NOTICE = re.compile(r" {5}| *(?:Resets in|Error ID|⎿)")


def classify(message: str, rule: str) -> Reading:
    state = State.LIMITED if _LIMITED.search(message) else State.SIGNIN if _SIGNED_OUT.search(message) else State.ERROR
    return Reading(state, rule, message=message)


def failure(above: Sequence[str]) -> Reading | None:
    """The failure notice at the very end of the history, if any.

    A notice quoted in a reply is indented, and ignored.
    """
    rows = trimmed([row for row in above if not _NOT_THE_END.match(row)])
    notice = _last_notice(rows)
    message = " ".join(" ".join(notice).replace("⎿", " ").replace("⚠", " ").replace("\ufe0f", "").split())
    if message.startswith("Warning") and not (_LIMITED.search(message) or _SIGNED_OUT.search(message)):
        return None
    if any(pattern.search(message) for pattern in (_LIMITED, _SIGNED_OUT, _FAILED)):
        return classify(message, "notice above the input box")
    return None


def _last_notice(rows: Sequence[str]) -> Sequence[str]:
    start, below = len(rows), ""
    for index in reversed(range(len(rows))):
        row = rows[index]
        if row.startswith(("⚠", " ⚠")):
            return rows[index:]
        if row.startswith(("●", "▸")):
            # Text directly under a tool call is that tool's result, not a notice.
            return rows[start:] if not rows[index + 1 : index + 2] or not rows[index + 1] else ()
        if row.startswith(">") or is_rule(row) or (not row and not _MORE_OF_A_NOTICE.match(below)):
            break
        if _STARTS_A_NOTICE.match(row):
            start = index
        below = row or below
    return rows[start:]
