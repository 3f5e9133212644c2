"""A real keeper with the tiny app, and a terminal whose reading the test controls."""

import fcntl
import json
import os
import socket
import subprocess
import sys
import termios
from pathlib import Path

import psutil

from loopdeck.cli.lifecycle import ensure_deck
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.spawn import set_size
from tests.support import PATIENCE_S, wait_until

TINY_APP = "tests.terminal.keeper.tiny_app"
SOURCE = str(Path(__file__).parents[3])
LOOPDECK = [sys.executable, "-m", "loopdeck"]
_WITH_TINY_APP = f"from loopdeck.cli import lifecycle, main; lifecycle.APP = {TINY_APP!r}; main.main()"
TINY_LOOPDECK = [sys.executable, "-c", _WITH_TINY_APP]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class TinyDeck:
    def __init__(self, root):
        self.root, self.paths = root, DeckPaths.find(root)

    def start(self):
        return ensure_deck(self.paths, TINY_APP)

    def call(self, method, **params):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE_S)
            connection.connect(str(self.paths.control_socket))
            connection.sendall(json.dumps([method, params]).encode() + b"\n")
            with connection.makefile() as reply:
                return json.load(reply)

    def state(self):
        return self.call("state")

    def spawn(self, key, script, **env):
        return self.call("spawn", key=key, argv=["sh", "-c", script], env=env)["pid"]

    def kill_app(self):
        app = self.state()["app"]
        os.kill(app, 9)
        wait_until(lambda: not psutil.pid_exists(app))

    def log(self):
        return self.paths.log.read_text()


class Window:
    """A command on a PTY. Nothing is read from it except while the test looks."""

    def __init__(self, cwd, *args, size=(100, 30), env=(), command=LOOPDECK):
        self.master, self.slave = os.openpty()
        set_size(self.master, *size)
        os.set_blocking(self.master, False)
        self.settings = termios.tcgetattr(self.master)
        self.output = b""
        self.process = subprocess.Popen(
            [*command, *args],
            cwd=cwd,
            env={**os.environ, "TERM": "xterm-256color", **dict(env)},
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def read(self):
        try:
            while data := os.read(self.master, 65536):
                self.output += data
        except OSError:
            pass
        return self.output

    def see(self, text):
        wait_until(lambda: text.encode() in self.read(), lambda: f"no {text!r} in {self.output[-2000:]!r}")

    def type(self, text):
        keys = bytearray(text.encode())

        def all_typed():
            try:
                while keys:
                    del keys[: os.write(self.master, keys)]
            except BlockingIOError:
                return False
            return True

        wait_until(all_typed)

    def exit_status(self):
        wait_until(lambda: self.read() is not None and self.process.poll() is not None, lambda: self.output[-2000:])
        self.read()
        assert b"Traceback" not in self.output
        return self.process.returncode

    def assert_sane(self):
        assert termios.tcgetattr(self.master) == self.settings
        assert os.get_blocking(self.slave)
        for mode, sane, taken in (("1049", "l", "h"), ("1003", "l", "h"), ("2004", "l", "h"), ("25", "h", "l")):
            last = [self.output.rfind(f"\x1b[?{mode}{state}".encode()) for state in (sane, taken)]
            assert last[0] > last[1], mode

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        self.process.kill()
        for fd in (self.master, self.slave):
            if fd is not None:
                os.close(fd)
        self.process.wait()
