"""The ledger counts each thing once, and every place gives the same figures."""

import asyncio
import json
import time
from dataclasses import replace

import pytest
from click.testing import CliRunner

from loopdeck.cli.usage import usage
from loopdeck.model import figures
from loopdeck.model.agent import AgentSpec
from loopdeck.model.ledger import Totals, total
from loopdeck.model.signals import Spent
from loopdeck.model.states import State
from loopdeck.model.usage import Usage
from loopdeck.store.database import Database
from loopdeck.usage.ledger import Ledger, read_report
from tests.harness import deck_at
from tests.support import wait_until

W1 = AgentSpec("w1", "claude", "/", owner="loop1", task="T-1")
FORK = AgentSpec("fork", "claude", "/")


@pytest.fixture
def db(tmp_path):
    db = Database(tmp_path / "deck.db")
    yield db
    db.close()


def printed(repo, monkeypatch, *options):
    monkeypatch.chdir(repo)
    return CliRunner().invoke(usage, options, catch_exceptions=False).output


async def test_a_call_counts_once_at_its_last_size_and_for_the_agent_that_made_it(db):
    ledger, begun = Ledger(db), Usage("m1", 5.0, "", 100, 1, 30, 4)
    for spec, call in ((W1, begun), (W1, replace(begun, output_tokens=80)), (FORK, begun), (W1, begun)):
        ledger.add_call(spec, call)
    ledger.add_call(FORK, Usage("m2", 6.0, "", 7, 2))
    ledger.add_call(FORK, Usage("junk", 6.0, "", 10**30))
    assert ledger.totals(task="T-1") == ledger.totals(owner="loop1") == Totals(100, 80, 30, 4, None)
    assert ledger.totals(agent="fork") == Totals(7, 2)
    assert ledger.totals(agent="fork", task="T-1") == Totals()


async def test_a_running_total_of_dollars_counts_once_however_often_it_is_replayed(db):
    for last in (2, 3, 3):
        ledger = Ledger(db)
        for usd in (0.1, 0.3, 0.7)[:last]:
            ledger.add_spent(W1, Spent("s", usd))
        ledger.flush()
    ledger.add_spent(FORK, Spent("t", 0.05))
    assert ledger.totals(task="T-1").cost_usd == pytest.approx(0.7)
    assert ledger.totals().cost_usd == pytest.approx(0.75)


async def test_rows_wait_in_memory_while_the_store_cannot_be_written(db):
    ledger = Ledger(db)
    db.execute("PRAGMA query_only = 1")
    ledger.add_spent(W1, Spent("s", 2.0))
    assert ledger.totals() == Totals()
    db.execute("PRAGMA query_only = 0")
    assert ledger.totals().cost_usd == 2


async def test_the_week_is_seven_local_days_across_a_change_of_the_clocks(db, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        try:
            ledger = Ledger(db)
            moments = {1: (9, 23, 59), 20: (10, 0, 0), 300: (14, 23, 30), 4000: (15, 0, 30)}
            for tokens, moment in moments.items():
                ledger.add_call(W1, Usage(str(tokens), time.mktime((2027, 3, *moment, 0, 0, 0, -1)), "", tokens))
            ledger.flush()
            now = time.mktime((2027, 3, 16, 0, 10, 0, 0, 0, -1))
            week, ever = (read_report(db.path, (), (), now, everything=each) for each in (False, True))
        finally:
            patch.undo()
            time.tzset()
    assert [totals.tokens for _, totals in week.providers[0].days] == [20, 0, 0, 0, 300, 4000, 0]
    assert (total(week.lines).tokens, total(ever.lines).tokens) == (4320, 4321)


@pytest.mark.parametrize(("number", "text"), [(999, "999"), (1250, "1.2k"), (999_600, "1.0M"), (250_000_000, "250M")])
def test_large_counts_are_short(number, text):
    assert figures.count(number) == text


async def test_usage_outlives_a_reboot_and_a_close_and_is_read_with_no_deck(repo, monkeypatch):
    assert json.loads(await asyncio.to_thread(printed, repo, monkeypatch, "--json"))["totals"]["tokens"] == 0
    async with deck_at(repo) as deck:
        prompt = "[[use 1000 50]][[window weekly 9 9000]][[wait 0.5]]"
        await deck.agents.new("a", provider="standin", worktree=False, prompt=prompt)
        await deck.agents.wait("a", (State.IDLE,), 60)
    async with deck_at(repo) as deck:
        await deck.agents.resume("a")
        deck.agents.send("a", "[[use 200 5]]")
        await deck.agents.wait("a", (State.IDLE,), 60)
        await deck.agents.close("a")

    figures = json.loads(printed(repo, monkeypatch, "--json"))
    (agent,) = figures["agents"]
    assert (agent["agent"], agent["input_tokens"], agent["output_tokens"], agent["turns"]) == ("a", 1200, 55, 2)
    assert agent["cost_usd"] is None
    assert agent["worked_s"] > 0
    assert [each["remaining_pct"] for each in figures["limits"]] == [9]
    text = printed(repo, monkeypatch)
    assert "standin: 1,255 tokens, " in text
    assert "week: 9% left, resets " in text
    assert "claude: not used\n  limits unknown" in text
    assert "$" not in text


async def test_the_last_calls_of_an_agent_that_is_closed_at_work_are_counted(repo):
    async with deck_at(repo) as deck:
        prompt = "[[until go]][[use 70 7]][[write used .]][[until never]]"
        await deck.agents.new("a", provider="standin", worktree=False, prompt=prompt)
        await deck.agents.wait("a", (State.WORKING,), 60)
        (repo / "go").touch()
        # With the event loop held, nothing reads the call before the close.
        wait_until((repo / "used").exists)
        await deck.agents.close("a")
        totals = deck.usage.totals(agent="a")
        assert (totals.tokens, totals.turns) == (77, 1)
        assert totals.worked_s > 0
