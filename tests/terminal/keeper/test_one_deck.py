import shlex
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from loopdeck.cli.lifecycle import stop_deck
from loopdeck.model.errors import Refusal
from loopdeck.model.version import PROTOCOL
from loopdeck.terminal.keeper import client
from tests.support import PATIENCE_S, git, loopdeck, make_repo, wait_until
from tests.terminal.keeper.support import LOOPDECK, SOURCE, TinyDeck, alive


def test_one_deck_from_the_root_a_subfolder_and_a_worktree_at_once_on_a_long_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", SOURCE)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ("state " * 30)))
    repo = make_repo(tmp_path / ("deep " * 40) / "shop é")
    (repo / "src").mkdir()
    (repo / "asyncio.py").write_text("raise SystemExit('the repository was imported')")
    git(repo, "worktree", "add", "-q", tmp_path / "lane")
    decks = [TinyDeck(folder) for folder in (repo, repo, repo / "src", tmp_path / "lane")]
    paths = decks[0].paths
    try:
        with ThreadPoolExecutor() as pool:
            assert sorted(pool.map(TinyDeck.start, decks)) == [False, False, False, True]
        assert len({deck.state()["app"] for deck in decks}) == 1
        modes = [stat.S_IMODE(path.stat().st_mode) for path in (paths.sockets, paths.keeper_socket, paths.log)]
        assert modes == [0o700, 0o600, 0o600]
    finally:
        stop_deck(paths)
    assert not paths.sockets.exists()


def test_a_deck_whose_socket_was_removed_is_not_doubled_and_can_be_stopped(deck):
    keeper = deck.state()["keeper"]
    deck.paths.keeper_socket.unlink()
    with pytest.raises(Refusal, match="has been removed"):
        deck.start()
    assert stop_deck(deck.paths)
    assert not alive(keeper)


def test_a_command_of_another_release_is_refused_but_can_stop_the_deck(deck, monkeypatch):
    monkeypatch.setattr(client, "PROTOCOL", PROTOCOL + 1)
    with pytest.raises(Refusal, match=rf"protocol {PROTOCOL} .* {PROTOCOL + 1}.*`loopdeck stop`"):
        deck.start()
    assert stop_deck(deck.paths)


def test_an_app_of_another_release_refuses_its_keeper_and_the_agents_live(idle_deck, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.setenv("PYTHONPATH", f"{SOURCE}:{tmp_path / 'site'}")
    idle_deck.start()
    agent = idle_deck.spawn("a", "sleep 600")
    (tmp_path / "site/sitecustomize.py").write_text("import loopdeck.model.version as v; v.PROTOCOL += 1")
    idle_deck.kill_app()
    with pytest.raises(Refusal, match="different releases"):
        idle_deck.start()
    assert alive(agent)


def test_nonsense_on_the_socket_harms_nothing(deck):
    app = deck.state()["app"]
    for nonsense in (b"GET / HTTP/1.1\r\n\r\n", b"m\0\0\0\2[]", b"m\xff\xff\xff\xff"):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE_S)
            connection.connect(str(deck.paths.keeper_socket))
            connection.sendall(nonsense)
            assert connection.recv(1) == b""
    with pytest.raises(Refusal, match="no command 'spawn'"):
        client.await_reply(client.send(str(deck.paths.keeper_socket), "spawn"), PATIENCE_S)
    assert deck.state()["app"] == app


def test_a_hosted_agent_may_not_steer_but_a_shell_pane_may(deck):
    def run(key, command, **env):
        deck.spawn(key, command, **env)
        output = []
        wait_until(lambda: output.append(deck.call("read", key=key)) or key in deck.state()["exits"])
        return deck.state()["exits"][key], "".join(output) + deck.call("read", key=key)

    mark, app = {"LOOPDECK_AGENT": f"{deck.paths.id}:w1"}, deck.state()["app"]
    asks_the_keeper = (
        "from loopdeck.terminal.keeper import client; "
        f"client.await_reply(client.send({str(deck.paths.keeper_socket)!r}, 'state'), 60)"
    )
    commands = [LOOPDECK, [*LOOPDECK, "stop", "--yes"], [*LOOPDECK, "restart"], [LOOPDECK[0], "-c", asks_the_keeper]]
    for number, command in enumerate(commands):
        status, output = run(f"w{number}", f"env -u LOOPDECK_AGENT {shlex.join(command)}; exit $?", **mark)
        assert (status, "Only the owner" in output) == (1, True), output
    assert deck.state()["app"] == app
    assert run("shell", shlex.join([*LOOPDECK, "start"]))[0] == 0


def test_stopping_asks_at_a_terminal_and_defaults_to_no(deck, window):
    agent = deck.spawn("w1", "sleep 600")
    for answer, status in (("\r", 1), ("y\r", 0)):
        assert alive(agent)
        asking = window(deck.root, "stop")
        asking.see("and end w1? [y/N]")
        asking.type(answer)
        assert asking.exit_status() == status
    assert not alive(agent)


def test_with_no_deck_stop_does_nothing_and_restart_says_how_to_start_one(idle_deck):
    assert "No deck" in loopdeck(idle_deck.root, "stop").stdout
    done = loopdeck(idle_deck.root, "restart", check=False)
    assert (done.returncode, "loopdeck start" in done.stderr) == (1, True)
    assert not idle_deck.paths.state.exists()
