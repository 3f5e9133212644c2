"""A real terminal to test in: tmux on a private socket."""

import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from loopdeck.ui.screens.base import SETTLE_S
from tests.support import wait_until

needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


class Tmux:
    def __init__(self, command, cwd, env=None, size=(120, 40)):
        self.folder = Path(tempfile.mkdtemp(prefix="tmux", dir="/tmp"))
        self.env = env
        line = shlex.join(map(str, command))
        self.run("new-session", "-d", "-x", size[0], "-y", size[1], "-c", cwd, line, ";", "set", "status", "off")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.run("kill-server", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def run(self, *args, check=True):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "socket", *args]
        return subprocess.run(list(map(str, command)), env=self.env, check=check, capture_output=True, text=True).stdout

    def screen(self):
        return self.run("capture-pane", "-p", check=False)

    def press(self, *keys):
        self.run("send-keys", *keys)

    def type(self, text):
        self.run("send-keys", "-l", "--", text)

    def see(self, text):
        wait_until(lambda: text in self.screen(), lambda: f"no {text!r} in:\n{self.screen()}")

    def read(self, text):
        """A key that approves something counts only once its question has been there long enough to be read."""
        self.see(text)
        since = time.monotonic()
        wait_until(lambda: time.monotonic() - since > 2 * SETTLE_S and text in self.screen(), self.screen)
