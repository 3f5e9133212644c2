"""The raw driver, in a process of its own. A second Terminal plays the owner's, and the test is the pane's program."""

import os
import signal
import sys
import termios
from contextlib import asynccontextmanager
from pathlib import Path

from ptyprocess import PtyProcess

from loopdeck.terminal.emulator import Emulator
from loopdeck.terminal.emulator.pen import CellStyle, style_of
from loopdeck.terminal.emulator.screen import BRACKETED_PASTE, CURSOR_SHOWN, MOUSE_MOTION
from loopdeck.terminal.terminal import Terminal
from tests.support import eventually
from tests.terminal.ptys import program

ROOT = Path(__file__).parents[3]


class Owner:
    def __init__(self, child, env):
        self.child = child
        child.terminal.close()  # The app reads this PTY instead.
        os.set_inheritable(child.master, True)
        command = [sys.executable, "-m", "tests.ui.pane.host_app", "--fd", str(child.master)]
        env = {"PATH": os.environ["PATH"], "TERM": "xterm-256color"} | env
        self.app = PtyProcess.spawn(command, cwd=ROOT, env=env, dimensions=(13, 42), pass_fds=[child.master])
        self.output = b""
        self.attach()

    def attach(self):
        self.terminal = Terminal(self.app.fd, 42, 13)
        self.screen, feed = self.terminal.emulator.screen, self.terminal.emulator.feed

        def record(data):
            self.output += data
            feed(data)

        self.terminal.emulator.feed = record

    def text(self):
        return "\n".join(self.terminal.snapshot().rows)

    async def sees(self, text):
        await eventually(lambda: text in self.text() and not self.terminal.mid_frame, self.text)

    async def enter(self):
        self.terminal.type(b"\r")
        await self.sees("typing")

    def look(self, x, y):
        return style_of(self.screen.rows[y + 2].pens[x + 1])


@asynccontextmanager
async def deck(**env):
    with program() as child:
        owner = Owner(child, env)
        try:
            await owner.sees("deck, 0 approved")
            yield owner, child
        finally:
            owner.terminal.close()
            owner.app.close(force=True)


async def test_no_wrong_key_each_key_goes_where_the_keyboard_is_at_that_moment():
    async with deck() as (owner, child):
        owner.terminal.type(b"\x1b[?2026;2$y\x1b[1;2y\ryes\x1cy\rmy\x1b[24~y")
        await owner.sees("deck, 2 approved")
        await child.gets(b"yesmy")

        owner.terminal.type(b"myay")
        await owner.sees("yay")
        owner.terminal.type(b"\x1b[27u")
        await owner.enter()
        child.write("\x1b[?2004h\x1b[?1002;1006hready")
        await owner.sees("ready")
        for key in (
            b"\x1b",
            b"\x1b\x1b",
            b"\t",
            b"\x1b[Z",
            b"\x03",
            b"\x11",
            b"\x10",
            b"\x1bb",
            b"\x1b\r",
            "é".encode(),
        ):
            owner.terminal.type(key)
            await child.gets(key)
        paste = b"\x1b[200~" + b"line \x1c\x1b[A\r" * 100_000 + b"\x1b[201~"
        owner.terminal.type(paste)
        await child.gets(paste)
        owner.terminal.type(b"\x1b[<0;5;5M\x1b[<32;6;5M\x1b[<0;6;5m\x1b[<64;2;3M")
        await child.gets(b"\x1b[<0;4;3M\x1b[<32;5;3M\x1b[<0;5;3m\x1b[<64;1;1M")

        owner.terminal.type(b"\x1b[O\x1b[Iy")  # A look at another window does not leave the pane.
        await child.gets(b"y")
        owner.terminal.type(b"\x1b[<0;2;1M\x1b[<0;2;1my")  # A click outside does.
        await owner.sees("deck, 3 approved")
        assert child.received() == b""


