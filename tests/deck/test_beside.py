"""A shell, the editor and the dev server in an agent's worktree, and the worktree's ports."""

import json
import os
import shutil
import socket
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from loopdeck.agents import ports
from loopdeck.model.editor import editor_command
from loopdeck.repo.dev_command import suggested_dev_command
from loopdeck.store.paths import state_home
from tests.harness import running_deck
from tests.runner.loops import configure
from tests.support import commit, wait_until
from tests.ui.driving import at_the_deck

SERVE = f"{sys.executable} -m http.server --bind 127.0.0.1"


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
        return reply.read().decode()


@pytest.fixture
def folders(tmp_path):
    state_home().mkdir(parents=True)
    for number in range(8):
        (tmp_path / str(number)).mkdir()
    return [str(tmp_path / str(number)) for number in range(8)]


def test_ranges_that_are_asked_for_at_once_differ_and_come_free_with_their_folder(folders, monkeypatch):
    monkeypatch.setattr(ports, "FIRST_PORTS", range(20_000, 20_070, 10))
    monkeypatch.setattr(ports, "is_in_use", lambda port: False)
    with ThreadPoolExecutor(7) as threads:
        given = list(threads.map(ports.first_port, folders[:7]))
    assert sorted(given) == list(ports.FIRST_PORTS) and ports.first_port(folders[7]) == 0
    shutil.rmtree(folders[2])
    assert (ports.first_port(folders[7]), ports.first_port(folders[0])) == (given[2], given[0])


def test_a_range_with_a_port_in_use_is_passed_over_but_a_worktree_keeps_its_own(folders):
    first = ports.first_port(folders[0])
    with socket.create_server(("127.0.0.1", first + 9)):
        assert ports.first_port(folders[0]) == first
        (state_home() / "ports.json").write_text("[damaged")
        assert ports.first_port(folders[0]) not in (0, first)


def test_by_command_each_worktree_has_its_ports_a_shell_an_editor_and_a_dev_server(repo, home):
    configure(home, "setup = 'echo $PORT > set-up'")
    with running_deck(repo, os.environ | {"EDITOR": "pwd; echo", "VISUAL": ""}) as cli:

        def agents():
            return {agent["name"]: agent for agent in cli.status()["agents"]}

        cli("new", "a", "--provider", "standin", "--prompt", "[[run echo $PORT $LOOPDECK_PORT > seen]]")
        cli("shell", "b", "--worktree")
        cli("shell", "plain")
        cli("wait", "a", "--until", "idle", "--timeout", "60")
        before = agents()
        port, worktree = before["a"]["port"], Path(before["a"]["worktree"])
        assert abs(port - before["b"]["port"]) >= 10 and before["plain"]["port"] is None
        assert [(worktree / name).read_text() for name in ("seen", "set-up")] == [f"{port} {port}\n", f"{port}\n"]
        cli("shell", "side", "--in", "a", "--", "sh", "-c", "echo $PORT > side")
        wait_until(lambda: (worktree / "side").exists() and (worktree / "side").read_text() == f"{port}\n")
        assert cli("edit", "a", "+x y").stdout == f"{worktree}\n./+x y\n"

        assert "No dev command is set" in cli("dev", "a", check=False).stderr
        assert "no such thing" in cli("dev", "a", "echo no such thing; exit 3", check=False).stderr
        url = cli("dev", "a", f"{SERVE} $PORT").stdout.strip()
        assert url == f"http://localhost:{port}" and fetch(f"{url}/side") == f"{port}\n"
        assert cli("dev", "b").stdout == f"http://localhost:{before['b']['port']}\n"
        cli("restart")
        assert agents()["a"]["port"] == port and cli("dev", "a").stdout.strip() == url
        elsewhere = cli("dev", "a", f"{SERVE} 0")
        assert "does not use $PORT" in elsewhere.stderr and fetch(f"{elsewhere.stdout.strip()}/side") == f"{port}\n"
        assert sorted(agents()) == ["a", "a-dev", "b", "b-dev", "plain", "side"]


async def test_by_keys_a_shell_the_editor_and_the_dev_server_open_in_the_worktree(repo, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    monkeypatch.setenv("VISUAL", """sh -c 'echo ready; read words; echo $words > "$0/edited"'""")
    commit(repo, {"Procfile": f"web: {SERVE} $PORT\r\n"})
    async with at_the_deck(repo) as owner:
        main, agents = owner.app.main, owner.deck.agents
        started = await agents.new("a", provider="standin")
        worktree = Path(started.worktree)
        await owner.until(lambda: main.agent_name == "a")
        for name in "12":
            await owner.press("exclamation_mark")
            await owner.until(lambda: main.pane.has_keyboard and main.agent_name == "a-shell")
            await owner.press(*f"touch {name}", "enter", "ctrl+backslash")
            await owner.until((worktree / name).exists)
            main.select("a")
        await owner.press("V")
        await owner.until(lambda: main.pane.has_keyboard and main.agent_name == "a-editor")
        await owner.see("ready")
        await owner.press(*"hi", "enter")
        await owner.until(lambda: not agents.find("a-editor"))
        assert (worktree / "edited").read_text() == "hi\n" and main.agent_name == "a" and main.is_active
        await owner.press("at")
        await owner.see("Dev command")
        await owner.press("enter")
        await owner.see(f"a-dev is at http://localhost:{started.port}")
        assert fetch(f"http://localhost:{started.port}/edited") == "hi\n"
        owner.app.clear_notifications()
        await owner.see(f"│  http://localhost:{started.port}")
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await owner.press("V")
        await owner.see("`no-such-editor` failed")
        assert [view.spec.name for view in agents.views()] == ["a", "a-shell", "a-dev"]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": json.dumps({"scripts": {"dev": "vite"}})}, "npm run dev -- --port $PORT"),
        ({"package.json": '\ufeff{"scripts": {"start": "node ."}}', "yarn.lock": ""}, "yarn run start"),
        ({"package.json": '{"scripts": {"dev": 1}}'}, ""),
        ({"Makefile": "dev := 1\nserve: build\n", "manage.py": ""}, "make serve"),
        ({}, ""),
    ],
)
def test_the_dev_command_that_a_project_suggests(tmp_path, files, command):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert suggested_dev_command(tmp_path) == command


def test_an_editor_gets_only_arguments_that_it_takes():
    assert editor_command({"EDITOR": "nano"})[4:] == ()
    assert editor_command({"EDITOR": "/usr/bin/vim -p"}, "a.py", 7)[4:] == ("+7", "./a.py")
    assert editor_command({"VISUAL": "code --wait", "EDITOR": "vim"}, "a.py", 7)[4:] == ("./a.py",)
