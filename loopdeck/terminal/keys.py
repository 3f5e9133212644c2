"""Encodes keys, pastes and mouse events in the form that a program has asked for.

The owner's terminal stays in one extended keyboard mode, whichever pane has focus, and each key is translated here.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from loopdeck.model.errors import Refusal
from loopdeck.terminal.emulator.screen import (
    BRACKETED_PASTE,
    CURSOR_KEYS,
    MOUSE_DRAGS,
    MOUSE_MODES,
    MOUSE_MOTION,
    MOUSE_SGR,
    EmulatorScreen,
)

DEFAULT_LEAVE_KEYS = ("ctrl+backslash", "f12")
PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
MOTION, NO_BUTTON, WHEEL_UP, WHEEL_DOWN = 32, 3, 64, 65

_SHIFT, _ALT, _CTRL, _LOCKS = 1, 2, 4, 64 | 128
_TAB, _ENTER, _ESCAPE, _BACKSPACE = 9, 13, 27, 127
_MODIFIERS = {"shift": _SHIFT, "alt": _ALT, "ctrl": _CTRL}
_CODES = {"tab": _TAB, "enter": _ENTER, "escape": _ESCAPE, "backspace": _BACKSPACE}
_CODES |= {"backslash": 92, "slash": 47, "underscore": 95, "minus": 45, "plus": 43, "at": 64}
_FUNCTION_KEYS = {
    **dict(zip(("up", "down", "right", "left", "home", "end"), ((1, final) for final in "ABCDHF"), strict=True)),
    "insert": (2, "~"),
    "delete": (3, "~"),
    "pageup": (5, "~"),
    "pagedown": (6, "~"),
    **{f"f{n}": (1, final) for n, final in enumerate("PQRS", 1)},
    **{f"f{n}": (number, "~") for n, number in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)},
}
_KEYPAD_MOVES = ("left", "right", "up", "down", "pageup", "pagedown", "home", "end", "insert", "delete")
_KEYPAD = dict(enumerate([*"0123456789./*-+", "enter", "=", ",", *_KEYPAD_MOVES], start=57399))
_PRIVATE_USE = range(0xD800, 0xF900)
_CONTROLS = {ord(char): ord(char) & 31 for char in "@abcdefghijklmnopqrstuvwxyz[\\]^_ "}
_CONTROLS |= dict(zip(b"2345678/-?~", (0, 27, 28, 29, 30, 31, 127, 31, 31, 127, 30), strict=True)) | {_BACKSPACE: 8}

_KITTY = re.compile(rb"\x1b\[(\d{1,6})(?::(\d{0,6}))?(?::(\d{0,6}))?(?:;(\d{0,3})(?::[12])?)?(?:;[\d:]*)?u")
_MODIFY_OTHER_KEYS = re.compile(rb"\x1b\[27;(\d{1,3});(\d{1,6})~")
_FUNCTION = re.compile(rb"\x1b\[(?:(\d{1,2})(?:;(\d{1,3}))?)?([A-DHFPQS~])")


class Chord(NamedTuple):
    code: int
    """The key's character without Shift, where that is known."""
    modifiers: int
    text: str
    """The text that the key types, with Shift applied."""


def for_program(key: bytes, screen: EmulatorScreen) -> bytes:
    """One key from the owner's terminal, or a run of text, in the encoding that the program turned on."""
    if not key.startswith(b"\x1b"):
        return key
    key = canonical(key)
    if key == b"\x1b" and screen.kitty_flags & 1:
        return b"\x1b[27u"
    if chord := _chord(key):
        if screen.kitty_flags & 1:
            return key if screen.kitty_flags & 4 else b"\x1b[%d;%du" % (chord.code, chord.modifiers + 1)
        if screen.modify_other_keys and _is_lossy(chord):
            return b"\x1b[27;%d;%d~" % (chord.modifiers + 1, ord(chord.text))
        return _legacy(chord)
    if screen.has(CURSOR_KEYS) and len(key) == 3 and key[1:2] == b"[" and key[2:] in b"ABCDHF":
        return b"\x1bO" + key[2:]
    return key


def canonical(key: bytes) -> bytes:
    """One spelling for each key: text as text, chords in kitty's form, with no lock or keypad codes."""
    if chord := _chord(key):
        code, modifiers, text = chord
        if code in _KEYPAD:
            return _encode(_KEYPAD[code], modifiers)
        if code in _PRIVATE_USE:
            return b""  # A media key or a lone modifier.
        if not modifiers or (modifiers == _SHIFT and text.isprintable()):
            return text.encode()
        if (code, modifiers) == (_TAB, _SHIFT):
            return b"\x1b[Z"
        shifted = b":%d" % ord(text) if text != chr(code) else b""
        return b"\x1b[%d%s;%du" % (code, shifted, modifiers + 1)
    if match := _FUNCTION.fullmatch(key):
        number, final = int(match[1] or 1), match[3].decode()
        if (number, final) == (13, "~"):
            number, final = _FUNCTION_KEYS["f3"]  # The kitty protocol has its own code for F3.
        return _function_key(number, final, _modifiers(match[2])) if match[1] or final != "~" else key
    return key


