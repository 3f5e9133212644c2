"""What 0.1.0 leaves behind, stored or still running, goes on under this version."""

import importlib
import io
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import loopdeck
from loopdeck.runner.event_kinds import load_event
from loopdeck.store.paths import DeckPaths
from loopdeck.store.schema import MIGRATIONS
from loopdeck.terminal.emulator.emulator import Emulator
from tests.harness import running_deck
from tests.runner.loops import add_task, closeout, landed, statuses, write_charter
from tests.store.midflight import WAIT_FOR_GO, Release, unpack
from tests.support import git, wait_until

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parent / "fixtures/0.1.0"
PACKAGE = Path(loopdeck.__file__).parent
RELEASED = "099a23f"


@pytest.fixture
def left(tmp_path):
    def restore(scene):
        repo = tmp_path.resolve() / "shop"
        unpack(FIXTURES / f"{scene}.tar.xz", repo)
        assert stored_format(repo) == 1
        return repo

    return restore


def stored_format(repo):
    with closing(sqlite3.connect(DeckPaths.find(repo).database)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def finish_loop(cli, *tasks):
    (cli.root.parent / "go").touch()
    cli("run", "--headless")
    assert sorted(landed(cli.root)) == list(tasks)
    assert statuses(cli.root) == dict.fromkeys(tasks, "Done")
    assert all(task in closeout(cli.root) for task in tasks)
    assert "cannot be read" not in json.dumps(cli.status()["inbox"])
    assert stored_format(cli.root) == len(MIGRATIONS)


def answer(cli, kind, *words):
    """Shortly after the start a stored card is drawn up afresh, and an answer to its old id is refused as stale."""
    done = cli("answer", cli.item(kind)["id"], *words, check=False)
    if done.returncode:
        assert "is stale" in done.stderr, done.stderr
        cli("answer", cli.item(kind)["id"], *words)


def merge_goal(cli):
    assert not (cli.root / "greeting").exists()
    answer(cli, "merge", "yes")
    wait_until(lambda: cli.status()["goals"][0]["state"] == "merged", cli.status)
    assert git(cli.root, "show", "main:greeting") == "hi"


def test_a_paused_loop_stays_paused_and_ends_once_resumed(left):
    with running_deck(left("paused_loop")) as cli:
        status = cli.status()
        assert status["loop"]["state"] == "paused"
        login = next(agent for agent in status["agents"] if agent["name"] == "login")
        assert (login["branch"], Path(login["worktree"], "login.py").read_text()) == ("loopdeck/login", "draft\n")
        cli("resume")
        finish_loop(cli, "T-1", "T-2")


def test_a_parked_task_stays_parked_and_lands_its_earlier_work_once_retried(left):
    with running_deck(left("parked_task")) as cli:
        assert "T-1" in json.dumps(cli.status()["loop"]["parked"])
        cli("retry", "T-1")
        finish_loop(cli, "T-1", "T-2")


def test_a_waiting_merge_still_waits_and_lands_on_a_yes(left):
    with running_deck(left("waiting_merge")) as cli:
        # The card may be drawn up afresh, under a new id, once the loop has been taken up again.
        wait_until(
            lambda: not landed(cli.root) and not cli("answer", cli.item("merge")["id"], "yes", check=False).returncode
        )
        finish_loop(cli, "T-1")


def test_a_batch_in_its_gate_is_gated_again_and_lands(left):
    with running_deck(left("batch_in_gate")) as cli:
        finish_loop(cli, "T-1")


def test_an_open_question_is_still_open_and_its_answer_reaches_the_lane(left):
    with running_deck(left("open_question")) as cli:
        [item] = cli.status()["inbox"]
        assert "Cents or euros?" in item["text"]
        answer(cli, item["kind"], "--text", "Cents")
        finish_loop(cli, "T-1")


def test_a_goal_at_work_goes_on_to_its_merge(left, tmp_path):
    with running_deck(left("goal_at_work")) as cli:
        (tmp_path / "go").touch()
        merge_goal(cli)


def test_a_goal_that_waits_to_merge_merges_on_a_yes(left):
    with running_deck(left("goal_waiting_to_merge")) as cli:
        merge_goal(cli)


def test_a_saved_screen_is_shown_again():
    emulator = Emulator(20, 3)
    assert emulator.restore((FIXTURES / "screen").read_bytes())
    assert [row.rstrip() for row in emulator.snapshot().rows] == ["one", "two", "> dra"]


def test_the_log_prints_each_event_as_it_was_stored_and_leaves_the_format_alone(left):
    repo = left("waiting_merge")
    printed = Release([sys.executable, "-m", "loopdeck"], repo, os.environ)("log", "--json").stdout
    with closing(sqlite3.connect(DeckPaths.find(repo).database)) as db:
        stored = db.execute("SELECT kind, data FROM journal WHERE kind != 'said' ORDER BY seq").fetchall()
    events = [(each["kind"], each["data"]) for each in map(json.loads, printed.splitlines()) if each["kind"] != "said"]
    assert events == [(kind, json.loads(data)) for kind, data in stored]
    assert {"BoardRead", "TurnEnded", "CandidateTaken", "Checked", "Composed"} <= {kind for kind, _ in events}
    assert all(load_event(kind, data).at for kind, data in stored)
    assert stored_format(repo) == 1


@pytest.mark.parametrize(
    "name",
    [
        "loopdeck.cli.main:main",  # The installed `loopdeck` script.
        "loopdeck.cli.serve:serve",  # A running keeper starts each app as `python -m loopdeck.cli.serve`.
        # A running `loopdeck mcp`, or another command that waits, imports these only once the app is down.
        "loopdeck.cli.lifecycle:why_down",
        "loopdeck.agents.tools.catalogue:listing",
        "loopdeck.agents.tools.catalogue:INSTRUCTIONS",
    ],
)
def test_what_a_running_process_of_an_earlier_release_imports_stays_where_it_is(name):
    module, _, attribute = name.partition(":")
    assert hasattr(importlib.import_module(module), attribute)


def test_the_command_that_providers_have_registered_stays(repo):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    command = [sys.executable, "-P", "-m", "loopdeck", "mcp", "--name", "codex"]
    reply = subprocess.run(
        command, cwd=repo, input=json.dumps(hello) + "\n", capture_output=True, text=True, check=True
    )
    assert "send_message" in {tool["name"] for tool in json.loads(reply.stdout)["result"]["tools"]}


@pytest.fixture
def released(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASED, "loopdeck"], cwd=PACKAGE.parent, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASED}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


