"""Comments collect for an agent, outlast the screen and a restart, and go as one message."""

from pathlib import Path

import pytest

from loopdeck.model.states import State
from tests.harness import running_deck
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow

MESSAGE = "2 comments on your changes:\n\n1. On a.py:1: One\n> x = 1\n\n2. On a.py:2: Two\n> y = 2\n\nThanks"


async def test_by_keys(repo, monkeypatch):
    monkeypatch.setenv("VISUAL", "sed -i.old s/z/edited/")
    async with at_the_deck(repo, (80, 24)) as owner:
        file = Path((await owner.deck.agents.new("fix", provider="standin")).worktree, "a.py")
        file.write_text("x = 1\ny = 2\nz = 3\n")
        await owner.until(lambda: owner.app.main.agent_name == "fix")
        await owner.press("d")
        await owner.see("2 + y = 2")
        await owner.press("G", "c", *"No", "enter")
        await owner.see("┃ No")
        await owner.press("k", "c", *"Tw", "enter")
        await owner.see("┃ Tw")
        await owner.press("c", "o", "enter")
        await owner.see("┃ Two")
        await owner.press("k", "c", *"One", "enter")
        await owner.see("s send 3")
        await owner.press("G", "x")
        await owner.see("s send 2")
        await owner.press("escape")
        await owner.see("2 comments kept for fix")
        assert await owner.deck.agents.chat("fix") == []
    file.write_text("import os\n" + file.read_text())
    async with at_the_deck(repo, (80, 24)) as owner:
        await owner.press("d")
        await owner.see("┃ Two")
        rows = [row.strip("│ ❯") for row in owner.text().split("\n")]
        assert rows[rows.index("3 + y = 2") + 1] == "┃ Two"
        await owner.press("s", *"Thanks", "enter")
        await owner.see("Not sent. fix has exited")
        await owner.deck.agents.resume("fix")
        await owner.press("enter")
        await owner.until(lambda: "c comment" in owner.text() and "┃ Two" not in owner.text())
        await owner.deck.agents.wait("fix", (State.IDLE,), 60)
        assert [each.text for each in await owner.deck.agents.chat("fix") if each.kind == "user"] == [MESSAGE]
        await owner.press("V")
        await owner.see("edited = 3")


def test_by_command(repo):
    with running_deck(repo) as cli:
        cli("new", "fix", "--provider", "standin", "--prompt", r"[[write a.py x = 1\ny = 2]]")
        cli("wait", "fix", "--until", "idle", "--timeout", "60")
        assert "No comments wait" in cli("comments", "fix", "--send", check=False).stderr
        assert "needs words" in cli("comment", "fix", "a.py", " ", "--hold", check=False).stderr
        cli("comment", "fix", "a.py", "Never mind", "--hold")
        assert cli("comments", "fix", "--drop").stdout == "a.py  Never mind\n"
        cli("comment", "fix", "a.py:2", "Two", "--hold")
        assert "2 comments held" in cli("comment", "fix", "a.py:1", "One", "--hold").stdout
        cli("restart")
        assert cli("comments", "fix").stdout == "a.py:1  One\na.py:2  Two\n"
        cli("comments", "fix", "--send", "-m", "Thanks")
        cli("wait", "fix", "--until", "idle", "--timeout", "60")
        assert repr(MESSAGE)[1:-1] in cli("chat", "fix", "--json").stdout and not cli("comments", "fix").stdout
