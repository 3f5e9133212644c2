"""Where things are measured: a throw-away home, a real PTY, and on it either the installed deck or tmux."""

import contextlib
import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from ptyprocess import PtyProcess

from loopdeck.cli.client import call
from loopdeck.store.paths import DeckPaths
from tests.runner.loops import configure
from tests.support import GITCONFIG, PATIENCE_S, make_repo, wait_until

LOOPDECK = str(Path(sys.executable).with_name("loopdeck"))
COLS, ROWS = 160, 48
AGENTS = [f"a{number}" for number in range(30)]
_KEPT = ("PATH", "PYTHONPATH")


@contextlib.contextmanager
def sandbox(**variables):
    """A repository, with this process's environment pointing at a home beside it."""
    before, folder = dict(os.environ), Path(tempfile.mkdtemp(prefix="bench", dir="/tmp"))
    # So that the deck is stopped also when this is ended by `timeout` or a closed terminal.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    os.environ.clear()
    os.environ.update({name: before[name] for name in _KEPT if name in before})
    os.environ.update(HOME=str(folder), BENCH_ORDERS=str(folder), GIT_CONFIG_NOSYSTEM="1", **variables)
    os.environ.update(TERM="xterm-256color", COLORTERM="truecolor", LANG="C.UTF-8")
    try:
        (folder / ".gitconfig").write_text(GITCONFIG)
        program = folder / "claude"
        replayer = shlex.join([sys.executable, "-ESB", str(Path(__file__).with_name("replayer.py"))])
        program.write_text(f'#!/bin/sh\nexec {replayer} "$@"\n')
        program.chmod(0o755)
        configure(folder, f"[providers.claude]\nprogram = {json.dumps(str(program))}\n")
        yield make_repo(folder / "shop")
    finally:
        os.environ.clear()
        os.environ.update(before)
        shutil.rmtree(folder, ignore_errors=True)


def run(cwd, *command):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, f"{command} exited {done.returncode}: {done.stderr.decode(errors='replace')}"
    return done.stdout


class Window:
    """The owner's terminal. It reads everything at once, and draws nothing."""

    def __init__(self, command, cwd):
        self.process = PtyProcess.spawn(command, cwd=str(cwd), dimensions=(ROWS, COLS))
        self.process.delayafterclose = 0
        self.received = 0

    def _read(self, timeout_s):
        data = os.read(self.process.fd, 1 << 16) if select.select([self.process.fd], [], [], timeout_s)[0] else b""
        self.received += len(data)
        return data

    def type(self, text):
        os.write(self.process.fd, text.encode())

    def see(self, text):
        wanted, seen, deadline = text.encode(), b"", time.monotonic() + PATIENCE_S
        while wanted not in seen:
            assert time.monotonic() < deadline, f"{text!r} never reached the terminal"
            seen = seen[-len(wanted) :] + self._read(1)

    def watch(self, seconds):
        deadline = time.monotonic() + seconds
        while (left_s := deadline - time.monotonic()) > 0:
            self._read(left_s)

    def close(self):
        self.process.close(force=True)


class Stage:
    """What the deck and tmux have in common. The first agent is the one that is shown, and has the keyboard."""

    def __init__(self, repo):
        self.repo = repo
        self.window = None

    def order(self, names, order):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as orders:
            for name in names:
                orders.sendto(order.encode(), str(self.repo.parent / name))

    def add_agents(self, names):
        for name in names:
            self._start_agent(name)
            self.window.watch(0.01)
        wait_until(lambda: all((self.repo.parent / name).exists() for name in names))

    def cpu_s(self):
        """With that of the commands that they have run, but not the agents'."""
        return sum(sum(process.cpu_times()[:4]) for process in [*self.servers, psutil.Process(self.window.process.pid)])

    def memory_mb(self):
        return sum(process.memory_info().rss for process in self.servers) / 1e6


class Deck(Stage):
    def __enter__(self):
        self.paths = DeckPaths.find(self.repo)
        try:
            run(self.repo, LOOPDECK, "start")
            pids = self.call("ping")
            self.servers = [psutil.Process(pids["app_pid"]), psutil.Process(pids["keeper_pid"])]
            self._start_agent("shown")
            self.window = Window([LOOPDECK], self.repo)
            self.window.see("for shortcuts")
            self.window.type("\r")
            self.window.see("Typing in")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        if self.window:
            self.window.close()
        self.stop()

    def call(self, method, **params):
        return call(self.paths, method, **params)

    def _start_agent(self, name):
        self.call("new", name=name, autonomy=None, provider="claude")

    def stop(self):
        run(self.repo, LOOPDECK, "stop")

    def add_pane(self, name, *command):
        self.call("shell", name=name, command=command, worktree=False)

    def close_pane(self, name):
        self.call("close", name=name, remove_worktree=False)

    def capture(self, name):
        return self.call("capture", name=name)

    def expect(self, names, state):
        """The figures count only if the deck really follows the agents."""

        def others():
            agents = self.call("status")["agents"]
            return [agent for agent in agents if agent["name"] in names and agent["state"] != state]

        wait_until(lambda: not others(), others)


class Tmux(Stage):
    _stopped = False

    def __enter__(self):
        self._command = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.repo.parent / "tmux")]
        options = ("set", "-g", "history-limit", "10000", ";", "set", "-g", "status", "off", ";")
        self._tmux("start-server", ";", *options, "new-session", "-d", "-n", "shown", *self._agent("shown"))
        self.servers = [psutil.Process(int(self._tmux("display", "-p", "#{pid}")))]
        self.window = Window([*self._command, "attach"], self.repo)
        self.window.see("shortcuts")
        return self

    def __exit__(self, *error):
        self.window.close()
        self.stop()

    def stop(self):
        if not self._stopped:
            self._stopped = True
            self._tmux("kill-server")

    def _tmux(self, *args):
        return run(self.repo, *self._command, *args).decode()

    def _agent(self, name):
        folder = self.repo.parent / "agents" / name
        folder.mkdir(parents=True)
        return str(self.repo.parent / "claude"), "--name", name, "--session-id", name, "--settings", f"{folder}/none"

    def _start_agent(self, name):
        self.add_pane(name, *self._agent(name))

    def add_pane(self, name, *command):
        # The size that the deck gives a pane that it does not show.
        self._tmux("new-window", "-d", "-n", name, *command, ";", "resize-window", "-t", f":={name}", "-x120", "-y40")

    def close_pane(self, name):
        self._tmux("kill-window", "-t", f":={name}")

    def capture(self, name):
        return self._tmux("capture-pane", "-p", "-t", f":={name}")

    def expect(self, names, state):
        hint = {"working": "esc to interrupt", "idle": "for shortcuts"}[state]
        wait_until(lambda: all(hint in self.capture(name) for name in names))


@contextlib.contextmanager
def staged(kind, **variables):
    with sandbox(**variables) as repo, kind(repo) as stage:
        yield stage
