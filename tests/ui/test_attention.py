import os
import shlex
import sys

import pytest
from ptyprocess import PtyProcess

from loopdeck.deck import alerts
from loopdeck.model.inbox import Card
from loopdeck.model.loop import LoopView
from tests.harness import deck_at, running_deck
from tests.runner.loops import configure
from tests.support import eventually, wait_until
from tests.tmux import Tmux, needs_tmux


@pytest.fixture
async def deck(repo, home, monkeypatch):
    monkeypatch.setattr(alerts, "GATHER_S", 0.01)
    monkeypatch.setattr(alerts, "APART_S", 0.01)
    configure(home, '[notify]\ncommand = \'printf "%s\\n" "$LOOPDECK_MESSAGE" >> ../calls\'')
    (repo.parent / "calls").touch()
    async with deck_at(repo) as deck:
        deck.calls = lambda: (repo.parent / "calls").read_text().splitlines()
        deck.post = lambda name, text: deck._services.inbox.post(f"test:{name}", Card("permission", name, "Run", text))
        yield deck


async def test_a_burst_is_one_call_and_its_text_stays_text(deck, repo):
    deck.post("w1", "$(touch ran)")
    deck.post("w2", "make")
    await eventually(deck.calls)
    deck.post("w3", "make\nlint")
    await eventually(lambda: deck.calls()[1:])
    assert deck.calls() == ["shop: w1 · Run · $(touch ran) (and 1 more)", "shop: w3 · Run · make lint"]
    assert not (repo / "ran").exists()


async def test_overnight_is_quiet_unless_the_loop_stalls_or_closes(deck):
    deck.loop.view = lambda: LoopView("loop1", "running", 1, 1, overnight=True)
    deck.post("w1", "make")
    assert deck.alerts._reasons() == {}
    deck.loop.view = lambda: LoopView("loop1", "running", 1, 0, overnight=True, waiting_for="a provider")
    await eventually(deck.calls)
    deck.loop.view = lambda: LoopView("loop1", "closed", 1, 0)
    deck._services.inbox.withdraw("test:w1")
    await eventually(lambda: deck.calls()[1:])
    assert deck.calls() == ["shop: loop1 waits for a provider", "shop: loop1 has ended: 0 landed, 0 stopped"]


@needs_tmux
def test_the_bell_the_title_and_the_notification_cross_a_default_tmux(repo):
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--no-worktree")
        with Tmux([sys.executable, "-m", "loopdeck"], repo, cli.env) as tmux:
            attach = shlex.join(["tmux", "-u", "-S", str(tmux.folder / "socket"), "attach"])
            terminal = PtyProcess.spawn(["sh", "-c", f"exec {attach}"], env=cli.env | {"TERM": "xterm-256color"})
            os.set_blocking(terminal.fd, False)
            seen = bytearray()

            def shows(data):
                seen.extend(terminal.fileobj.read1(65536) or b"")
                return data in seen

            try:
                wait_until(lambda: shows(b"stand-in"))
                cli("send", "a", "[[permit make]]")
                notification = "\x1b]9;loopdeck: shop: a · Run a command · make\x07".encode()
                wait_until(lambda: shows(notification) and seen.count(b"\x07") > seen.count(b"\x1b]9;"))
                wait_until(lambda: tmux.run("display", "-p", "#{pane_title}") == "(1) shop · loopdeck\n")
            finally:
                terminal.close(force=True)
