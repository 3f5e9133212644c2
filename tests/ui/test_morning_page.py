"""The morning after a real loop, by keys and by command."""

import json
import re

import pytest

from loopdeck.board.backlog import read_board
from loopdeck.formats.charter import read_charter
from loopdeck.formats.layout import newest_charter
from loopdeck.sandbox.proxy import note
from loopdeck.ui.screens.morning import MorningPage
from loopdeck.ui.screens.undo import UndoPopup
from tests.harness import deck_at, running_deck
from tests.runner.loops import add_remote, add_task, configure, landed, run_through, statuses, write_charter
from tests.support import commit, git
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow

REFUSE = "#!/bin/sh\necho 'main is frozen' >&2\nexit 1\n"


@pytest.fixture
async def frozen(repo, home):
    """After a night in which T-1 landed, T-2 was refused a command, and the remote took no push. Gives its hook."""
    configure(home, 'provider = "standin"\n[sandbox]\noff = true\n')
    hook = add_remote(repo) / "hooks/pre-receive"
    hook.write_text(REFUSE)
    hook.chmod(0o755)
    add_task(repo, 1)
    add_task(repo, 2, "[[permit touch f2]]")
    write_charter(repo, land="push")
    await run_through(repo, overnight=True)
    return hook


async def test_the_page_comes_first_and_each_key_settles_its_row(repo, frozen):
    async with at_the_deck(repo) as owner:
        await owner.reach(MorningPage)
        for words in (
            "1 did not happen · 1 of 2 landed",
            "✗ Not pushed: remote: main is frozen",
            "its check failed before, passes now",
        ):
            await owner.see(words)
        await owner.settled()
        await owner.press("enter")
        await owner.see("refused again")
        frozen.unlink()
        commit(repo, {"mine": "1"}, "The owner's own")
        await owner.settled()
        await owner.press("enter")
        await owner.see("loopdeck did not make or test them")
        assert landed(frozen.parents[1]) == []
        await owner.settled()
        await owner.press("y")
        await owner.see("✓ pushed")
        assert git(frozen.parents[1], "rev-parse", "main") == git(repo, "rev-parse", "main")
        assert not any("Not pushed" in item.card.title for item in owner.deck.inbox())

        await owner.settled()
        await owner.press("down", "y")
        await owner.see("every agent may")
        await owner.settled()
        await owner.press("y")
        await owner.see("To do again: T-2")
        owner.app.screen.draw("again")
        await owner.settled()
        await owner.press("enter")
        await owner.see("1 task will run")
        await owner.see("May run: touch f2")
        await owner.press("ctrl+s")
        await owner.see("Run this loop now?")
        await owner.settled()
        await owner.press("y")
        await owner.until(lambda: landed(frozen.parents[1]) == ["T-1", "T-2"])


async def test_no_wrong_key_words_that_are_typed_at_the_page_settle_nothing(repo, frozen):
    frozen.unlink()
    async with at_the_deck(repo) as owner:
        page, needs = await owner.reach(MorningPage), (await owner.deck.morning.page()).needs
        push, stopped = (f"need {need.id}" for need in needs[:2])
        for row, words in ((push, "ls\r"), (stopped, "yarn"), (stopped, "run it\r"), ("landed T-1", "Use it\r")):
            page.draw(row)
            await owner.mistype(words)
        assert (await owner.deck.morning.page()).needs == needs
    assert landed(frozen.parents[1]) == []


async def test_the_page_is_offered_once(repo):
    add_task(repo, 1)
    write_charter(repo)
    await run_through(repo)
    async with at_the_deck(repo, (45, 30)) as owner:
        await owner.reach(MorningPage)
        await owner.see("1 of 1 landed · main passed its tests")
        await owner.see("Needs you")
        await owner.settled()
        await owner.press("y")
        await owner.until(lambda: "Needs you" not in owner.text())
        assert not git(repo, "status", "--porcelain", "backlog")
    async with deck_at(repo) as deck:
        assert not deck.morning.is_unseen
        commit(repo, {"broken": ""})
        assert (await deck.morning.page()).gate == ""


@pytest.mark.parametrize("away", [True, False])
async def test_a_loop_that_ends_opens_its_page_only_for_an_owner_who_is_away(repo, monkeypatch, away):
    monkeypatch.setattr("loopdeck.ui.dashboard.AWAY_S", 0 if away else 3600)
    add_task(repo, 1)
    write_charter(repo)
    async with at_the_deck(repo) as owner:
        await owner.deck.loop.run()
        if away:
            await owner.reach(MorningPage)
        await owner.see("1 of 1 landed" if away else "C report")
        assert owner.deck.morning.is_unseen != away


def test_the_same_is_settled_by_command(repo, frozen):
    with running_deck(repo) as cli:
        page = cli("report", "--page").stdout
        assert "report --push" in page and "report --retry T-2 '--allow=command touch f2'" in page
        assert "not for that" in cli("report", "--retry", "t-2", "--allow", "command rm", check=False).stderr
        assert "T-2 is To Do again" in cli("report", "--retry", "t-2", "--allow", "command touch f2").stdout
        assert "main is frozen" in cli("report", "--push", check=False).stderr
        frozen.unlink()
        assert "Pushed main to origin" in cli("report", "--push").stdout
        needs = json.loads(cli("report", "--page", "--json").stdout)["needs"]
        assert [need["outcome"] for need in needs[:2]] == ["pushed", "allowed, and to do again"]


