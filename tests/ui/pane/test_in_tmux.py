"""A shell pane inside a default tmux, with no display."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.tmux import Tmux, needs_tmux

pytestmark = needs_tmux


@pytest.fixture
def tmux(home):
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(Path(__file__).parents[3]),
    }
    (home / "numbers").write_text("".join(f"number {n}\n" for n in range(200)))
    with Tmux([sys.executable, "-m", "tests.ui.pane.host_app", "sh"], home, env, size=(80, 24)) as tmux:
        tmux.see("deck, 0 approved")
        tmux.press("Enter")
        tmux.see("typing")
        yield tmux


def test_a_copy_reaches_the_tmux_buffer_and_the_second_leave_key_works(tmux):
    tmux.type("cat numbers\r")
    tmux.see("number 199")
    tmux.press("F12")
    tmux.type("[/number 42\r0Vy")
    tmux.see("Copied 9 characters")
    assert tmux.run("show-buffer") == "number 42"


@pytest.mark.skipif(not all(map(shutil.which, ("vim", "less"))), reason="vim and less are not both installed")
def test_vim_and_less_work_through_a_resize(tmux, home):
    # The usual prompt of less names the file only until its first repaint, which a late resize can bring at once.
    tmux.type("vim -u NONE -N numbers; less -Pspaging numbers; echo back at the $((6 * 7))\r")
    tmux.see("number 15")
    tmux.press("Down", "A")
    tmux.type(" 日本語")
    tmux.press("Escape")
    tmux.run("resize-window", "-x", 60, "-y", 15)
    tmux.see("╰" + "─" * 58 + "╯")
    tmux.type(":wq\r")
    wait_until(lambda: "number 1 日本語\n" in (home / "numbers").read_text("utf-8"), tmux.screen)
    tmux.see("│paging ")
    tmux.type("G")
    tmux.see("number 199")
    tmux.type("q")
    tmux.see("back at the 42")
    assert "number 199" not in tmux.screen()
