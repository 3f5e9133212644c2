"""pyte's stream with a faster parser: one regular expression cuts the text, and each sequence is decoded only once."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import pyte

from loopdeck.terminal.emulator.device import Device
from loopdeck.terminal.emulator.pen import after_sgr

MAX_SEQUENCE = 1 << 20
"""A longer escape sequence is dropped whole. The limit leaves room for a large copy to the clipboard."""
_MAX_CSI = 256
_MAX_COUNT = 65535
_MAX_CACHED_LENGTH = 64
_MAX_CACHED = 16384

_STRING_OPENERS = "]P_^Xk"
# A sequence's terminator is optional, because another ESC may cut it off, or the data may end in the middle.
_SEQUENCES = re.compile(
    r"([\x00-\x1f\x7f](?:(?<=\x1b)(?:"
    r"\[[^@-~\x1b\x18\x1a]*[@-~]?"
    rf"|[{re.escape(_STRING_OPENERS)}][^\x07\x1b\x18\x1a]*[\x07\x18\x1a]?"
    r"|[ -/]*[0-~]?"
    r")|(?<=\r)\n|))"
)
_CSI = re.compile(r"([<=>?]?)([0-9:;]*)([ -/]*[@-~])")
_NOT_ASCII_TEXT = re.compile(r"[^ -~]")
# Fast paths for the sequences that agents send with every row or frame.
_SHORTCUTS = {
    "\r\n": "next_line",
    "\x1b[?25h": "show_cursor",
    "\x1b[?25l": "hide_cursor",
    "\x1b[?2026h": "begin_frame",
    "\x1b[?2026l": "end_frame",
    "\x1b]8;;\x07": "end_link",
}

Step = tuple[Callable[..., None], int, tuple[Any, ...]]
"""A decoded sequence: a method of the device, the number of its arguments, and the arguments."""


class _Steps(dict[str, Step]):
    def __missing__(self, sequence: str) -> Step:
        step = _decode(sequence)
        if len(sequence) <= _MAX_CACHED_LENGTH:
            if len(self) >= _MAX_CACHED:
                self.clear()
            self[sequence] = step
        return step


_step_of = _Steps().__getitem__


class Stream(pyte.ByteStream):
    escape = pyte.Stream.escape | {"E": "next_line"}
    csi = pyte.Stream.csi | {
        "`": "cursor_to_column",
        "I": "tab",
        "Z": "back_tab",
        "S": "scroll_up",
        "T": "scroll_down",
        "b": "repeat_character",
        "s": "save_cursor",
        "u": "restore_cursor",
        "t": "window_operation",
        " q": "set_cursor_shape",
        "!p": "soft_reset",
        "$p": "report_mode",
        "?$p": "report_private_mode",
        "?h": "set_private_modes",
        "?l": "reset_private_modes",
        "?J": "erase_in_display",
        "?K": "erase_in_line",
        "?n": "report_private_status",
        ">c": "report_secondary_attributes",
        ">q": "report_version",
        ">m": "set_key_modifiers",
        "?u": "report_kitty_flags",
        ">u": "push_kitty_flags",
        "<u": "pop_kitty_flags",
        "=u": "set_kitty_flags",
    }

    def __init__(self, device: Device) -> None:
        # The device is not passed on, because pyte's own parser would form a cycle that keeps the scrollback alive.
        super().__init__()
        self._device = device
        # The first two characters of an unfinished sequence. Only they are scanned again with the next data.
        self._opening = ""
        self._held: list[str] = []
        self._held_length = 0

    @property
    def mid_sequence(self) -> bool:
        return bool(self._opening)

    @property
    def unfinished(self) -> bytes:
        """The start of a sequence or character whose end has not come."""
        return (self._opening + "".join(self._held)).encode() + self.utf8_decoder.getstate()[0]

    def feed(self, data: bytes) -> None:  # type: ignore[override]
        parts = _SEQUENCES.split(self._opening + self.utf8_decoder.decode(data))
        if self._opening or (len(parts) > 1 and not parts[-1]):
            self._hold_unfinished(parts)
        device = self._device
        draw, set_pen = device.draw, Device.set_pen
        if parts[0]:
            draw(parts[0])
        for (function, count, arguments), text in zip(map(_step_of, parts[1::2]), parts[2::2], strict=True):
            # Calls with `*arguments` are several times slower, so the common cases are spelled out.
            if function is set_pen:
                device.pen = after_sgr(device.pen, arguments[0])
            elif count == 1:
                function(device, arguments[0])
            elif not count:
                function(device)
            elif count == 2:
                function(device, arguments[0], arguments[1])
            else:
                function(device, *arguments)
            if text:
                draw(text)

    def _hold_unfinished(self, parts: list[str]) -> None:
        """Complete the first sequence with what was held of it, and hold back the last if it has not ended."""
        unfinished = not parts[-1] and _is_unfinished(parts[-2])
        if self._held and not (unfinished and len(parts) == 3):
            parts[1] = self._opening + "".join(self._held) + parts[1][2:]
            self._held, self._held_length = [], 0
        self._opening = ""
        if unfinished:
            self._opening, body = parts[-2][:2], parts[-2][2:]
            del parts[-2:]
            if body and self._held_length <= MAX_SEQUENCE:
                self._held.append(body[: MAX_SEQUENCE + 1])
                self._held_length += len(body)


def _is_unfinished(sequence: str) -> bool:
    if sequence[0] != "\x1b" or len(sequence) == 1:
        return sequence == "\x1b"
    if sequence[1] == "[":
        return len(sequence) == 2 or not "@" <= sequence[-1] <= "~"
    if sequence[1] in _STRING_OPENERS:
        return sequence[-1] not in "\x07\x18\x1a"
    return sequence[-1] < "0"


def _decode(sequence: str) -> Step:
    if sequence in _SHORTCUTS:
        return _call(_SHORTCUTS[sequence])
    if sequence[0] != "\x1b":
        return _call(Stream.basic.get(sequence))
    kind, body = sequence[1:2], sequence[2:]
    if kind == "[" and len(body) <= _MAX_CSI:
        return _decode_csi(body)
    if kind == "]" and len(sequence) <= MAX_SEQUENCE and not body.endswith(("\x18", "\x1a")):
        command = body.removesuffix("\x07")
        return _call("operating_system_command", command, "\x1b\\" if command == body else "\x07")
    if kind in ("(", ")") and body >= "0":
        return _call("define_charset", body, kind)
    if kind == "#":
        return _call(Stream.sharp.get(body))
    return _call(None if body else Stream.escape.get(kind))


def _decode_csi(body: str) -> Step:
    if strays := _NOT_ASCII_TEXT.findall(body):
        # Control characters act even in the middle of a sequence.
        return (
            _run_all,
            1,
            ([*(_call(Stream.basic.get(char)) for char in strays), _decode_csi(_NOT_ASCII_TEXT.sub("", body))],),
        )
    if not (match := _CSI.fullmatch(body)):
        return _call(None)
    prefix, parameters, final = match.groups()
    if prefix + final == "m":
        return _call("set_pen", parameters)
    if ":" in parameters:
        return _call(None)
    numbers = [min(int(number or 0), _MAX_COUNT) for number in parameters.split(";")] if parameters else []
    return _call(Stream.csi.get(prefix + final), *numbers)


def _call(name: str | None, *arguments: object) -> Step:
    if name is None:
        return _run_all, 1, ((),)
    arguments = arguments[: _most_arguments(name)]
    return getattr(Device, name), len(arguments), arguments


@cache
def _most_arguments(name: str) -> int | None:
    """How many arguments a method takes. Surplus parameters are dropped, as in any terminal."""
    code = getattr(Device, name).__code__
    return None if code.co_flags & inspect.CO_VARARGS else int(code.co_argcount) - 1


def _run_all(device: Device, steps: list[Step]) -> None:
    for function, _, arguments in steps:
        function(device, *arguments)
