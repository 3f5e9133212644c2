"""Renders screenshots/ from the running demo: `make screenshots`."""

import os
import sys
import tempfile
import time
from pathlib import Path

from tests.picture import draw
from tests.support import wait_until
from tests.tmux import Tmux

FOLDER = Path(__file__).parent.parent / "screenshots"


def shoot(tmux, name):
    size = map(int, tmux.run("display", "-p", "#{pane_width} #{pane_height}").split())
    draw(tmux.run("capture-pane", "-p", "-e", "-N"), *size, FOLDER / f"{name}.png")
    print(FOLDER / f"{name}.png")


def visit(tmux, key, sign, name):
    tmux.press(key)
    tmux.see("esc back")
    tmux.see(sign)
    time.sleep(0.5)  # Syntax colours come after the text.
    shoot(tmux, name)
    tmux.press("Escape")
    tmux.see("q detach")


def main():
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "LANG": "C.UTF-8", "COLORTERM": "truecolor"}
        with Tmux([sys.executable, "-m", "loopdeck", "demo"], home, env, size=(132, 36)) as tmux:
            try:
                tmux.see("PAN-4 standin")
                tmux.press("End")
                tmux.see("Write pantry/merge.py")
                shoot(tmux, "deck")
                tmux.run("resize-window", "-x", 132, "-y", 26)
                visit(tmux, "d", "return dict(totals)", "diff")
                visit(tmux, "g", "press a number", "grid")
                tmux.see("5 landed")
                visit(tmux, "L", "PAN-1", "timeline")
                visit(tmux, "u", "Tokens by day", "usage")
                tmux.run("resize-window", "-x", 80, "-y", 24)
                wait_until(lambda: "Queue" in tmux.screen().split("\n")[1] and "y yes" in tmux.screen())
                shoot(tmux, "deck-80x24")
            finally:
                if "esc back" in tmux.screen():
                    tmux.press("Escape")
                    tmux.see("q detach")
                tmux.press("q")
                wait_until(lambda: not tmux.screen())


if __name__ == "__main__":
    main()
