"""Loops whose CLI asks something before its first turn."""

import pytest

from tests.harness import deck_at, running_deck
from tests.runner.loops import (
    Watched,
    add_task,
    closeout,
    landed,
    running,
    script_standins,
    statuses,
    write_charter,
)
from tests.support import git, wait_until, worktrees_of

pytestmark = pytest.mark.slow


def ask_at_every_launch(repo, monkeypatch):
    script_standins(repo, monkeypatch, {"(start)": "May I read this folder?|Yes|No"})
    add_task(repo, 1)
    add_task(repo, 2)
    write_charter(repo)


async def test_one_yes_releases_every_lane_also_after_a_reboot(repo, monkeypatch):
    ask_at_every_launch(repo, monkeypatch)
    async with running(repo, overnight=True) as watched:
        await watched.item("May I read")
    async with deck_at(repo) as deck:
        watched, posted = Watched(deck), set()
        deck.subscribe(lambda: posted.update(item.card.agent for item in deck.inbox() if item.card.kind == "trust"))
        item = await watched.until(lambda: next((each for each in deck.inbox() if each.card.agent == "t2"), None))
        assert (item.card.kind, item.card.text) == ("trust", "<worktree>\nMay I read this folder?")
        await deck.answer(item.id, "yes")
        await watched.closed()
    assert sorted(landed(repo)) == ["T-1", "T-2"] and posted <= {"t1", "t2"}
    assert "loop1-" not in git(repo, "worktree", "list")


def test_the_card_outlives_the_app(repo, monkeypatch):
    ask_at_every_launch(repo, monkeypatch)
    with running_deck(repo) as cli:
        cli("run", "--overnight")
        cli.item("trust")
        cli("restart")
        wait_until(lambda: [agent["state"] for agent in cli.status()["agents"]] == ["trust"], cli.status)
        cli("answer", cli.item("trust")["id"], "yes")
        wait_until(lambda: len(landed(repo)) == 2, cli.status)


async def test_after_a_no_the_tasks_are_to_do_and_the_closeout_leads_with_why(repo, monkeypatch):
    ask_at_every_launch(repo, monkeypatch)
    async with running(repo, overnight=True) as watched:
        await watched.deck.answer((await watched.item("May I read")).id, "no")
        assert not (await watched.closed()).parked
    assert statuses(repo) == {"T-1": "To Do", "T-2": "To Do"}
    assert 'standin was left out: you said no to "Before we start"' in closeout(repo).partition("## Landed")[0]


def test_overnight_a_goal_waits_at_its_agents_own_card(repo, monkeypatch):
    script_standins(repo, monkeypatch, {"(start)": "May I read this folder?|Yes|No", "Tidy": "[[write tidy x]]"})
    with running_deck(repo) as cli:
        cli("goal", "Tidy up", "--check", "test -f tidy", "--provider", "standin", "--yes")
        cli("overnight")
        cli("answer", cli.item("trust")["id"], "yes")
        wait_until(lambda: list(worktrees_of(repo).rglob("tidy")), cli.status)


async def test_an_answer_in_the_pane_is_never_guessed_so_the_first_lane_asks_once_more(repo, monkeypatch):
    ask_at_every_launch(repo, monkeypatch)
    async with running(repo, overnight=True) as watched:
        await watched.item("May I read")
        watched.deck.agents.terminal("t1").type(b"1")
        item = await watched.until(lambda: next((i for i in watched.deck.inbox() if i.card.agent != "t1"), None))
        assert item.card.kind == "trust" and item.card.agent.startswith("w")
        await watched.deck.answer(item.id, "yes")
        await watched.closed()
    assert sorted(landed(repo)) == ["T-1", "T-2"]
