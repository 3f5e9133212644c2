"""The whole product through the keeper, with shell panes and the stand-in agent."""

import os
import shlex
import signal
import sqlite3
from contextlib import closing, suppress

import psutil
import pytest

from loopdeck.cli.client import NoDeck, call
from loopdeck.store.paths import DeckPaths
from tests.harness import running_deck
from tests.support import loopdeck, wait_until
from tests.terminal.keeper.support import LOOPDECK, alive

pytestmark = pytest.mark.slow


def status(repo):
    try:
        return call(DeckPaths.find(repo), "status")
    except NoDeck:
        return None


def screen_with(repo, name, text):
    def screen():
        return call(DeckPaths.find(repo), "capture", name=name)

    return wait_until(lambda: text in (shown := screen()) and shown, screen)


def pids(state):
    return {agent["name"]: agent["pid"] for agent in state["agents"]}


def test_no_work_is_lost_when_the_app_is_killed_or_restarted(repo):
    with running_deck(repo) as cli:
        cli("shell", "sh", "--", "sh", "-c", "echo before; until [ -e go ]; do sleep 0.05; done; echo after; cat")
        cli("new", "a", "--provider", "standin", "--no-worktree", "--prompt", "[[permit touch approved]]")
        asked, before = cli.item("permission"), status(repo)
        screen_with(repo, "sh", "before")
        cli("restart")
        restarted = status(repo)["deck"]["app_pid"]
        assert not psutil.pid_exists(before["deck"]["app_pid"])

        os.kill(restarted, signal.SIGKILL)
        (repo / "go").touch()
        after = wait_until(lambda: (now := status(repo)) and now["deck"]["app_pid"] != restarted and now)
        assert (after["deck"]["keeper_pid"], pids(after)) == (before["deck"]["keeper_pid"], pids(before))
        assert screen_with(repo, "sh", "after").split() == ["before", "after"]
        again = cli.item("permission")
        assert (again["text"], again["options"]) == (asked["text"], asked["options"])
        cli("answer", again["id"], "yes")
        wait_until((repo / "approved").exists)
    assert not any(map(alive, [*pids(after).values(), after["deck"]["app_pid"], after["deck"]["keeper_pid"]]))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["power cut", "shutdown"])
def test_no_work_is_lost_in_a_reboot(repo, number):
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--autonomy", "edit", "--prompt", "[[say otters]]")
        cli("wait", "a", "--until", "idle", "--timeout", "60")
        screen_with(repo, "a", "otters")
        before = status(repo)
        everyone = [before["deck"]["keeper_pid"], before["deck"]["app_pid"], pids(before)["a"]]
        first = psutil.Process(everyone[-1])
        folder, arguments = first.cwd(), set(first.cmdline())
        assert "--autonomy=edit" in arguments
        os.kill(everyone[0], number)
        if number == signal.SIGKILL:
            # The app ends by itself once its keeper has gone.
            with suppress(ProcessLookupError):
                os.kill(everyone[1], number)
        wait_until(lambda: not any(map(alive, everyone)))

        cli("start")
        cli("answer", cli.item("escalation")["id"], "yes")
        screen_with(repo, "a", "ready")
        resumed = psutil.Process(pids(status(repo))["a"])
        assert resumed.cwd() == folder
        assert set(resumed.cmdline()) ^ arguments == {"--resume", "--prompt=", "--prompt=[[say otters]]"}


def test_a_hosted_agent_cannot_answer_for_the_owner_or_stop_the_deck(repo):
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--no-worktree", "--prompt", "[[permit touch approved]]")
        asked = cli.item("permission")
        commands = (["answer", asked["id"], "yes"], ["shell", "mine"], ["stop"])
        script = "".join(f"{shlex.join([*LOOPDECK, *command])} 2>> said\n" for command in commands)
        (repo / "steer.sh").write_text(f"{script}touch tried\n")
        cli("new", "b", "--provider", "standin", "--no-worktree", "--prompt", "[[run sh steer.sh]]")
        wait_until((repo / "tried").exists)
        assert (repo / "said").read_text().count("Only the owner") == len(commands)
        assert cli.item("permission") == asked
        assert not (repo / "approved").exists()


def test_a_store_from_a_newer_version_is_refused_untouched(repo):
    paths = DeckPaths.find(repo)
    paths.create()
    with closing(sqlite3.connect(paths.database)) as connection:
        connection.execute("PRAGMA user_version = 999")
    stored = paths.database.read_bytes()
    done = loopdeck(repo, "start", check=False)
    loopdeck(repo, "stop")
    assert (done.returncode, "newer loopdeck" in done.stderr) == (1, True)
    assert paths.log.read_text().count("started the app") == 1
    assert paths.database.read_bytes() == stored


def test_a_deck_in_the_foreground_holds_the_same_lock_and_can_be_stopped(repo, window):
    front = window(repo, "--foreground")
    deck = wait_until(lambda: front.read() is not None and status(repo), front.read)["deck"]
    assert (deck["app_pid"], deck["keeper_pid"]) == (front.process.pid, None)
    commands = [window(repo, *args) for args in ((), ("--foreground",), ("restart",), ("shell", "sh", "sleep", "600"))]
    wait_until(lambda: front.read() is not None and all(each.process.poll() is not None for each in commands))
    assert [each.exit_status() for each in commands] == [1, 1, 1, 0]
    assert all(b"--foreground in another terminal" in each.output for each in commands[:3])
    shell = pids(status(repo))["sh"]
    stopping = window(repo, "stop", "--yes")
    assert (front.exit_status(), stopping.exit_status()) == (0, 0)
    assert not alive(shell)
