"""A full-screen CLI leaves nothing in its pane's scrollback, so its conversation is browsed instead."""

from __future__ import annotations

import re
from collections.abc import Sequence

from loopdeck.model.chat import ChatEntry
from loopdeck.model.text import printable
from loopdeck.ui.screens.chat import SPEAKERS

MAX_CHARACTERS = 500_000
_MARKDOWN = re.compile(r"(?P<block>^ *```(?s:.*?)(?:^ *```|\Z))|`([^`\n]+)`|\*\*(?=\S)([^*\n]+)(?<=\S)\*\*", re.M)


def as_scrollback(entries: Sequence[ChatEntry], screen: str) -> str:
    """The end of the conversation and then the screen, as text for a terminal with the speakers in bold."""
    parts, size = [f"\x1b[1mon its screen now\x1b[m\n{printable(screen)}"], 0
    for entry in reversed(entries):
        text = _as_shown(entry.text) if entry.kind == "assistant" else entry.text
        body = printable(f"{text.strip()}\n{entry.diff}".strip()[-MAX_CHARACTERS:])
        speaker = SPEAKERS[entry.kind][0] if entry.kind in SPEAKERS else printable(entry.tool or "")
        parts.append(f"\x1b[1m{speaker}\x1b[m\n{body}")
        if (size := size + len(body)) > MAX_CHARACTERS:
            break
    return "\n\n".join(reversed(parts))


def _as_shown(reply: str) -> str:
    """The CLIs hide the marks around bold text and code, so the owner searches for the words without them."""
    return _MARKDOWN.sub(lambda found: found["block"] or found[2] or _as_shown(found[3]), reply)
