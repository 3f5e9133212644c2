"""The sequences that take the owner's terminal and give it back, whatever state the app has left it in."""

# CAN aborts an unfinished sequence, which would otherwise swallow the bytes that follow.
CANCEL = b"\x18"

_PLAIN = b"".join(
    [
        CANCEL,
        b"\x1b[?2026l",  # synchronised output
        b"\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1015l\x1b[?1016l",  # the mouse
        b"\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[?2048l",  # reports of focus, pastes, theme and size
        b"\x1b[=0u\x1b[<99u\x1b[>4m",  # kitty keys, modifyOtherKeys
        b"\x1b]8;;\x1b\\\x1b[m",  # an open link, and colours, for which a terminal may have taken the line above
        b"\x1b[?1l\x1b>",  # application cursor keys and keypad
        b"\x1b[?7h\x1b[0 q\x1b[?25h",  # wrapping, the cursor
    ]
)
_BLANK = b"\x1b[?1049h\x1b[H\x1b[2J"
_SAVE_TITLE, _RESTORE_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"

TAKE = _SAVE_TITLE + _BLANK
GIVE_BACK = _PLAIN + b"\x1b[?1049l" + _RESTORE_TITLE


def notice(text: str) -> bytes:
    """A full-screen message, shown while no app is running."""
    return _PLAIN + _BLANK + masked(text).replace("\n", "\r\n").encode()


def masked(text: str) -> str:
    """Replace unprintable characters, since a traceback can quote an agent's output with escape sequences in it."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)