def test_a_running_deck_of_the_last_release_is_upgraded_in_place_by_restart(repo, tmp_path, released):
    """As with `pip install -U`: the files change under the keeper, which stays the old one."""
    installed = tmp_path / "site-packages/loopdeck"
    installed.parent.mkdir()
    installed.symlink_to(released / "loopdeck")
    env = {**os.environ, "PYTHONPATH": str(installed.parent), "LOOPDECK_STANDIN": "1"}
    cli = Release([sys.executable, "-P", "-m", "loopdeck"], repo, env)
    claim = '[[tool check_done {"summary": "It is there."}]]'
    add_task(repo, 1, f"[[write half 1]]{WAIT_FOR_GO}[[run mv half f1]]{claim}")
    add_task(repo, 2, needs=[1])
    write_charter(repo)
    try:
        cli("run")
        cli("new", "login", "--provider", "standin", "--prompt", "[[permit touch allowed]]")
        cli.until_file("shop/.loopdeck/worktrees/*/half")
        cli.until_card("permission")
        pids = {agent["name"]: agent["pid"] for agent in cli.status()["agents"]}
        keeper = psutil.Process(pids["w1"]).ppid()

        installed.unlink()
        installed.symlink_to(PACKAGE)
        assert "w1 has started" in cli("log").stdout
        assert stored_format(repo) == 1
        cli("restart")
        assert stored_format(repo) == len(MIGRATIONS)
        assert {agent["name"]: agent["pid"] for agent in cli.status()["agents"]} == pids
        assert psutil.Process(pids["w1"]).ppid() == keeper

        cli.until_card("permission")
        cli("answer", next(item["id"] for item in cli.status()["inbox"] if item["agent"] == "login"), "yes")
        cli.until_file("shop/.loopdeck/worktrees/*/allowed")
        (tmp_path / "go").touch()
        cli("run", "--headless")
        assert landed(repo) == ["T-1", "T-2"]
        # The lane was given its address and token by the old app.
        assert '"kind": "DoneClaimed"' in cli("log", "--json").stdout
    finally:
        cli("stop", check=False)
    database = DeckPaths.find(repo).database
    before = database.read_bytes()
    old = Release(cli.command, repo, {**env, "PYTHONPATH": str(released)})
    try:
        assert "written by a newer loopdeck" in old("start", check=False).stderr
    finally:
        cli("stop", check=False)
    assert database.read_bytes() == before
