import os
import signal
import subprocess

import psutil
import pytest

from loopdeck.cli.lifecycle import stop_deck, why_down
from loopdeck.model.errors import Refusal
from loopdeck.terminal.keeper import log
from loopdeck.terminal.keeper.backoff import MAX_CRASHES, MAX_DELAY_S, STABLE_S, CrashCount
from tests.support import loopdeck, wait_until
from tests.terminal.keeper.support import LOOPDECK, alive


def read_until(deck, key, text):
    output = []
    wait_until(lambda: output.append(deck.call("read", key=key)) or text in "".join(output))
    return "".join(output)


def test_no_work_is_lost_while_the_app_is_down(deck):
    wait = "until [ -e go ]; do sleep 0.02; done"
    talker = deck.spawn("talker", f"{wait}; seq 30000; echo end; sleep 600")
    brief = deck.spawn("brief", f"{wait}; echo last words; exit 4")
    before = deck.state()
    (deck.root / "crash").write_text("a bug \x1b[2J")
    deck.kill_app()
    with pytest.raises(
        Refusal, match=r"(?s)crashed \d times.*a bug \?\[2J.*deck.log.*alive and waiting: talker, brief"
    ):
        deck.start()
    assert "crashed" in why_down(deck.paths)
    assert "RuntimeError: a bug" in deck.log()
    (deck.root / "go").touch()
    wait_until(lambda: not psutil.pid_exists(brief) or psutil.MACOS)

    (deck.root / "crash").unlink()
    loopdeck(deck.root, "restart")
    assert read_until(deck, "talker", "end").split() == [*map(str, range(1, 30001)), "end"]
    read_until(deck, "brief", "last words")
    wait_until(lambda: deck.state()["children"]["brief"]["exit_status"] == 4)
    after = deck.state()
    assert after["keeper"] == before["keeper"]
    assert [after["children"]["talker"][field] for field in ("pid", "cols", "exit_status")] == [talker, 100, None]


def test_a_refusal_reaches_the_caller_and_is_not_retried(idle_deck):
    (idle_deck.root / "refuse").write_text("The store is from a newer version.")
    with pytest.raises(Refusal, match=r"^The store is from a newer version\.$"):
        idle_deck.start()
    wait_until(lambda: "keeper: stopped" in idle_deck.log())
    assert idle_deck.log().count("started the app") == 1


def test_a_deck_that_has_given_up_can_be_stopped(deck):
    agent = deck.spawn("a", "sleep 600")
    (deck.root / "refuse").write_text("Not now.")
    done = loopdeck(deck.root, "restart", check=False)
    assert (done.returncode, "Not now." in done.stderr, alive(agent)) == (1, True, True)
    assert stop_deck(deck.paths)
    assert not psutil.pid_exists(agent)


def test_stopping_lets_the_app_finish_before_it_ends_the_agents(deck):
    agent, state = deck.spawn("a", "sleep 600"), deck.state()
    (deck.root / "busy").touch()
    with subprocess.Popen([*LOOPDECK, "stop"], cwd=deck.root, stdin=subprocess.DEVNULL) as stopping:
        wait_until(lambda: "quitting: stop" in deck.log())
        still_there = stopping.poll() is None, deck.state()["app"], alive(agent)
        (deck.root / "busy").unlink()
    assert still_there == (True, state["app"], True)
    assert stopping.returncode == 0
    assert not any(map(alive, (agent, state["app"], state["keeper"])))
    assert "the app exited with status 0" in deck.log()


def test_agents_that_outlive_a_killed_keeper_end_before_the_next_deck_starts(deck):
    script = "trap '' HUP; touch up; exec sleep 600"
    agent, before = deck.spawn("a", script, LOOPDECK_AGENT=f"{deck.paths.id}:a"), deck.state()
    wait_until((deck.root / "up").exists)
    os.kill(before["keeper"], signal.SIGKILL)
    wait_until(lambda: not alive(before["app"]))
    assert alive(agent)
    assert deck.paths.keeper_socket.exists()
    assert deck.start()
    assert not alive(agent)


def test_the_keeper_leaks_no_descriptors_and_leaves_no_zombies(deck):
    keeper = psutil.Process(deck.state()["keeper"])
    # Once the command has hung up it has the listener, the app's link and the event loop's own pair.
    fds = wait_until(lambda: len(keeper.net_connections("unix")) == 4 and keeper.num_fds())
    for _ in range(3):
        deck.spawn("a", "(sleep 0.01 &); sleep 600")
        deck.spawn("b", "exit 1")
        assert "no such program" in deck.call("spawn", key="c", argv=["no-such-program"])["refused"]
        deck.call("end", key="a")
        deck.call("end", key="b")
    deck.kill_app()
    deck.start()
    app = deck.state()["app"]
    wait_until(lambda: keeper.num_fds() == fds, lambda: f"{keeper.num_fds()} descriptors, not {fds}")
    wait_until(lambda: [child.pid for child in keeper.children()] == [app], keeper.children)


def test_an_agent_inherits_only_its_terminal(deck):
    agent = psutil.Process(deck.spawn("a", "exec sleep 600"))
    wait_until(lambda: agent.name() == "sleep" and agent.num_fds() == 3)
    assert "LOOPDECK_KEEPER" not in agent.environ()


def test_the_log_is_bounded(deck):
    deck.call("flood", megabytes=5, fd=2)
    stop_deck(deck.paths)
    sizes = [path.stat().st_size for path in deck.paths.state.glob("deck.log*")]
    assert log.MAX_BYTES <= sum(sizes) < 2.2 * log.MAX_BYTES


def test_restarts_slow_down_and_a_long_run_forgives_them():
    crashes, delays = CrashCount(), []
    while not crashes.is_loop:
        crashes = crashes.after(ran_s=1, was_ready=True)
        delays.append(crashes.delay_s)
    assert len(delays) == MAX_CRASHES
    assert delays == sorted(delays)
    assert delays[0] < delays[-1] == MAX_DELAY_S
    assert crashes.after(ran_s=STABLE_S, was_ready=True) == CrashCount(1)
