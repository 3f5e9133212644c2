"""One prompt for several agents: their work and its tests side by side, and keeping one."""

import json
import time
from dataclasses import replace
from pathlib import Path

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.providers import registry
from loopdeck.ui.widgets.card import GUARD_S
from tests.harness import deck_at, running_deck
from tests.runner.loops import configure
from tests.support import eventually, git
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow

TWO = ("standin", "standin")


def test_by_command(repo):
    with running_deck(repo) as cli:
        refused = cli("new", "x", "--provider", "standin,claud", check=False)
        assert "claud" in refused.stderr and not cli.status()["agents"]
        assert cli("new", "x", "--provider", "standin,standin", "--model", "m", check=False).returncode == 2
        cli("new", "x", "--provider", "Standin, standin,", "--prompt", "[[write f wrong]]")
        for name in ("x-standin", "x-standin-2"):
            cli("wait", name, "--until", "idle", "--timeout", "60")
        first, second = (Path(agent["worktree"]) for agent in cli.status()["agents"])
        (second / "f").write_text("right\n")
        assert "No test command was found" in cli("compare", "x", "--test", check=False).stderr
        shown = cli("compare", "x", "--gate", "cat f; grep -q right f").stdout
        assert "tests failed  1 file  +1 -0" in shown and "tests passed" in shown and "\n  wrong" in shown
        assert "add --yes" in cli("compare", "x", "--test", check=False).stderr
        cli("restart")
        cli("rename", "x-standin-2", "best")
        (first / "g").write_text("more\n")
        agents = json.loads(cli("compare", "best", "--json").stdout)["agents"]
        assert [(each["name"], each["files"], each["gate"]["state"]) for each in agents] == [
            ("x-standin", ["f", "g"], "out of date"),
            ("best", ["f"], "passed"),
        ]
        assert "It has: x-standin, best." in cli("compare", "x", "--keep", "pi", check=False).stderr
        assert "`loopdeck restore x-standin`" in cli("compare", "x", "--keep", "best").stdout
        assert [agent["name"] for agent in cli.status()["agents"]] == ["best"] and not first.exists()
        assert git(repo, "ls-files") == "README.md"
        assert "is in no comparison" in cli("compare", "x", check=False).stderr
        cli("restore", "x-standin")
        assert (first / "g").read_text() == "more\n"


@pytest.mark.parametrize("size", [(120, 40), (45, 30)])
async def test_by_keys(repo, home, monkeypatch, size):
    monkeypatch.setattr(registry, "labels", lambda: {"standin": "Scripted stand-in"})
    configure(home, "gate = 'cat f; grep -q right f'")
    async with at_the_deck(repo, size) as owner:
        agents = owner.deck.agents
        await owner.press("plus")
        await owner.see("Compare to")
        await owner.press(*"sum", "tab", "tab", "tab", "enter", "down", "enter", "shift+tab", "shift+tab", "enter")
        await owner.until(lambda: owner.app.main.is_active and len(agents.views()) == 2)
        assert [view.spec.prompt for view in agents.views()] == ["sum", "sum"]
        for view, text in zip(agents.views(), ("wrong", "right"), strict=True):
            Path(view.spec.cwd, "f").write_text(f"{text}\n")
        await owner.see("Typing in sum-standin")
        await owner.press("ctrl+backslash")
        await owner.see("= compare" if size[0] == 120 else "enter type")
        await owner.press("equals_sign")
        await owner.until(lambda: "+ wrong" in owner.text() and ("+ right" in owner.text()) == (size[0] == 120))
        await owner.press("t")
        await owner.see("This will run (from the settings):")
        shown = time.monotonic()
        await owner.until(lambda: time.monotonic() > shown + GUARD_S)
        await owner.press("enter")
        await owner.until(lambda: "tests failed" in owner.text() and "passed" in owner.text())
        await owner.press("e")
        await owner.see("$ cat f; grep -q right f")
        await owner.press("escape", "tab")
        await owner.see("+ right")
        await owner.press("enter")
        await owner.see("Keep sum-standin-2?")
        await owner.press("y")
        await owner.see("Kept sum-standin-2")
        assert [view.spec.name for view in agents.views()] == [owner.app.main.agent_name] == ["sum-standin-2"]


async def test_its_gates_share_the_decks_slots_with_a_merge_and_can_be_stopped(repo, tmp_path):
    async with deck_at(repo) as deck:
        first, _ = await deck.comparisons.new("x", TWO)
        Path(first.worktree, "f").write_text("1")
        await deck.comparisons.test("x", f"touch {tmp_path}/began; sleep 600")
        await eventually((tmp_path / "began").exists)
        assert [each.gate.state for each in (await deck.comparisons.view("x")).agents] == ["running", "waiting"]
        await deck.merges.start(replace(await deck.merges.plan(first.name), gate="true"))
        await eventually(lambda: "the comparison x" in deck.merges.views()[0].said, deck.merges.views)
        await deck.comparisons.stop_tests("x")
        await eventually((repo / "f").exists)
        assert [each.gate.state for each in (await deck.comparisons.view("x")).agents] == ["not run", "not run"]


async def test_compared_agents_never_share_the_owners_checkout(repo, home, tmp_path):
    (tmp_path / "file").touch()
    configure(home, f"worktrees = '{tmp_path}/file/below'")
    async with deck_at(repo) as deck:
        with pytest.raises(Refusal, match="No worktree could be made for x-standin"):
            await deck.comparisons.new("x", TWO)
        assert not deck.agents.views()
