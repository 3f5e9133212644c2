import asyncio
import os
import re
import sys
import time

import pytest
from click.testing import CliRunner

from loopdeck.api.control import control_socket
from loopdeck.cli.main import loopdeck
from loopdeck.model.states import State
from loopdeck.ui import look
from loopdeck.ui.screens.diff import DiffScreen
from loopdeck.ui.widgets.card import GUARD_S
from tests.harness import deck_at
from tests.runner.loops import Watched, add_task, landed, write_charter
from tests.support import eventually, git, worktrees_of
from tests.tmux import Tmux, needs_tmux
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow


async def single(deck, prompt):
    started = await deck.agents.new("fix", provider="standin", prompt=prompt)
    await eventually(lambda: os.path.exists(f"{started.worktree}/a.py"))
    await deck.agents.wait("fix", (State.IDLE,), 60)


async def confirm(owner, *keys):
    await owner.see("Your tests run on the merge")
    shown = time.monotonic()
    await owner.press(*keys)
    await owner.until(lambda: time.monotonic() > shown + GUARD_S)
    await owner.press("enter")


async def test_an_agents_work_is_read_commented_on_sent_back_and_merged(repo):
    async with at_the_deck(repo, (80, 24)) as owner:
        await single(owner.deck, r"[[write a.py x = 1\ny = 2]] [[next]] [[say Noted]] [[next]] [[write b 1]]")
        await owner.press("d")
        await owner.see("2 + y = 2")
        await owner.press("j", "c", *"Why", "enter")
        await owner.see("s send 1")
        await owner.press("s", "enter")
        await owner.until(lambda: "Noted" in owner.deck.agents.capture("fix"))
        assert "On a.py:2: Why" in owner.deck.agents.capture("fix")
        await owner.press("M")
        await confirm(owner, *"ls b")
        await owner.see("Not merged. The test command fails")
        assert not (repo / "a.py").exists()
        await owner.press("s")
        await owner.until((worktrees_of(repo) / "loopdeck-fix/b").exists)
        await owner.deck.agents.wait("fix", (State.IDLE,), 60)
        await owner.reach(DiffScreen)
        await owner.press("escape", "M")
        await owner.see("This will run (from your last merge):")
        await confirm(owner)
        await owner.see("passed the tests")
        assert git(repo, "ls-files").split() == ["README.md", "a.py", "b"]
        await owner.press("escape")
        await owner.until(lambda: re.search(r"fix standin +\w+ merged", owner.text()))


async def test_a_task_is_watched_called_back_and_told_of_after_the_loop(repo, tmp_path):
    add_task(repo, 1, "[[write f1 one]] [[use 100 20 0.25]] [[say Wrote it]] [[next]] [[write f1 two]]")
    write_charter(repo, land="ask", gate=f"echo gate' 'speaks; until test -e {tmp_path}/go; do sleep 0.05; done")
    async with at_the_deck(repo, (160, 48)) as owner:
        deck, watched = owner.deck, Watched(owner.deck)
        await deck.loop.run()
        await owner.see("0/1 ▒")
        await owner.see("e gate")
        await owner.press("e")
        await owner.see("gate speaks")
        (tmp_path / "go").touch()
        await owner.press("escape")
        await owner.answer("Merge T-1", "D")
        await owner.see("1 + one")
        assert [file.path for file in (await deck.review.diff("batch")).files] == ["f1"]
        await owner.press("c", *"Two", "enter")
        await watched.until(lambda: "On f1:1: Two" in watched.story())
        await owner.press("escape")
        deck.news.attach_changed(False)
        item = await watched.until(lambda: next((i for i in deck.inbox() if "+two" in i.card.diff), None))
        await deck.answer(item.id, "yes")
        await watched.closed()
        assert landed(repo) == ["T-1"] and (repo / "f1").read_text().strip() == "two"

        deck.news.attach_changed(True)
        await owner.see("✓ 1 landed · ? 1 waiting for you")
        await owner.answer("Commit the board", "n")
        await owner.until(lambda: not deck.inbox())
        await owner.until(lambda: "waiting for you" not in owner.text())
        await owner.press("W")
        await owner.see("T-1 Task 1, as")
        await owner.press("escape", "L")
        await owner.see("w1 T-1 Task 1")
        await owner.press("enter")
        await owner.see(f"Commit   {git(repo, 'rev-parse', 'main')}")
        await owner.press("d")
        await owner.see("1 + two")

    async with deck_at(repo) as deck:
        story = await deck.review.story("t-1")
    told = {beat.heading: beat.body for beat in story.beats}
    assert "test -f f1" in told["Brief"] and told["The gate passes"].endswith("\ngate speaks")
    assert "On f1:1: Two" in told["Round 2: w1 is told"]
    assert "$0.25" in dict(story.facts)["Cost"]