def plain(key: bytes) -> bytes:
    """The key as a terminal with no extensions sends it."""
    key = canonical(key)
    return _legacy(chord) if (chord := _chord(key)) else key


def named(name: str) -> bytes:
    """The key with a name such as `ctrl+backslash`, `alt+b` or `f12`; empty if there is none."""
    *held, key = name.split("+")
    if not _MODIFIERS.keys() >= set(held):
        return b""
    return _encode(key, sum(_MODIFIERS[modifier] for modifier in set(held)))


def leave_keys(names: Iterable[str]) -> frozenset[bytes]:
    """The `plain` forms of the keys that take the keyboard back from a pane."""
    keys = {name: plain(named(name.lower())) for name in names}
    if not keys:
        raise Refusal('A pane needs a leave key. Name one, such as "ctrl+backslash".')
    for name, key in keys.items():
        if key.decode().isprintable() or key in b"\r\n\t\x1b\x7f\x03":
            raise Refusal(
                f'"{name}" cannot be a leave key: it names no key, or one that every program needs. '
                'Choose a chord or a function key, such as "ctrl+backslash", "alt+q" or "f12".'
            )
    return frozenset(keys.values())


def paste(text: bytes, screen: EmulatorScreen) -> bytes:
    # An end marker inside the text would end the paste early, and the rest would count as keys.
    while PASTE_END in text:
        text = text.replace(PASTE_END, b"")
    return PASTE_START + text + PASTE_END if screen.has(BRACKETED_PASTE) else text


def wants_mouse(screen: EmulatorScreen) -> bool:
    return any(map(screen.has, MOUSE_MODES))


def mouse(button: int, x: int, y: int, screen: EmulatorScreen, *, released: bool = False) -> bytes:
    """A report for the cell at `x`, `y`, or nothing if the program did not ask for its kind. `button` is xterm's."""
    if button & MOTION:
        wanted = screen.has(MOUSE_MOTION) or (screen.has(MOUSE_DRAGS) and button & 3 != NO_BUTTON)
    else:
        wanted = wants_mouse(screen)
    if not wanted:
        return b""
    if screen.has(MOUSE_SGR):
        return b"\x1b[<%d;%d;%d%s" % (button, x + 1, y + 1, b"m" if released else b"M")
    return b"\x1b[M" + bytes((32 + (button | NO_BUTTON if released else button), min(33 + x, 255), min(33 + y, 255)))


def _chord(key: bytes) -> Chord | None:
    if match := _KITTY.fullmatch(key):
        code, shifted, modifiers = int(match[1]), int(match[2] or 0), _modifiers(match[4])
        if match[3] and modifiers & _CTRL and code > 127:
            code = int(match[3])  # Use the key's Latin code, so that Ctrl+C also works on a Cyrillic layout.
    elif match := _MODIFY_OTHER_KEYS.fullmatch(key):
        code, shifted, modifiers = int(match[2]), 0, _modifiers(match[1])
    else:
        return None
    if shifted in _PRIVATE_USE:
        shifted = 0
    text = chr(shifted or code)
    if modifiers & _SHIFT:
        code, text = ord(chr(code).lower()[0]), text.upper()[0]
    return Chord(code, modifiers, text)


def _modifiers(parameter: bytes | None) -> int:
    return max(int(parameter or 1) - 1, 0) & ~_LOCKS


def _is_lossy(chord: Chord) -> bool:
    """Whether the legacy encoding cannot tell this chord from another key."""
    modifiers = chord.modifiers & ~_ALT
    if chord.code in (_TAB, _ENTER, _ESCAPE):
        return bool(modifiers)
    return modifiers > _CTRL or (modifiers == _CTRL and chord.code not in _CONTROLS)


def _legacy(chord: Chord) -> bytes:
    code, modifiers, text = chord
    if modifiers > _SHIFT | _ALT | _CTRL:
        return b""  # Send nothing for Cmd+K and the like, which would otherwise type a bare letter.
    if code == _ENTER and modifiers & _SHIFT:
        text = "\n"  # Shift+Enter becomes Ctrl+J, which is a new line to an agent and Enter to a shell.
    elif modifiers & _CTRL:
        text = chr(_CONTROLS.get(ord(text), _CONTROLS.get(code, ord(text))))
    return (b"\x1b" if modifiers & _ALT else b"") + text.encode()


def _encode(key: str, modifiers: int) -> bytes:
    if key in _FUNCTION_KEYS:
        return _function_key(*_FUNCTION_KEYS[key], modifiers)
    try:
        code = _CODES.get(key) or ord(key if len(key) == 1 else unicodedata.lookup(key.replace("_", " ")))
    except (KeyError, TypeError):
        return b""
    return canonical(b"\x1b[%d;%du" % (code, modifiers + 1))


def _function_key(number: int, final: str, modifiers: int) -> bytes:
    if modifiers:
        return f"\x1b[{number};{modifiers + 1}{final}".encode()
    if final == "~":
        return f"\x1b[{number}~".encode()
    return f"\x1b{'O' if final in 'PQRS' else '['}{final}".encode()