async def test_a_pane_paints_faithfully_in_few_bytes_and_never_over_an_overlay():
    async with deck(COLORTERM="truecolor") as (owner, child):
        await owner.enter()
        child.write("\x1b[5 q\x1b[2;31ma\x1b[0;4:3;38;2;1;2;3mb\x1b[m\x1b]8;;https://a.example\x07c")
        child.write("\x1b]8;;\x07日本語👩‍💻|\r\n$ ")
        await owner.sees("│$ ")
        looks = [CellStyle(dim=True, fg=1), CellStyle(underline=3, fg=(1, 2, 3)), CellStyle(link="https://a.example")]
        assert [owner.look(x, 0) for x in range(3)] == looks
        await eventually(lambda: owner.terminal.snapshot().cursor == (3, 3) and owner.screen.has(CURSOR_SHOWN))
        assert owner.screen.cursor_shape == 5

        costs = []
        for typed in ("x", "xy", "xyz"):
            owner.output = b""
            child.write(typed[-1])
            await owner.sees(f"│$ {typed}")
            costs.append(len(owner.output))
        assert min(costs) < 30  # The least, as a late frame of Textual's may fall among them.

        owner.terminal.type(b"\x1co")
        await owner.sees("an overlay")
        child.write("\r" + "=" * 40)
        await owner.sees("│====an overlay" + "=" * 26 + "│")
        owner.terminal.type(b"om")
        await owner.sees("a modal screen")
        owner.terminal.type(b"\x1b")
        await eventually(lambda: "modal" not in owner.text() and not owner.terminal.mid_frame)
        await owner.sees("│abc日本語👩‍💻|" + " " * 28 + "│\n│" + "=" * 40)
        assert [owner.look(x, 0) for x in range(3)] == looks
        assert not owner.screen.has(CURSOR_SHOWN)


async def test_output_never_reaches_the_owners_terminal_as_sequences():
    async with deck() as (owner, child):
        owner.output = b""
        child.write(
            "\x1b]2;title\x07\x1b]52;c;eA==\x07\x1bP+q\x1b\\\x9b2J\x07\x1b]8;;x\x9c\r[2J\x07a\x1b[38;2;255;0;0mdone"
        )
        await owner.sees("│2Jadone")
        assert [part for part in (b"title", b"]52", b"+q", b"\x9b", b"\x9c", b"\x07") if part in owner.output] == []
        assert owner.look(3, 0).fg == 196  # This terminal did not claim true colour.


async def test_the_app_goes_on_while_the_terminal_is_stalled_and_a_new_one_gets_everything():
    async with deck() as (owner, child):
        await owner.enter()
        owner.terminal.close()
        for n in range(80):
            # A key first, so that every frame is painted: far more than the driver will hold.
            os.write(owner.app.fd, b"k")
            await child.gets(b"k")
            child.write(
                "\x1b[H" + "".join(f"\x1b[1;3;4;38;5;{(n + i) % 200 + 16}m{n % 10}" for i in range(399)) + "\x1b[5n"
            )
            await child.gets(b"\x1b[0n")
        child.write("\x1b[2J\x1b[Hlatest")
        owner.attach()
        await owner.sees("│latest")
        assert len(owner.output) < 500_000

        owner.terminal.type(b"\x1b]11;rgb:ffff/ffff/eeee\x1b\\k")
        await child.gets(b"k")
        child.write("\x1b]11;?\x07")
        await child.gets(b"\x1b]11;rgb:ffff/ffff/eeee\x07")

        owner.terminal.close()
        owner.attach()
        owner.app.kill(signal.SIGUSR1)
        await owner.sees("typing, 0 approved\n╭" + "─" * 40 + "╮\n│latest")
        await eventually(lambda: all(map(owner.screen.has, (BRACKETED_PASTE, MOUSE_MOTION, CURSOR_SHOWN))))
        assert owner.screen.alternate and owner.screen.kitty_flags


async def test_no_color_is_honoured_and_quitting_leaves_the_terminal_sane():
    async with deck(NO_COLOR="1") as (owner, child):
        child.write("\x1b[1;31mred")
        await owner.sees("red")
        assert owner.look(0, 0) == CellStyle(bold=True)
        owner.terminal.type(b"q")
        await eventually(lambda: not owner.screen.alternate)
        await eventually(lambda: termios.tcgetattr(owner.app.fd)[3] & termios.ICANON)
        owner.terminal.drain()
        assert owner.screen.mode == Emulator(2, 1).screen.mode
        assert owner.screen.modify_other_keys == 0
