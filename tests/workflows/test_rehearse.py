"""`loopdeck rehearse`, on the stand-in agent."""

import json
import os
import signal
import sys
from dataclasses import replace

import psutil
import pytest

from loopdeck.loop.policy import HOUR, Policy, Route
from loopdeck.model.loop import LaneRole
from loopdeck.model.usage import UsageWindow
from loopdeck.workflows.rehearse import machine
from tests.harness import Cli, deck_at, running_deck
from tests.runner.loops import add_remote, add_task, landed, running, script_standins, write_charter
from tests.support import commit, eventually, git, wait_until
from tests.tmux import Tmux, needs_tmux
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow

MENU = {"(start)": "May I read this folder?|Yes|No"}
LOOPDECK = [sys.executable, "-m", "loopdeck"]


@pytest.fixture(autouse=True)
def board(repo):
    add_task(repo, 1)
    write_charter(repo)


def traces(repo):
    return git(repo, "worktree", "list"), git(repo, "for-each-ref"), sorted(os.listdir(repo / "codex"))


async def rehearsed(repo):
    """Each step by its name, once it is seen that nothing is left behind."""
    before = traces(repo)
    async with deck_at(repo) as deck:
        tried = {news.tried.name: news.tried async for news in deck.rehearsal.rehearse() if news.tried}
        assert (deck.agents.views(), deck.inbox(), traces(repo)) == ([], [], before)
    assert all(each.fix for each in tried.values() if each.result != "ok")
    return tried


def failed(tried):
    return [name for name, each in tried.items() if each.result == "failed"]


def test_it_needs_no_running_deck_and_leaves_none(repo):
    add_remote(repo)
    write_charter(repo, setup="echo made > made.txt", gate="test -f made.txt", land="push")
    cli, before = Cli(repo, {**os.environ, "LOOPDECK_STANDIN": "1"}), traces(repo)
    report = json.loads(cli("rehearse", "--json").stdout)
    results = {check["name"]: check["result"] for check in report["checks"]}
    assert report["ok"] and traces(repo) == before
    assert {results[name] for name in ("setup", "standin (lane)", "standin (read-only)", "gate", "push")} == {"ok"}
    assert cli("status", check=False).returncode == 1


def test_without_a_terminal_a_dialog_is_reported_and_not_waited_for(repo, monkeypatch):
    script_standins(repo, monkeypatch, MENU)
    with running_deck(repo) as cli:
        done = cli("rehearse", check=False)
        assert done.returncode == 1 and "May I read this folder?" in done.stdout and "Fix: " in done.stdout
        assert (cli.status()["agents"], cli.status()["inbox"]) == ([], [])


async def test_every_failure_is_found_in_one_go(repo):
    git(repo, "remote", "add", "origin", str(repo.parent / "gone.git"))
    (repo / ".git/hooks/commit-msg").write_text("#!/bin/sh\necho name a ticket >&2\nexit 1\n")
    (repo / ".git/hooks/commit-msg").chmod(0o755)
    write_charter(repo, gate="echo 2 tests fail && false", land="push", budget="2020-01-01T07:00:00Z")
    tried = await rehearsed(repo)
    assert failed(tried) == ["charter", "gate", "commit", "push"]
    assert "2 tests fail" in tried["gate"].detail and "name a ticket" in tried["commit"].detail
    assert "gone.git" in tried["push"].detail


async def test_a_setup_that_fails_half_way_leaves_nothing(repo):
    write_charter(repo, setup="touch half && echo no registry && false")
    tried = await rehearsed(repo)
    assert failed(tried) == ["setup"] and "no registry" in tried["setup"].detail


async def test_what_the_charter_excuses_stops_nothing_and_the_owners_own_commits_are_named(repo):
    add_remote(repo)
    commit(repo, {"mine": "x"}, "Not pushed yet")
    write_charter(repo, gate="false", already_red="\n  - command: false", land="push")
    tried = await rehearsed(repo)
    assert (failed(tried), tried["push"].result) == ([], "warning") and "Not pushed yet" in tried["push"].detail


async def test_a_cli_that_dies_at_launch_shows_its_own_words(repo, monkeypatch):
    (repo.parent / "scripts.json").write_text("{")
    monkeypatch.setenv("LOOPDECK_STANDIN", str(repo.parent / "scripts.json"))
    tried = await rehearsed(repo)
    assert "standin (lane)" in failed(tried) and "JSONDecodeError" in tried["standin (lane)"].detail


async def test_with_no_charter_it_says_how_to_get_one(repo):
    next((repo / "codex").iterdir()).unlink()
    assert "loopdeck prepare" in (await rehearsed(repo))["charter"].detail


