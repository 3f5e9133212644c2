"""Discarding work and bringing it back, and clearing what is left on disk. No work is lost by either."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from tests.harness import deck_at, running_deck
from tests.runner.loops import Watched, add_task, configure, write_charter
from tests.support import commit, eventually, git, loopdeck, make_repo, wait_until
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".git")
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_no_work_is_lost_by_a_discard_by_command(repo):
    commit(repo, {".gitignore": ".env\nnode_modules/\nnotes/\n", "old": "1"})
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--prompt", "[[say Remember me]]")
        cli("wait", "a", "--until", "idle", "--timeout", "60")
        cli("shell", "side", "--in", "a")
        [agent, _] = cli.status()["agents"]
        path = Path(agent["worktree"])
        head = commit(path, {"own": "1"})
        write(path, {"own": "2", "new file": "3", ".env": "KEY=4", "notes/plan.md": "5"})
        (path / "old").unlink()
        before = contents(path), git(path, "status", "--porcelain")
        write(path, {"node_modules/x/index.js": "6"})
        assert "has no worktree of its own" in cli("discard", "side", check=False).stderr
        assert "`loopdeck restore a` brings it back" in cli("discard", "a").stdout
        assert not path.exists() and not cli.status()["agents"] and not git(repo, "branch", "--list", agent["branch"])
        git(repo, "gc", "--quiet", "--prune=now")
        commit(repo, {"later": "1"})
        cli("restart")
        assert "Nothing is spare" in cli("worktrees", "--clear").stdout
        assert "There are: a." in cli("restore", "b", check=False).stderr
        cli("restore", "a")
        assert (contents(path), git(path, "status", "--porcelain")) == before
        assert git(repo, "rev-parse", agent["branch"]) == head and not git(repo, "for-each-ref", "refs/loopdeck")
        # The stand-in's conversation ends with its pane, as a real CLI's does after some weeks.
        [card] = wait_until(lambda: cli.status()["inbox"])
        assert card["title"] == "Its conversation could not be resumed"
        cli("wait", "a", "--until", "idle", "--timeout", "60")
        assert cli.status()["agents"][0]["port"] == agent["port"]
        cli("discard", "a")
        assert cli("worktrees", "--forget", "a").stdout == "Nothing is left on disk.\n"
        assert not git(repo, "for-each-ref", "refs/loopdeck")


def test_no_work_is_lost_by_clearing_by_command(repo, tmp_path):
    commit(repo, {".gitignore": "*.db\nnode_modules/\ndist/\n"})
    git(repo, "worktree", "add", "--quiet", str(tmp_path / "mine"))
    with running_deck(repo) as cli:
        for name in ("merged", "edited", "committed", "ignored", "busy"):
            cli("shell", name, "--worktree")
        paths = {agent["name"]: Path(agent["worktree"]) for agent in cli.status()["agents"]}
        write(paths["merged"], {"f": "1", "node_modules/big": "x" * 2_000_000, "dist/app.js": "2"})
        cli("merge", "merged", "--gate", "true")
        write(paths["edited"], {"g": "1"})
        commit(paths["committed"], {"h": "1"})
        write(paths["ignored"], {"data.db": "1"})
        for name in ("merged", "edited", "committed", "ignored"):
            cli("close", name)
        listed = {each["name"]: each for each in json.loads(cli("worktrees", "--json").stdout)["worktrees"]}
        assert {name: each["state"] for name, each in listed.items()} == {
            **dict.fromkeys(("merged", "gate-checkouts"), "spare"),
            **dict.fromkeys(("edited", "committed", "ignored"), "unmerged"),
            "busy": "in use",
        }
        assert listed["merged"]["bytes"] > 2_000_000 > listed["edited"]["bytes"]
        assert "data.db" in listed["ignored"]["note"]
        assert "Removed merged, gate-checkouts: 2." in cli("worktrees", "--clear").stdout
        assert [name for name, path in paths.items() if not path.exists()] == ["merged"]
    assert "Removed busy:" in loopdeck(repo, "worktrees", "--clear").stdout
    assert (tmp_path / "mine").exists() and loopdeck(repo, "status", check=False).returncode == 1


async def test_by_keys_work_is_discarded_brought_back_and_spare_worktrees_are_cleared(repo):
    async with at_the_deck(repo, (80, 24)) as owner:
        agents = owner.deck.agents
        path = Path((await agents.new("a", provider="standin")).worktree)
        spare = Path((await agents.shell("b", worktree=True)).worktree)
        await agents.close("b")
        write(path, {"f": "1"})
        await owner.until(lambda: owner.app.main.agent_name == "a")
        await owner.press("X")
        await owner.see("Discard the work of a?")
        await owner.press("y")
        await owner.see("w can bring it back")
        assert not path.exists()
        await owner.press("w")
        await owner.see("discarded")
        await owner.press("c")
        await owner.see("Remove 1 spare folder?")
        await owner.press("y")
        await owner.see(" freed.")
        await owner.until(lambda: not spare.exists() and "enter bring back" in owner.text())
        await owner.press("enter")
        await owner.until(lambda: owner.app.main.is_active and owner.app.main.agent_name == "a")
        assert (path / "f").read_text() == "1"


async def test_what_cannot_be_saved_is_not_discarded_and_its_agent_runs_on(repo):
    async with deck_at(repo) as deck:
        path = Path((await deck.agents.new("a", provider="standin")).worktree)
        make_repo(path / "inner")
        with pytest.raises(Refusal, match="the repository at inner inside it holds work"):
            await deck.worktrees.discard("a")
        assert deck.agents.view("a").state is not State.EXITED
        shutil.rmtree(path / "inner")
        await deck.agents.new("here", provider="standin", worktree=False)
        with pytest.raises(Refusal, match="no worktree of its own"):
            await deck.worktrees.discard("here")


async def test_work_of_one_name_is_kept_twice_and_comes_back_beside_a_newer_agent(repo):
    async with deck_at(repo) as deck:
        for text in ("first", "second"):
            write(Path((await deck.agents.new("a", provider="standin")).worktree), {"f": text})
            kept = await deck.worktrees.discard("a")
        restored = [await deck.worktrees.restore(name) for name in (kept, "a")]
        assert {each.name: Path(each.worktree, "f").read_text() for each in restored} == {"a": "second", "a-2": "first"}


async def test_a_worktree_in_setup_is_not_cleared(repo, home, tmp_path):
    configure(home, f"setup = 'touch {tmp_path}/began; until test -e {tmp_path}/go; do sleep 0.05; done'")
    async with deck_at(repo) as deck:
        starting = asyncio.create_task(deck.agents.new("a", provider="standin"))
        await eventually((tmp_path / "began").exists)
        cleared = await deck.worktrees.clear()
        (tmp_path / "go").touch()
        assert not cleared.removed and Path((await starting).worktree).exists()


async def test_a_lanes_worktree_is_left_alone_until_its_loop_has_closed(repo):
    add_task(repo, 1, "[[write f1 half]] [[until never]]")
    write_charter(repo)
    async with deck_at(repo) as deck:
        watched = Watched(deck)
        await deck.loop.run()
        await watched.until(lambda: (lane := deck.agents.find("w1")) and Path(lane.spec.cwd, "f1").exists())
        [entry] = [each for each in await deck.worktrees.entries() if each.kind == "loop"]
        assert entry.state == "in use" and not (await deck.worktrees.clear()).removed
        for name in ("w1", entry.name):
            with pytest.raises(Refusal, match="Park its task"):
                await deck.worktrees.discard(name)
        await deck.loop.park("T-1")
        await watched.closed()
        assert entry.name in [each.name for each in (await deck.worktrees.clear()).kept]
        restored = await deck.worktrees.restore(await deck.worktrees.discard(entry.name))
        assert Path(restored.worktree, "f1").read_text().strip() == "half"
