"""Readings and spending reach a real loop, and steer it."""

import os
import threading
import time
from dataclasses import replace

import pytest

from loopdeck.demo.standin.provider import PROVIDER
from loopdeck.formats.charter import read_charter
from loopdeck.formats.layout import newest_charter
from loopdeck.model import figures
from loopdeck.model.loop import LaneRole
from loopdeck.model.provider import Health, Readiness
from loopdeck.model.usage import UsageWindow
from loopdeck.providers import registry
from loopdeck.store.settings import Settings
from loopdeck.workflows.opening import routes
from loopdeck.workflows.prepare import finish, take_survey
from tests.harness import deck_at, paths_at
from tests.runner.loops import Watched, add_task, closeout, configure, landed, running, write_charter
from tests.support import wait_until


@pytest.fixture
def providers(monkeypatch):
    """Two stand-ins that are ready, and one that is signed out."""
    signed_out = replace(PROVIDER, name="absent", detect=lambda _: Health(Readiness.SIGNIN))
    known = {each.name: each for each in (PROVIDER, signed_out, replace(PROVIDER, name="spare"))}
    monkeypatch.setattr(registry, "names", lambda: tuple(known))
    monkeypatch.setattr(registry, "_loaded", known)


def tell(deck, provider, left_pct, resets_in_s):
    now = time.time()
    deck._services.fleet.meter.limits.note(
        UsageWindow(provider, "default", "five_hour", left_pct, now + resets_in_s, now)
    )


@pytest.mark.parametrize(("given", "offered"), [("", ["standin", "spare"]), ("spare", ["spare"])])
def test_prepare_offers_every_ready_provider_for_every_role_unless_one_is_given(repo, providers, given, offered):
    add_task(repo, 1)
    finish(take_survey(paths_at(repo), os.environ, given), {"gate": "true"}, say=print, stop=threading.Event())
    found = routes(read_charter(newest_charter(repo)), Settings(), os.environ)
    for role in (LaneRole.WORKER, LaneRole.SENIOR, LaneRole.ESCALATION, LaneRole.REVIEWER):
        assert [route.provider for route in found[role]] == offered


async def test_a_loop_keeps_the_reserve_says_until_when_it_waits_and_takes_the_first_route_with_room(repo, providers):
    add_task(repo, 1, "[[use 900 100]][[write f1 1]]")
    write_charter(repo, routes="absent, spare")
    async with deck_at(repo) as deck:
        tell(deck, "standin", 9, 9000)
        tell(deck, "spare", 0, 3000)
        await deck.loop.run()
        watched, until = Watched(deck), deck.usage.windows()[0].resets_at
        assert deck.state.status().loop.waiting_until == figures.instant(until)
        assert deck.agents.views() == []

        tell(deck, "spare", 11, 3000)
        await watched.closed()
        assert watched.story().count(f"The loop waits until {figures.moment(until, time.time())}.") == 1
        assert "w1 has started on T-1 with spare." in watched.story()
        assert "absent was left out" in closeout(repo).split("\n")[3]
        used = figures.described(deck.usage.totals(task="T-1"))
    assert landed(repo) == ["T-1"]
    assert used.startswith("1,000 tokens, ")
    assert f"Usage of spare: {used}. It reported no dollars." in closeout(repo)
    assert f"Usage for T-1: {used}." in closeout(repo)


async def test_a_limited_lane_resumes_once_after_a_reboot_that_outlasts_the_limit(repo):
    go = repo.parent / "go"
    add_task(repo, 1, f"[[until {go}]][[limit Resets in 1.5s]][[write f1 1]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until(lambda: any(each.state == "working" for each in watched.deck.agents.views()))
        go.touch()
        lane = await watched.until(lambda: next((each for each in watched.loop.view().lanes if each.until), None))
        await watched.loop.pause()
        assert (lane.activity, lane.repairs) == ("limited", 0)
    wait_until(lambda: time.time() > lane.until)
    async with deck_at(repo) as deck:
        await deck.loop.resume()
        await Watched(deck).closed()
        assert deck.usage.totals(task="T-1").turns == 2
    assert landed(repo) == ["T-1"]


async def test_the_spending_cap_closes_the_loop_and_counts_only_its_own_lanes(repo, home):
    configure(home, "[loop]\nspending_cap_usd = 1\n")
    for number in (1, 2, 3):
        add_task(repo, number, f"[[use 10 1 0.5]][[write f{number} 1]]")
    write_charter(repo, lanes=1)
    async with deck_at(repo) as deck:
        await deck.agents.new("mine", provider="standin", worktree=False, prompt="[[use 1 1 40]]")
        watched = Watched(deck)
        await watched.until(lambda: deck.usage.totals().cost_usd)
        await deck.loop.run()
        await watched.closed()
    assert landed(repo) == ["T-1", "T-2"]
    assert "the spending cap of $1.00 is reached" in closeout(repo)
    assert "Usage of standin: 22 tokens, $1.00, " in closeout(repo)