async def test_the_commands_read_comment_and_merge(repo, monkeypatch):
    monkeypatch.chdir(repo)

    async def run(*words):
        return await asyncio.to_thread(CliRunner().invoke, loopdeck, words)

    async with deck_at(repo) as deck, control_socket(deck):
        await single(deck, "[[write a.py x = 1]]")
        assert "+++ b/a.py\n@@ -0,0 +1 @@\n+x = 1" in (await run("diff", "fix")).output
        assert "is no agent, and no task" in (await run("diff", "nobody")).output
        assert "not in the diff" in (await run("comment", "fix", "b.py:1", "Hm")).output
        assert (await run("comment", "fix", "a.py:1", "Hm")).exit_code == 0
        await eventually(lambda: "On a.py:1: Hm" in deck.agents.capture("fix"))
        red = await run("merge", "fix", "--gate", "echo sore' 'spot; false")
        assert red.exit_code == 1 and "sore spot" in red.output
        assert [item.card.title for item in deck.inbox()] == ["Its work is not merged"]
        assert (await run("merge", "fix", "--gate", "test -f a.py", "-m", "Add x")).exit_code == 0
        assert git(repo, "log", "-1", "--format=%s") == "Add x"
        assert "1 landed\n  fix" in (await run("news")).output


async def test_a_comment_in_a_batch_goes_to_the_task_that_changed_the_file(repo):
    add_task(repo, 1)
    add_task(repo, 2, "[[write f2 two]] [[next]] [[until never]]")
    write_charter(repo, land="ask")
    async with at_the_deck(repo) as owner:
        deck, watched = owner.deck, Watched(owner.deck)
        await deck.loop.run()
        await watched.until(lambda: any(item.card.title.count("T-") == 2 for item in deck.inbox()))
        await owner.press("tab", "d")
        await owner.see("b batch")
        await owner.press("b")
        await owner.see("Files 1/2")
        await owner.press("J")
        await owner.see("1 + two")
        await owner.press("c", *"No", "enter")
        await owner.see("T-2 goes back to its lane")
        await watched.until(lambda: [item.card.title for item in deck.inbox()] == ["Merge T-1"])
        await watched.until(lambda: "On f2:1: No" in deck.agents.capture("w2"))
        await owner.press("q", "q", "L")
        await owner.see("Timeline of")
        await owner.see("w1 T-1 Task 1")
        await owner.press("enter")
        await owner.see("without the work, fails, as it should")
        assert owner.style_of("standin").color.triplet.hex == look.OTHER_PROVIDER


@needs_tmux
async def test_at_a_terminal_the_diff_goes_through_the_pager(repo):
    async with deck_at(repo) as deck, control_socket(deck):
        await single(deck, "[[write a.py x = 1]]")
        env = os.environ | {"PAGER": "sh -c 'echo paged; cat; read key </dev/tty'"}
        with Tmux([sys.executable, "-m", "loopdeck", "diff", "fix"], repo, env) as tmux:
            await asyncio.to_thread(tmux.see, "+x = 1")
            assert tmux.screen().startswith("paged\n")
