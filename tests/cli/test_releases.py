"""This release and 0.1.0, each as the client of the other's deck. The older one is taken from the git history."""

import asyncio
import os
import subprocess
import venv
from pathlib import Path

import pytest

from loopdeck.hub.hub import Hub
from loopdeck.hub.local import LocalMachine
from tests.cli.test_events import in_background
from tests.harness import Cli
from tests.runner.loops import add_task, write_charter
from tests.support import eventually, git, wait_until

pytestmark = pytest.mark.slow

RELEASED = "099a23f"


@pytest.fixture(scope="module")
def old_program(tmp_path_factory):
    """An interpreter that has the released package, and this one's libraries."""
    folder = tmp_path_factory.mktemp("released")
    command = ["git", "-c", "safe.directory=*", "archive", RELEASED, "loopdeck"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("This checkout lacks the released commit.")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    venv.create(folder / "venv", symlinks=True)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "released.pth").write_text(f"{folder}\n{Path(pytest.__file__).parents[1]}\n")
    return str(folder / "venv/bin/python"), "-m", "loopdeck"


@pytest.fixture
def new(repo):
    cli = Cli(repo, os.environ | {"LOOPDECK_STANDIN": "1"})
    yield cli
    cli("stop", check=False)


@pytest.fixture
def old(new, old_program):
    def run(*args):
        with in_background(new, *args, program=old_program) as process:
            out, err = process.communicate()
        assert process.returncode == 0, f"{args}: {out}{err}"
        return out

    return run


def test_the_old_client_drives_a_new_deck(repo, old, new):
    new("start")
    assert "Started a (standin)" in old("new", "a", "--provider", "standin", "--prompt", "[[permit touch made]]")
    assert old("wait", "a", "--until", "permission") == "permission\n"
    assert "| touch made" in old("status")
    old("answer", new.item("permission")["id"], "yes")
    old("wait", "a", "--until", "idle")
    assert "touch made" in old("chat", "a") and "made" in old("diff", "a", "--stat")
    assert "passed the tests" in old("merge", "a", "--gate", "test -f made", "-m", "Make it")
    assert "1 landed" in old("news") and "standin" in old("usage")
    assert "goal1" in old("goal", "Tidy up", "--check", "false", "--provider", "standin")
    assert "Paused: goal1" in old("pause") and "(stopped)" in old("goals", "--stop", "goal1")
    assert "has stopped" in old("stop")


async def problem_in_the_hub(repo):
    hub = Hub([LocalMachine()])
    async with hub.following():
        [deck] = await eventually(lambda: [deck for deck in hub.decks() if deck.repo == str(repo)])
        return deck.problem


def test_the_new_client_reads_and_stops_an_old_deck_and_says_what_needs_a_restart(repo, old, new):
    old("new", "a", "--provider", "standin", "--prompt", "[[write f 1]]")
    old("wait", "a", "--until", "idle")
    assert "standin idle" in new("status").stdout
    add_task(repo, 1)
    write_charter(repo)
    head = git(repo, "rev-parse", "HEAD")
    for args in (["events"], ["run", "--headless"], ["wait", "a", "--until", "idle"], ["merge", "a", "--gate", "true"]):
        refused = new(*args, check=False)
        assert refused.returncode == 1 and "run `loopdeck restart`" in refused.stderr
    assert new.status()["loop"] is None
    assert "Run `loopdeck restart`" in asyncio.run(problem_in_the_hub(repo))
    assert "has stopped" in new("stop").stdout
    assert git(repo, "rev-parse", "HEAD") == head


def test_a_restart_upgrades_a_running_loop_under_the_old_client_that_follows_it(repo, old, new, old_program):
    add_task(repo, 1, "[[permit true]] [[write f1 one]]")
    write_charter(repo)
    old("start")
    with in_background(new, "run", "--headless", program=old_program) as run:
        assert "roles" not in new.item("permission")
        [lane] = new.status()["agents"]
        new("restart")
        item = new.item("permission")
        assert item["roles"] and new.status()["agents"][0]["pid"] == lane["pid"]
        new("answer", item["id"], "yes")
        wait_until(lambda: run.poll() is not None, new.status)
        assert run.returncode == 0 and "Closeout: " in run.stdout.read()
    assert "T-1" in old("timeline") and "T-1" in old("story", "T-1")
    assert git(repo, "show", "main:f1") == "one"
