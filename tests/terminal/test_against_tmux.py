import os
from random import Random

import pytest

from loopdeck.terminal.emulator import Emulator
from tests.support import wait_until
from tests.terminal.generate import well_formed
from tests.tmux import Tmux, needs_tmux

pytestmark = needs_tmux
COLS, ROWS = 20, 8


@pytest.fixture
def render(tmp_path):
    """Gives the rows with their styles, and the cursor, as tmux has them."""
    os.mkfifo(pipe := tmp_path / "pipe")
    with Tmux(["sh", "-c", "stty raw -echo; exec cat pipe"], tmp_path, size=(COLS, ROWS)) as tmux:
        tmux.run("resize-window", "-x", COLS, "-y", ROWS)

        def render(name, data):
            writer.write(b"\x1bc\x1b7" + data + f"\x1b]2;{name}\x07".encode())
            state = "display", "-p", "#{pane_title} #{cursor_x} #{cursor_y}"
            wait_until(lambda: tmux.run(*state).startswith(f"{name} "))
            first, *rows = tmux.run(*state, ";", "capture-pane", "-pe").splitlines()
            copy = Emulator(COLS, ROWS)
            copy.feed("\r\n".join(rows).encode())
            return cells(copy), tuple(map(int, first.split()[1:]))

        with pipe.open("wb", buffering=0) as writer:
            yield render


def cells(emulator):
    rows = emulator.screen.rows
    return emulator.snapshot().rows, [[p for c, p in zip(r.chars, r.pens, strict=True) if c != " "] for r in rows]


def ours(data):
    emulator = Emulator(COLS, ROWS)
    emulator.feed(data)
    return cells(emulator), (emulator.screen.cursor.x, emulator.screen.cursor.y)


def test_generated_sequences_render_as_in_tmux(render):
    for seed in range(60):
        data = well_formed(Random(seed), COLS, ROWS)
        assert ours(data) == render(seed, data), f"seed {seed}"


def test_wide_characters_and_marks_render_as_in_tmux(render):
    for n, text in enumerate(
        ["x" * 19 + "日本", "日本語\x1b[3Gab", "e\u0301👩‍💻|⚠️|", "\x1b[?7l" + "x" * 19 + "日", "語" * 95]
    ):
        assert ours(text.encode()) == render(n, text.encode()), text
