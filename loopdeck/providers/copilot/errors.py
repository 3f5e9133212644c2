"""Whether Copilot's last turn failed, and how."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from loopdeck.model.screen import Snapshot
from loopdeck.model.states import State
from loopdeck.model.text import squashed
from loopdeck.providers.copilot.layout import joined

_ENTRY = re.compile(r" (?:[^\s/~]{1,3} |▀▀)")
"""The mark that starts an entry of the conversation, or the band under a prompt."""
_TOOL = re.compile(
    r"(?:Shell|Create|Edit|Read|Search|List|Fetch\w*|Web|Plan ready|Ask\w+ user|Unknown command|Compaction|Nothing)\b"
)
"""A tool's failure has the same mark as a turn's, and so has a command's."""
# These match text without white space, since a message can wrap anywhere.
_SIGNED_OUT = re.compile(r"(?i)^401|authenticationfailed|\(HTTP401\)|mustbeloggedin|(?:run|use)/login")
_LIMITED = re.compile(
    r"(?i)(?:^|lasterror:)(?:429|402)|ratelimit|usagelimit|spendinglimit|runoutofyour|quota|premiumrequests"
)


def last_failure(screen: Snapshot, above: Sequence[str]) -> str:
    """The failure that ends the conversation, whose rows are `above` the input box."""
    rows = [row.removesuffix("┃").rstrip() for row in above]
    start = next((index for index in reversed(range(len(rows))) if _ENTRY.match(rows[index])), None)
    if start is None or not rows[start].startswith(" ✗ "):
        return ""
    message = joined([rows[start][3:], *takewhile(lambda row: row.startswith("   "), rows[start + 1 :])])
    return "" if _TOOL.match(message) or _names_a_tool(screen, start, rows[start][3:]) else message


def state_after(failure: str) -> State:
    text = squashed(failure)
    return State.SIGNIN if _SIGNED_OUT.search(text) else State.LIMITED if _LIMITED.search(text) else State.ERROR


def _names_a_tool(screen: Snapshot, row: int, words: str) -> bool:
    """A tool's name is bold and what follows is not, which only a live screen shows. An error is all one or other."""
    bold = (span.text.strip() for span in (screen.spans(row) if screen.spans else ()) if span.bold)
    return any(text[-1:].isalnum() and words.startswith(text + " ") for text in bold)
