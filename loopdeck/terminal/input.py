"""Cutting what the owner's terminal sends into keys, pastes, mouse events and reports."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from loopdeck.terminal.keys import PASTE_END, PASTE_START

Kind = Literal["key", "text", "paste", "mouse", "focus", "report"]

_KEY_WAIT_S = 0.025
_SEQUENCE_WAIT_S = 1.0
_PASTE_WAIT_S = 5.0
_MAX_SEQUENCE = 4096

_INPUT = re.compile(
    rb"(?P<text>[^\x00-\x1f\x7f]+)"
    rb"|(?P<mouse>\x1b\[(?:<[-\d;]+[Mm]|M[^\x1b]{3}))"
    rb"|(?P<focus>\x1b\[[IO])"
    rb"|(?P<report>\x1b\[[?>][ -?]*[@-~]|\x1b\]\d[^\x07\x1b]*(?:\x07|\x1b\\))"
    rb"|(?P<key>\x1b\[\[[A-E]|\x1b\[[ -?]*[@-~]|\x1bO[ -~]|\x1b[\xc0-\xff][\x80-\xbf]*|\x1b[^\x1b]|.)",
    re.DOTALL,
)
_UNFINISHED = re.compile(
    rb"(?:\x1b(?:\[[ -?]*|\[M[^\x1b]{0,2}|O|\](?:\d[^\x07\x1b]*\x1b?)?)?"
    rb"|\x1b?(?:[\xc0-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf7][\x80-\xbf]{0,2}))\Z"
)
_OPTION_ARROW = re.compile(rb"\x1b\x1b[\[O]([A-D])")
_KINDS: dict[str | None, Kind] = {"text": "text", "mouse": "mouse", "focus": "focus", "report": "report", "key": "key"}


class Input(NamedTuple):
    kind: Kind
    data: bytes


class InputParser:
    def __init__(self, *, option_as_esc: bool = False) -> None:
        """With `option_as_esc`, ESC just before an arrow key means Alt, as in macOS's terminals, and is no Esc key."""
        self._option_as_esc = option_as_esc
        self._held = b""
        self._paste: bytearray | None = None

    @property
    def wait_s(self) -> float | None:
        """How long to wait for the rest of something before calling `give_up`. None if nothing is unfinished."""
        if self._paste is not None:
            return _PASTE_WAIT_S
        if not self._held:
            return None
        return _KEY_WAIT_S if len(self._held) <= 2 and self._held.isascii() else _SEQUENCE_WAIT_S

    def feed(self, data: bytes) -> list[Input]:
        if data == b"\x1b" and self.wait_s is None:
            # Terminals write a sequence in one piece, so a lone ESC is the Esc key and needs no wait.
            return [Input("key", data)]
        found: list[Input] = []
        data, self._held = self._held + data, b""
        while data:
            if self._paste is None:
                data, started, rest = data.partition(PASTE_START)
                if not started and (tail := _UNFINISHED.search(data, max(len(data) - _MAX_SEQUENCE, 0))):
                    data, self._held = data[: tail.start()], tail[0]
                found += _cut(_OPTION_ARROW.sub(rb"\033[1;3\1", data) if self._option_as_esc else data)
                data, self._paste = rest, bytearray() if started else None
            else:
                searched = max(len(self._paste) - len(PASTE_END), 0)
                self._paste += data
                if (end := self._paste.find(PASTE_END, searched)) < 0:
                    break
                found.append(Input("paste", bytes(self._paste[:end])))
                data, self._paste = bytes(self._paste[end + len(PASTE_END) :]), None
        return found

    def give_up(self) -> list[Input]:
        held, pasted = self._held, self._paste
        self._held, self._paste = b"", None
        if pasted is not None:
            return [Input("paste", bytes(pasted))]
        # Up to two bytes are Esc, or Alt with [, ] or O. Anything longer is a broken sequence, and is dropped.
        return _cut(held) if len(held) <= 2 else []


def _cut(data: bytes) -> list[Input]:
    return [Input(_KINDS[match.lastgroup], match[0]) for match in _INPUT.finditer(data)]