async def test_a_host_that_the_sandbox_refused_is_offered_and_reaches_the_next_charter(repo, home, frozen, monkeypatch):
    log = repo.parent / "refused.jsonl"
    for kind, value, who in (("host", "pkg.test", "T-2"), ("host", "other.test", "T-1"), ("writable", "/", "T-2")):
        note(str(log), kind, value, who)
    async with deck_at(repo) as deck:
        with monkeypatch.context() as patched:
            patched.setattr("loopdeck.runner.record.Run.sandbox", type("Logged", (), {"log": str(log)}))
            page = await deck.morning.page()
            assert page.needs[1].grants == ("command touch f2", "host pkg.test")
            await deck.morning.retry(page.report, "T-2", ["host pkg.test"])
        form = await deck.prepare.open()
        assert "touch f2" not in form.filled({})["allow"]
        await deck.prepare.write({})
    assert [str(each) for each in read_charter(newest_charter(repo)).openings] == ["host pkg.test"]


async def test_a_task_is_undone_by_keys_and_the_next_loop_does_it_again(repo):
    add_task(repo, 1, criteria=["It exists"])
    write_charter(repo)
    await run_through(repo)
    async with at_the_deck(repo) as owner:
        await owner.reach(MorningPage)
        await owner.see("Landed")
        await owner.settled()
        await owner.press("down", "U")
        await owner.reach(UndoPopup)
        await owner.see("$ test ! -e broken")
        await owner.settled()
        await owner.press(*"Too slow", "enter")
        await owner.until(lambda: isinstance(owner.app.screen, MorningPage) and "0 of 1 landed" in owner.text())
        await owner.see("To do again: T-1")
        await owner.press("escape")
        await owner.see("has ended: 0 landed")
    task = read_board(repo).find("1")
    assert (task.status, task.criteria[0].checked, (repo / "f1").exists()) == ("To Do", False, False)
    assert "Too slow" in task.notes and "This reverts commit" in git(repo, "log", "-1")
    write_charter(repo, 2)
    await run_through(repo)
    assert (landed(repo), statuses(repo)) == (["T-1", "T-1"], {"T-1": "Done"})


async def test_what_lands_is_what_was_gated_also_by_undo(repo):
    add_task(repo, 1)
    add_task(repo, 2, "[[write f2 2]]", needs=[1])
    add_task(repo, 3)
    add_task(repo, 4)
    write_charter(repo, gate="test ! -e f2 || test -e f1")
    await run_through(repo)
    tip = commit(repo, {"f3": "changed since"})
    add_task(repo, 5)
    with running_deck(repo) as cli:

        def refused(*args):
            done = cli("undo", *args, check=False)
            assert done.returncode == 1 and git(repo, "rev-parse", "main") == tip
            return done.stdout + done.stderr

        said = refused("T-1", "--yes")
        assert "T-2 (Task 2) depends on it" in said and "Without T-1, the test command fails" in said
        assert "Later work has changed the same lines of f3" in refused("T-3", "--yes")
        assert "nothing to undo" in refused("T-5") and "add --yes" in refused("T-4")
        (repo / "f4").write_text("the owner's edit")
        assert "edits are in the way" in refused("T-4", "--yes")
        assert list(statuses(repo).values()) == ["Done"] * 4 + ["To Do"]
        assert "T-2 is undone" in cli("undo", "2", "--yes", "-m", "revert: two").stdout
        tip = git(repo, "rev-parse", "main")
        assert "off main already" in refused("T-2")
    assert git(repo, "log", "-1", "--format=%s") == "revert: two" and statuses(repo)["T-2"] == "To Do"


async def test_preparing_opens_on_the_tasks_and_a_tick_leaves_one_out(repo, home):
    configure(home, 'provider = "standin"\ngate = "true"\n[sandbox]\noff = true\n')
    add_task(repo, 1)
    add_task(repo, 2, needs=[1])
    add_task(repo, 11)
    async with at_the_deck(repo, (45, 30)) as owner:
        await owner.press("b")
        await owner.see("To do · 3")
        await owner.press("l")
        for words in ("3 tasks will run", "after T-1", "Test command", "Agents at once", "Finished work"):
            await owner.see(words)
        assert "Priorities" not in owner.text()
        await owner.press("space")
        await owner.see("1 task will run · 2 will not")
        assert re.findall(r"\] (T-\d+)", owner.text()) == ["T-1", "T-11", "T-2"]
        await owner.press("j", "space")
        await owner.see("No task will run")
        await owner.press("home", "space")
        await owner.see("2 tasks will run")
        await owner.press("ctrl+s")
        await owner.see("Run this loop now?")
    assert read_charter(newest_charter(repo)).exclude_ids == ("T-11",)
