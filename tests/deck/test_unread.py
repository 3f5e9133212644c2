"""What the deck knows of a single agent's day: unread turns, last words, its name, and what it has not merged."""

from pathlib import Path

import pytest

from loopdeck.agents.summary import activity, last_sentence
from loopdeck.deck import alerts
from loopdeck.model.agent import Changes
from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from tests.harness import deck_at, running_deck
from tests.support import commit, eventually, git, wait_until


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("I can round in two ways. Cents or whole euros?", "Cents or whole euros?"),
        ("Which one?\n\n1. Cents\n2. Euros", "Which one?"),
        ("Why did it fail?\n\nA typo.\n\nI fixed **`cart.py`** in v1.2.", "I fixed cart.py in v1.2."),
        ("Run it, e.g. like this:\n```sh\nmake test\n```\n", "Run it, e.g. like this:"),
        ("Done \x1b[2J", "Done \\x1b[2J"),
        ("---", ""),
    ],
)
def test_the_last_words_are_one_plain_sentence(reply, words):
    assert last_sentence(reply) == words


def test_the_present_tool_is_the_newest_of_this_turn():
    turn = [ChatEntry("user", "Go"), ChatEntry("tool", "/shop/merge.py", tool=Tool.EDIT), ChatEntry("result", "ok")]
    assert activity(turn) == "editing merge.py"
    assert activity([*turn, ChatEntry("user", "More")]) == ""


async def test_an_ended_turn_is_unread_and_calls_the_owner_until_it_is_read_or_followed(repo, monkeypatch):
    monkeypatch.setattr(alerts, "GATHER_S", 0.01)
    async with deck_at(repo) as deck:
        calls = []
        deck.alerts.called.add(calls.append)
        await deck.agents.new("a", provider="standin", worktree=False, prompt="[[say Two ways. Cents or euros?]]")
        assert await eventually(lambda: calls) == ["shop: a · Cents or euros?"]
        [status] = deck.state.status().agents
        assert (status.unread, status.last_words) == (True, "Cents or euros?")
        deck.agents.send("a", "[[say Cents it is.]] [[until go]] [[fail The API is down]]")
        await eventually(lambda: deck.agents.view("a").doing == "Cents it is.")
        assert not deck.agents.view("a").unread
        (repo / "go").touch()
        await eventually(lambda: deck.agents.view("a").unread)
        assert "The API is down" in deck.agents.view("a").last_words


def test_a_renamed_agent_and_what_was_read_outlive_a_restart_and_the_old_name_is_free(repo):
    with running_deck(repo) as cli:

        def agents():
            return {each["name"]: each for each in cli.status()["agents"]}

        cli("new", "a", "--provider", "standin", "--no-worktree", "--prompt", "[[permit touch made]] [[say Made it.]]")
        cli.item("permission")
        pid = agents()["a"]["pid"]
        cli("rename", "a", "login")
        item = cli.item("permission")
        assert item["agent"] == "login"
        cli("answer", item["id"], "yes")
        cli("wait", "login", "--until", "idle")
        cli("new", "a", "--provider", "standin", "--no-worktree")
        assert "already an agent" in cli("rename", "a", "login", check=False).stderr
        assert "cannot name an agent" in cli("rename", "a", "../b", check=False).stderr
        cli("restart")
        cli("wait", "login", "--until", "idle")
        login = agents()["login"]
        assert (login["pid"], login["unread"], login["last_words"]) == (pid, True, "Made it.")
        cli("close", "a")
        cli("send", "login", "[[exit 3]]")
        wait_until(lambda: agents()["login"]["message"] == "exit status 3")
        cli("revive", "login")
        cli("send", "login", "[[say Back again.]]")
        wait_until(lambda: agents()["login"]["last_words"] == "Back again.")


async def test_a_rename_takes_waiting_messages_and_the_tools_token_along(repo):
    async with deck_at(repo) as deck:
        await deck.agents.new("a", provider="standin", worktree=False, prompt="[[until go]]")
        await deck.agents.wait("a", (State.WORKING,), 60)
        deck.agents.send("a", "[[say Second.]]")
        token = deck._services.fleet.access.token("a")
        deck.rename("a", "b")
        assert deck.tools.holder(token) == "b"
        (repo / "go").touch()
        await eventually(lambda: deck.agents.view("b").last_words == "Second.")
        with pytest.raises(Refusal, match='No agent is named "a"'):
            deck.agents.view("a")


@pytest.mark.parametrize("how", [("merge", "-q"), ("merge", "-q", "--squash")])
async def test_a_merged_agent_has_no_line_counts_until_it_changes_more(repo, how):
    async with deck_at(repo) as deck:
        started = await deck.agents.new("a", provider="standin")
        commit(Path(started.worktree), {"one": "1\n"}, "One")
        deck.agents.send("a", "[[say Done.]]")
        await eventually(lambda: deck.agents.view("a").changes == Changes(1, 1, 0))
        git(repo, *how, started.branch)
        git(repo, "commit", "-q", "--allow-empty", "-m", "Merged")
        await eventually(lambda: (deck.agents.view("a").merged, deck.agents.view("a").changes) == (True, Changes()))
        deck.agents.send("a", "[[write two 2]]")
        await eventually(lambda: deck.agents.view("a").changes.files)
        assert not deck.agents.view("a").merged