@pytest.mark.parametrize("ending", ["interrupt", "crash"])
def test_one_that_is_cut_short_leaves_nothing(repo, tmp_path, ending):
    write_charter(repo, setup=f"echo $$ > {tmp_path}/pid; exec sleep 600")
    before = traces(repo)
    with running_deck(repo) as cli:
        command = psutil.Popen([*LOOPDECK, "rehearse"], cwd=repo, env=cli.env)
        setup = wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip())
        if ending == "interrupt":
            command.send_signal(signal.SIGINT)
        else:
            os.kill(cli.status()["deck"]["app_pid"], signal.SIGKILL)
        assert command.wait(60) == 1
        wait_until(lambda: traces(repo) == before and not is_running(int(setup)), lambda: traces(repo))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@needs_tmux
def test_run_at_a_terminal_offers_it_and_the_night_does_not_ask_again(repo, monkeypatch):
    script_standins(repo, monkeypatch, MENU)
    with running_deck(repo) as cli, Tmux([*LOOPDECK, "run", "--overnight"], repo, cli.env) as tmux:
        tmux.see("Rehearse first")
        tmux.press("y", "Enter")
        tmux.see("Your answer:")
        assert "May I read this folder?" in tmux.screen()
        tmux.press("1", "Enter")
        wait_until(lambda: landed(repo) == ["T-1"], tmux.screen)


async def test_in_the_deck_its_dialog_is_a_card_and_its_result_a_page(repo, monkeypatch):
    script_standins(repo, monkeypatch, MENU)
    async with at_the_deck(repo) as owner:
        await owner.press("E")
        await owner.answer("May I read this folder?", "n")
        await owner.see("The night would stop at: standin (worker)")
        await owner.see("You said no")


async def test_the_prepare_screen_offers_it_and_then_the_run(repo):
    next((repo / "codex").iterdir()).unlink()
    (repo / "LOOP.md").write_text("# Loop: shop\ntier: routine\ngate: test -f README.md\n")
    async with at_the_deck(repo) as owner:
        await owner.choose("Prepare a loop over the board")
        await owner.see("ctrl+s go on")
        await owner.press("ctrl+s")
        await owner.see("r rehearse first")
        await owner.settled()
        await owner.press("r")
        await owner.see("Nothing found that would stop the night")
        await owner.press("escape")
        await owner.see("Run this loop now?")


@pytest.mark.parametrize(
    ("left_pct", "resets_in", "others", "result"),
    [(50, 48, (), "ok"), (5, 2, (), "warning"), (5, 48, (), "failed"), (5, 48, (Route("south"),), "warning")],
)
def test_quota_stops_the_night_only_if_no_route_has_any_before_morning(left_pct, resets_in, others, result):
    policy = Policy("loop1", (), {LaneRole.WORKER: (Route("north"), *others)})
    window = UsageWindow("north", "default", "weekly", left_pct, 1e9 + resets_in * HOUR, 1e9)
    assert next(machine.quota(policy, [window], 1e9)).result == result


def test_the_disk_has_to_hold_a_worktree_for_each_lane(repo, tmp_path):
    with (repo / "large").open("wb") as file:
        file.truncate(psutil.disk_usage(str(repo)).free // 20)
    policy = Policy("loop1", (), lanes=30)
    assert machine.disk(policy, repo, tmp_path).result == "failed"
    assert machine.disk(replace(policy, lanes=12), repo, tmp_path).result == "warning"


@pytest.fixture
def inhibitor(tmp_path, monkeypatch):
    """A `caffeinate` that runs its program as the real one does. Returns the process ids that it has had."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/caffeinate").write_text(f'#!/bin/sh\necho $$ >> {tmp_path}/awake\nshift 2\n"$@"\n')
    (tmp_path / "bin/caffeinate").chmod(0o755)
    (tmp_path / "awake").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return lambda: [is_running(int(pid)) for pid in (tmp_path / "awake").read_text().split()]


async def test_the_machine_is_kept_awake_while_a_loop_runs_and_no_longer(repo, tmp_path, inhibitor):
    add_task(repo, 1, f"[[until {tmp_path}/go]] [[write f1 1]]")
    async with running(repo) as watched:
        await eventually(lambda: inhibitor() == [True])
        (tmp_path / "go").touch()
        await watched.closed()
        await eventually(lambda: inhibitor() == [False])


def test_a_crash_lets_go_of_the_machine_and_the_next_app_takes_over(repo, inhibitor):
    add_task(repo, 1, "[[wait 600]]")
    with running_deck(repo) as cli:
        cli("run")
        wait_until(lambda: inhibitor() == [True])
        os.kill(cli.status()["deck"]["app_pid"], signal.SIGKILL)
        wait_until(lambda: inhibitor() == [False, True], inhibitor)
    wait_until(lambda: inhibitor() == [False, False])


async def test_it_says_when_the_machine_cannot_be_kept_awake(tmp_path, inhibitor, monkeypatch):
    assert (await machine.awake(os.environ)).result == "ok"
    monkeypatch.setattr("loopdeck.awake._REFUSED_WITHIN_S", 60)
    (tmp_path / "bin/caffeinate").write_text("#!/bin/sh\necho Access denied >&2\nexit 1\n")
    assert "Access denied" in (await machine.awake(os.environ)).detail
    assert "neither" in (await machine.awake({"PATH": str(tmp_path)})).detail
