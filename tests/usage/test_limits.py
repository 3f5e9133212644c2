"""The deck's list of windows: which reading counts, and how decks share them."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from loopdeck.model import figures
from loopdeck.model.limits import busiest, end_of_limit, is_low, newest
from loopdeck.model.states import State
from loopdeck.model.usage import UsageWindow
from loopdeck.providers import registry
from loopdeck.providers.ports import Install
from loopdeck.usage import polls
from loopdeck.usage.limits import UsageLimits
from loopdeck.usage.sharing import LimitSharing, read_shared, shared_folder
from tests.harness import deck_at, paths_at
from tests.providers.agy.conftest import agy  # noqa: F401
from tests.support import eventually, make_repo

NOW = 1_800_000_000


def window(left_pct, read_at=NOW, resets_at=NOW + 3600, provider="codex", kind="five_hour"):
    return UsageWindow(provider, "default", kind, left_pct, resets_at, read_at)


def fresh(left_pct, **more):
    return window(left_pct, time.time(), 4_000_000_000, **more)


def test_the_newest_reading_counts_in_any_order_unless_it_is_from_the_future():
    old, new, future = window(20, NOW - 50), window(90, NOW - 10), window(5, NOW + 9000)
    assert newest([old, new, future], NOW) == newest([future, new, old], NOW) == (new,)


def test_an_expired_reading_is_unknown_and_never_full():
    spent, weekly = window(0, resets_at=NOW + 60), window(70, kind="weekly", resets_at=None)
    assert busiest([spent, weekly], NOW) == spent
    assert busiest([spent, weekly], NOW + 60) == weekly
    assert busiest([spent, weekly], NOW + 7 * 86400) is None
    assert figures.reading(spent, NOW + 60).startswith("unknown")


@pytest.mark.parametrize(("old_s", "age"), [(599, ""), (600, "10m ago"), (7300, "2h ago"), (3 * 86400, "3d ago")])
def test_an_old_reading_shows_its_age(old_s, age):
    assert figures.age(window(50), NOW + old_s) == age


@pytest.mark.parametrize(("left_pct", "shown", "low"), [(15, "15%", False), (14.6, "14%", True), (99.9, "99%", False)])
def test_the_warning_begins_under_fifteen_percent(left_pct, shown, low):
    assert (figures.percent(window(left_pct)), is_low(window(left_pct))) == (shown, low)


@pytest.mark.parametrize(
    ("announced", "windows", "end"),
    [
        (NOW + 600, [window(3, resets_at=NOW + 642)], NOW + 642),
        (NOW + 600, [window(3, resets_at=NOW + 9000)], NOW + 660),
        (NOW + 7.5, [], NOW + 7.5),
        (None, [window(0), window(40, resets_at=NOW + 9000, kind="weekly")], NOW + 3600),
        (None, [window(0, resets_at=NOW - 1)], None),
    ],
)
def test_a_limit_ends_no_earlier_than_its_last_second(announced, windows, end):
    assert end_of_limit(announced, windows, NOW) == end


async def test_an_idle_agent_s_repeated_reading_does_not_undo_a_newer_one():
    limits = UsageLimits()
    limits.note(fresh(60))
    limits.note(newer := fresh(20))
    limits.note(fresh(60), repeated=True)
    limits.note(replace(fresh(50), resets_at=1e300))
    assert limits.windows == (newer,)


@pytest.mark.parametrize(
    ("provider", "model", "group"),
    [
        ("agy", "", "Gemini Models"),
        ("agy", "Claude Opus 4.6", "Claude and GPT models"),
        ("claude", "opus[1m]", "opus"),
        ("pi", "anthropic/haiku", "anthropic"),
        ("pi", "", "usual"),
    ],
)
def test_a_model_draws_on_its_own_group_of_windows(tmp_path, provider, model, group):
    (tmp_path / "settings.json").write_text('{"defaultProvider": "usual"}')
    install = Install(provider, {"PI_CODING_AGENT_DIR": str(tmp_path)})
    assert registry.get(provider).limits.group(install, model) == group


async def test_a_reading_reaches_the_other_decks_and_outlives_its_own(repo, tmp_path, monkeypatch):
    async with deck_at(repo) as one, deck_at(make_repo(tmp_path / "other")) as other:
        assert other.state.status().model_dump(mode="json")["limits"] == []
        prompt = "[[window five_hour 62 3600]][[window weekly 3 -1]]"
        await one.agents.new("a", provider="standin", worktree=False, prompt=prompt)
        await eventually(lambda: len(other.usage.windows()) == 2)
        read = other.usage.windows()[0]
        assert json.dumps(other.state.status().model_dump(mode="json")["limits"]) == json.dumps(
            [
                {
                    "provider": "standin",
                    "group": "default",
                    "kind": "five_hour",
                    "remaining_pct": 62,
                    "resets_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(read.read_at + 3600)),
                    "read_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(read.read_at)),
                }
            ]
        )
    (shared_folder({}) / "torn.json").write_text('[{"provider": "cod')
    async with deck_at(make_repo(tmp_path / "later")) as later:
        assert later.usage.windows()[0] == read
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "another account"))
    async with deck_at(tmp_path / "later") as later:
        assert later.usage.windows() == ()


def test_decks_that_write_at_once_lose_no_reading(repo):
    async def deck(name):
        sharing = LimitSharing(limits := UsageLimits(), name, shared_folder({}))
        await sharing.start()
        for left_pct in range(30, 0, -1):
            limits.note(fresh(left_pct, provider=name))
            await asyncio.sleep(0)
        await sharing.stop()

    paths_at(repo)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: asyncio.run(deck(name)), "abcd"))
    assert {each.provider: each.remaining_pct for each in read_shared(shared_folder({}))} == dict.fromkeys("abcd", 1)


@pytest.mark.usefixtures("agy")
async def test_agy_is_asked_after_each_turn_and_on_a_timer_but_only_while_it_runs(repo, home, monkeypatch):
    def asked():
        return (home / "agy.log").read_text().count("/usage")

    async with deck_at(repo) as deck:
        assert not deck.usage._polls._wanted
        await deck.agents.new("a", provider="agy", worktree=False)
        await eventually(lambda: len(deck.usage.windows()) == 2 and asked())
        await deck.agents.wait("a", (State.IDLE,), 60)
        before = asked()
        monkeypatch.setattr(polls, "EVERY_S", 0.05)
        deck.agents.send("a", "[[say Hello.]]")
        await eventually(lambda: asked() >= before + 3)
        await deck.agents.close("a")
        await eventually(lambda: not deck.usage._polls._wanted)
        assert {each.kind: each.remaining_pct for each in deck.usage.windows()} == {"five_hour": 42, "weekly": 100}
