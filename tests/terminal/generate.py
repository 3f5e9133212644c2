"""Seeded output for property tests."""

from loopdeck.terminal.emulator.row import TAIL, unpack
from loopdeck.terminal.emulator.text import without_unsafe

SGR = ["", "0", "1", "2", "3", "4", "7", "9", "22", "24", "27", "31", "39", "44", "49", "95", "102", "4:3"]
SGR += ["38;5;200", "48;5;17", "38;2;1;2;3", "48:2::4:5:6", "1;32;41"]

PIECES = [
    *(bytes([byte]) for byte in b"\x00\x07\x08\t\n\x0b\r\x0e\x0f\x18\x1a\x1b\x7f\x9b\xc2\xe6\xff;:?><= $!\\0123456789"),
    *(b"\x1b" + bytes([byte]) for byte in b"[[[[]P_k()#78DEHMc\\"),
    *(b"\x1b[" + count + bytes([final]) for final in b"@ABCDEFGHIJKLMPSTXZbdgmnrsu" for count in (b"", b"2", b"99999")),
    *(b"\x1b[?%d%c" % (mode, final) for mode in (3, 5, 6, 7, 25, 47, 1048, 1049, 2026) for final in b"hl"),
    *(
        text.encode()
        for text in ("abc", "hello world ", "日本", "é", "\u0301", "👩", "\u200d", "♂", "\ufe0f", "\u202e")
    ),
    *(b"\x1b[4h", b"\x1b[4l", b"\x1b[20h", b"\x1b[2;4r", b"\x1b[44m", b"\x1b[38;2;", b"\x1b(0", b"\x1b#8", b"\r\n"),
    *(
        b"\x1b]0;",
        b"\x1b]8;;",
        b"\x1b]4;1;?",
        b"\x1b]7501;state=working:msg=aGkbWzJK",
        b":id=a",
        b"\x1b[>1u",
        b"\xc2\x9b",
    ),
]


def noise(random, pieces=300):
    return b"".join(random.choice(PIECES) if random.random() < 0.95 else random.randbytes(3) for _ in range(pieces))


def split(random, data):
    start = 0
    while start < len(data):
        end = start + random.choice((1, 1, 2, 3, 7, 50))
        yield data[start:end]
        start = end


def well_formed(random, cols, rows, steps=30):
    """What programs send, less the corners where tmux differs from xterm and the emulator sides with xterm."""
    number = random.randint
    top, bottom = 1, rows

    def region():
        nonlocal top, bottom
        top = number(1, rows - 1)
        bottom = number(top + 1, rows)
        return f"\x1b[{top};{bottom}r"

    def text():
        return "".join(random.choices("abcdefgh é─", k=number(1, cols + 5)))

    makers = [
        *[text] * 5,
        lambda: random.choice(["\r", "\n", "\r\n", "x\b", "\t", "\x1bD", "\x1bE", "\x1bM", "\x1b7", "\x1b8", "\x1bH"]),
        lambda: f"\x1b[{number(0, rows + 2)};{number(0, cols + 2)}H",
        lambda: f"\x1b[{number(0, cols + 2)}{random.choice('ABCDEFG`dZ')}",
        lambda: f"\x1b[{number(0, 2)}{random.choice('JKK')}",
        lambda: f"\x1b[{number(0, cols + 2)}{random.choice('PX')}",
        lambda: f"\x1b[{number(1, cols // 2)}G\x1b[{number(0, 3)}@",
        lambda: f"\x1b[{number(0, 3)}{random.choice('ST')}",
        lambda: f"\x1b[{number(top, bottom)};{number(1, cols)}H\x1b[{number(0, rows)}{random.choice('LM')}",
        lambda: f"\x1b[{random.choice(SGR)}m",
        lambda: f"\x1b[{number(1, cols // 2)}Gr\x1b[{number(1, 4)}b",
        lambda: f"\r\x1b[?7l{text()}\x1b[?7h",
        lambda: f"\r\x1b[4h{text()[:5]}\x1b[4l",
        lambda: f"\x1b7\x1b[?1049h{text()}\x1b[?1049l\x1b8",
        # Terminals differ most in what follows a character in the last column.
        *[lambda: f"\x1b[{cols}Gw" + random.choice(["\b", "\t", "\n", *(f"\x1b[{f}" for f in "ABCDKPXd")]) + "!"] * 2,
        region,
    ]
    return "".join(random.choice(makers)() for _ in range(steps)).encode()


def check(emulator):
    """What holds whatever was fed."""
    screen = emulator.screen
    screen.fit_history()
    assert 0 <= screen.cursor.x <= screen.columns and 0 <= screen.cursor.y < screen.lines == len(screen.rows)
    for row in [*screen.rows, *(screen.main_rows or ()), *map(unpack, screen.history)]:
        assert len(row.chars) == len(row.pens) <= screen.columns
        assert row.chars[:1] != [TAIL] and TAIL * 2 not in "".join(row.chars) and " " + TAIL not in "".join(row.chars)
        assert without_unsafe(row.text()) == row.text()
        assert all(pen.isascii() and pen.isprintable() for pen in row.pens)
        again = unpack(row.pack())
        assert (again.chars, again.wrapped) == (row.chars, row.wrapped)
    words = screen.title + "".join(f"{r.state}{r.kind}{r.message}{r.id}{r.title}" for r in screen.records.values())
    assert without_unsafe(words) == words
