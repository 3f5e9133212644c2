import os
import signal

import psutil
import pytest

from loopdeck.cli import lifecycle
from loopdeck.model.errors import Refusal
from loopdeck.terminal.spawn import set_size
from tests.support import loopdeck, wait_until
from tests.terminal.keeper.support import LOOPDECK, TINY_APP, TINY_LOOPDECK, alive


def test_attaching_repaints_at_any_size_relays_keys_and_detaches(deck, window):
    agent = deck.spawn("a", "sleep 600")
    first = window(deck.root, size=(133, 47))
    first.see("at 133x47")
    keys = "\x03\x1c\x1a\r\x1b[13;2u日本語" + "p" * 200_000 + "."
    first.type(keys)
    wait_until(lambda: deck.state()["keys"] == keys)
    set_size(first.master, 61, 19)
    first.see("at 61x19")
    first.type("q")
    assert first.exit_status() == 0
    first.assert_sane()
    assert b"Detached" in first.output
    assert not deck.state()["attached"]
    assert alive(agent)

    again = window(deck.root, size=(61, 19))
    again.see("\x1b[?1003h\x1b[?2004h\x1b[?25l\x1b[H\x1b[2Japp")


def test_a_deck_that_is_loading_says_so_and_saves_no_key_for_later(idle_deck, window):
    (idle_deck.root / "loading").touch()
    first = window(idle_deck.root, command=TINY_LOOPDECK)
    first.see(f"Opening the deck of {idle_deck.root.name}.")
    first.type("q")
    assert first.exit_status() == 0
    first.assert_sane()
    (idle_deck.root / "loading").unlink()
    assert not idle_deck.start()
    assert (idle_deck.state()["keys"], idle_deck.state()["attached"]) == ("", False)


@pytest.mark.parametrize("refusal", ["", "The store is from a newer version."])
def test_the_terminal_that_waits_for_a_deck_gets_it_or_the_reason(idle_deck, window, refusal):
    (idle_deck.root / "loading").touch()
    waiting = window(idle_deck.root, command=TINY_LOOPDECK)
    waiting.see("Opening the deck")
    if refusal:
        (idle_deck.root / "refuse").write_text(refusal)
    (idle_deck.root / "loading").unlink()
    waiting.see(refusal or "at 100x30 paint 2")
    if refusal:
        assert waiting.exit_status() == 1
        waiting.assert_sane()


def test_a_refusal_that_beats_the_attach_is_still_told(idle_deck):
    (idle_deck.root / "refuse").write_text("Not now.")
    idle_deck.paths.create()
    starting = lifecycle._launch(idle_deck.paths, TINY_APP)
    wait_until(lambda: idle_deck.paths.log.exists() and "keeper: stopped" in idle_deck.log())
    with pytest.raises(Refusal, match=r"^Not now\.$"):
        lifecycle._attach_while_starting(idle_deck.paths, starting)


def test_a_second_attach_takes_over_tells_the_first_and_refreshes_the_environment(deck, window):
    first = window(deck.root, env={"SSH_AUTH_SOCK": "/old", "DISPLAY": ":7"})
    first.see("paint")
    assert deck.state()["env"]["DISPLAY"] == ":7"
    second = window(deck.root, size=(80, 24), env={"SSH_AUTH_SOCK": "/new", "TERM": "vt220", "EDITOR": "other"})
    second.see("at 80x24")
    assert first.exit_status() == 0
    first.assert_sane()
    assert b"taken over" in first.output

    def check(state):
        assert state["attached"]
        assert (state["env"]["SSH_AUTH_SOCK"], state["env"]["TERM"]) == ("/new", "vt220")
        assert state["env"].get("DISPLAY") == os.environ.get("DISPLAY")
        assert state["env"].get("EDITOR") != "other"

    check(deck.state())
    deck.kill_app()
    deck.start()
    check(deck.state())
    second.see("signal 9")
    second.see(f"app {deck.state()['app']} at 80x24")


def test_a_stalled_terminal_holds_nobody_up_and_is_repainted_when_it_wakes(deck, window):
    stalled = window(deck.root)
    stalled.see("paint")
    watched = psutil.Process(deck.state()["keeper"]), psutil.Process(stalled.process.pid)
    before = sum(process.memory_info().rss for process in watched)
    deck.call("flood", megabytes=24)
    assert sum(process.memory_info().rss for process in watched) - before < 8 << 20
    stalled.type("k")
    wait_until(lambda: deck.state()["keys"] == "k")
    stalled.output = b""
    stalled.see("paint")
    assert len(stalled.output) < 2 << 20


@pytest.mark.parametrize("stalled", [False, True])
def test_a_signal_leaves_the_terminal_sane_and_the_deck_running(deck, window, stalled):
    attached = window(deck.root)
    attached.see("paint")
    if stalled:
        deck.call("flood", megabytes=2)
    attached.process.send_signal(signal.SIGTERM if stalled else signal.SIGHUP)
    attached.process.wait(60)
    attached.read()
    attached.assert_sane()
    wait_until(lambda: not deck.state()["attached"])


def test_no_work_is_lost_when_the_window_closes(deck, window):
    agent, app = deck.spawn("a", "sleep 600"), deck.state()["app"]
    attached = window(deck.root)
    attached.see("paint")
    attached.hang_up()
    assert attached.process.wait(60) == 0
    wait_until(lambda: not deck.state()["attached"])
    assert (deck.state()["app"], alive(agent)) == (app, True)


def test_the_keepers_death_leaves_the_terminal_sane(deck, window):
    attached = window(deck.root)
    attached.see("paint")
    os.kill(deck.state()["keeper"], signal.SIGKILL)
    assert attached.exit_status() == 1
    attached.assert_sane()
    assert b"The keeper has gone" in attached.output


def test_a_crash_loop_gives_the_terminal_back_with_the_reason(deck, window):
    deck.spawn("w1", "sleep 600")
    attached = window(deck.root)
    attached.see("paint")
    (deck.root / "crash").write_text("a bug")
    deck.kill_app()
    assert attached.exit_status() == 1
    attached.assert_sane()
    assert b"alive and waiting: w1" in attached.output.rpartition(b"\x1b[?1049l")[2]


def test_no_wrong_key_reaches_an_app_that_was_not_there_to_be_seen(deck, window):
    attached = window(deck.root)
    attached.see("paint")
    (deck.root / "busy").touch()
    restarting = window(deck.root, "restart")
    wait_until(lambda: "quitting: restart" in deck.log())

    def leaves():
        attached.type("q")
        return b"Detached" in attached.read()

    attached.type("y")
    wait_until(leaves)
    assert deck.state()["keys"] == ""
    (deck.root / "busy").unlink()
    assert restarting.exit_status() == 0
    assert deck.state()["keys"] == ""


def test_stopping_from_the_app_dismisses_the_terminal(deck, window):
    agent = deck.spawn("a", "sleep 600")
    attached = window(deck.root)
    attached.see("paint")
    deck.call("stop")
    assert attached.exit_status() == 0
    attached.assert_sane()
    assert b"The deck has stopped" in attached.output
    assert not alive(agent)


def test_a_deck_is_not_shown_inside_itself_or_without_a_terminal(deck):
    deck.call("spawn", key="shell", argv=LOOPDECK)
    output = []
    wait_until(lambda: output.append(deck.call("read", key="shell")) or "inside itself" in "".join(output))
    done = loopdeck(deck.root, check=False)
    assert (done.returncode, "needs a terminal" in done.stderr) == (1, True)
