"""What macOS is documented or reported to do differently, imitated on any system."""

import errno
import fcntl
import json
import os
import re
import resource
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from loopdeck import processes
from loopdeck.agents.ports import listened_on
from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.sandbox import Sandbox, SandboxTool
from loopdeck.repo import git_version
from loopdeck.sandbox import refusals
from loopdeck.sandbox.command import wrap
from loopdeck.sandbox.launcher import MACOS_OPEN_MAX, allow_open_files
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.host import LocalHost
from loopdeck.terminal.keeper.wire import Channel
from loopdeck.terminal.spawn import set_size
from tests.harness import paths_at
from tests.support import loopdeck
from tests.ui.pane.test_driver import deck

ASKED = ("environ", "cmdline", "cwd", "ppid", "parent", "status", "net_connections", "open_files")


@pytest.mark.parametrize("error", [SystemError("returned a result with an exception set"), psutil.AccessDenied()])
def test_other_users_processes_cannot_be_read(repo, monkeypatch, error):
    paths = paths_at(repo)
    env = processes.marked({**os.environ, AGENT_MARK: f"{paths.id}:a"}, mark := processes.new_mark())
    script = f"env -u {AGENT_MARK} sh -c 'echo $$; exec sleep 600'; :"
    with subprocess.Popen(["sh", "-c", script], env=env, stdout=subprocess.PIPE, start_new_session=True) as agent:
        child = int(agent.stdout.readline())

        def refusing(real):
            def ask(process, *args):
                if process.pid not in (os.getpid(), agent.pid, child):
                    raise error
                # The environment of Apple's own programs, such as `sleep`, reads as empty.
                return real(process, *args) if real.__name__ != "environ" else env if process.pid == agent.pid else {}

            return ask

        def refuse(*_):
            raise error

        for name in ASKED:
            monkeypatch.setattr(psutil.Process, name, refusing(getattr(psutil.Process, name)))
        monkeypatch.setattr(psutil, "net_connections", refuse)
        try:
            assert processes.is_hosted(child, paths.state.parent)
            assert not processes.is_hosted(os.getpid(), paths.state.parent)
            assert (processes.working_folder(1), listened_on(1), refusals.listening()) == ("", [], [])
            assert processes.ancestors_environments() == [{}]
        finally:
            processes.ProcessTree(mark, agent.pid).end()
        assert agent.stdout.read() == b"", "both have ended, or one would still hold the pipe"


async def test_a_pty_without_a_program_has_no_size(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOTTY, "Inappropriate ioctl for device")

    host = LocalHost()
    child = await host.spawn("a", ["true"], cwd="/", env=os.environ, cols=100, rows=30)
    monkeypatch.setattr(fcntl, "ioctl", refuse)
    set_size(child.fd, 90, 20)
    assert [(each.key, each.cols, each.rows) for each in await host.children()] == [("a", 80, 24)]
    await host.close()


def test_a_descriptor_that_does_not_fit_the_sockets_buffer_is_sent_later(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EMSGSIZE, "Message too long")

    sender, receiver = map(Channel, socket.socketpair())
    with monkeypatch.context() as patch, open(os.devnull) as file:
        patch.setattr(socket, "send_fds", refuse)
        sender.send({"op": "child"}, file.fileno())
    sender.flush()
    [message] = receiver.receive()
    os.close(message.pop("fd"))
    assert message == {"op": "child"}
    sender.close()
    receiver.close()


def test_the_limit_of_open_files_is_raised_although_the_hard_one_is_unlimited(monkeypatch):
    asked = []
    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", lambda _, limits: asked.append(limits))
    allow_open_files(MACOS_OPEN_MAX)
    allow_open_files(100)
    assert asked == [(10_240, resource.RLIM_INFINITY)]


def test_a_sockets_path_fits_104_bytes_with_its_end_however_long_the_state_folder_is():
    for length in range(60, 120):
        paths = DeckPaths(Path("/shop"), "shop", Path("/Users/zoë".ljust(length, "x")))
        assert max(len(os.fsencode(each)) for each in (paths.control_socket, paths.keeper_socket)) < 104


def test_a_gates_profile_keeps_its_short_tmpdir_and_shuts_the_owners_folders_after_opening_apples(repo, home, tmp_path):
    state, tmp = paths_at(repo).state, tmp_path / "gate-x"
    sandbox = Sandbox(SandboxTool.MACOS, str(repo), str(state), log=str(state / "log"), folder=str(state / "1"))
    argv, env = wrap(sandbox, ["true"], state / "checkout", {**os.environ, "TMPDIR": str(tmp)}, who="gate")
    rules = json.loads(argv[-2])["wrapper"][2].splitlines()
    writes = [rule for rule in rules if "file-write* " in rule]
    assert [rule.split()[0] for rule in writes] == ["(allow", "(deny", "(allow"] and env["TMPDIR"] == str(tmp)
    assert "/private/var/folders" in writes[0] and f'"{repo}"' in writes[1] and f'"{tmp.resolve()}"' in writes[2]
    assert any("deny file-read" in rule and ".config/loopdeck" in rule for rule in rules)


async def test_terminal_apps_keys_and_scrolling():
    async with deck(TERM_PROGRAM="Apple_Terminal") as (owner, child):
        assert b"\x1b[=5u" not in owner.output and b"\x1b[>4;2m" not in owner.output
        await owner.enter()
        # Option+Up is no Esc, which would interrupt the agent. Then Option+Left, and Option+S with no Meta key.
        owner.terminal.type(b"\x1b\x1b[A\x1bb" + "ß".encode())
        await child.gets(b"\x1b[1;3A\x1bb" + "ß".encode())
        # A trackpad also scrolls sideways, which must neither type nor click outside the pane.
        owner.terminal.type(b"\x1b[<66;1;1M\x1b[<67;10;6M\x1b[<64;10;6M\x1b[<65;10;6Mz")
        await child.gets(b"z")
        owner.terminal.type(b"\x1cy")
        await owner.sees("deck, 1 approved")


def fake_git(tmp_path, monkeypatch, script):
    (tmp_path / "bin").mkdir(exist_ok=True)
    (tmp_path / "bin/git").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("script", "usable", "words"),
    [
        ("echo 'git version 2.39.5 (Apple Git-154)'", True, "^$"),
        ("echo 'git version 3.0.0'", True, "^$"),
        ("echo 'git version 2.34.1'", True, "Before git 2.36"),
        ("echo 'xcode-select: note: No developer tools were found.' >&2; exit 1", False, "No developer.*--install"),
    ],
)
def test_gits_version_is_read(tmp_path, monkeypatch, script, usable, words):
    fake_git(tmp_path, monkeypatch, script)
    found = git_version.find()
    assert found.usable == usable and re.search(words, found.advice)


def test_a_deck_does_not_start_with_a_git_that_is_too_old_and_status_never_asks(repo, tmp_path, monkeypatch):
    fake_git(tmp_path, monkeypatch, f"touch {tmp_path}/asked; echo 'git version 2.24.3 (Apple Git-128)'")
    assert "No deck" in loopdeck(repo, "status", check=False).stderr and not (tmp_path / "asked").exists()
    try:
        assert "git 2.24.3 is too old" in loopdeck(repo, "start", check=False).stderr
    finally:
        loopdeck(repo, "stop", check=False)
