"""The stream of changes, and the commands that follow it."""

import asyncio
import contextlib
import json
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from loopdeck.api.control import control_socket
from loopdeck.cli.events import follow
from loopdeck.model.inbox import Card
from loopdeck.model.version import PROTOCOL
from loopdeck.store.paths import DeckPaths
from tests.harness import deck_at, running_deck
from tests.runner.loops import add_task, write_charter
from tests.support import eventually, wait_until

pytestmark = pytest.mark.slow

REQUEST = json.dumps({"protocol": PROTOCOL, "method": "events"}).encode() + b"\n"


@contextlib.contextmanager
def in_background(cli, *args, program=(sys.executable, "-m", "loopdeck")):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*program, *args], cwd=cli.root, env=cli.env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, topic, wanted=lambda change: True):
    """The changes up to the first of this topic that is wanted."""
    changes = []
    for line in process.stdout:
        changes.append(change := json.loads(line))
        if change["topic"] == topic and wanted(change):
            return changes
    raise AssertionError(f"the stream ended: {changes} {process.stderr.read()}")


def test_events_give_the_state_then_each_change_and_begin_again_after_a_restart(repo):
    with running_deck(repo) as cli:
        cli("shell", "old", "--", "cat")
        with in_background(cli, "events") as events, in_background(cli, "events", "--only", "inbox") as inbox:
            assert [(each["topic"], each["key"]) for each in read_until(events, "ready")] == [
                ("deck", ""),
                ("agent", "old"),
                ("ready", ""),
            ]
            read_until(inbox, "ready")
            cli("new", "a", "--provider", "standin", "--prompt", "[[permit touch made]]")
            item = read_until(events, "inbox")[-1]["value"]
            assert [item] == cli.status()["inbox"] and item["roles"] == ["yes", "lasting", "no"]
            assert [each["topic"] for each in read_until(inbox, "inbox")] == ["inbox"]
            cli("answer", item["id"], "yes")
            assert read_until(events, "inbox")[-1] == {"topic": "inbox", "key": item["id"], "value": None}
            cli("restart")
            assert read_until(events, "deck")[-1]["value"]["app_pid"] == cli.status()["deck"]["app_pid"]
            assert {each["key"] for each in read_until(events, "ready")} == {"old", "a", ""}
            inbox.send_signal(signal.SIGINT)
            assert (inbox.wait(), inbox.stderr.read()) == (0, "")
            cli("stop")
            read_until(events, "agent", lambda change: change == {"topic": "agent", "key": "a", "value": None})
            assert events.wait() == 1 and "The deck has stopped" in events.stderr.read()


def test_following_may_begin_while_the_app_is_being_started_again(repo):
    with running_deck(repo) as cli:
        crashed = cli.status()["deck"]["app_pid"]
        psutil.Process(crashed).kill()
        assert next(follow(DeckPaths.find(repo), []))["value"]["app_pid"] != crashed


def test_events_end_quietly_when_their_reader_leaves(repo):
    with running_deck(repo) as cli, in_background(cli, "events") as events:
        read_until(events, "ready")
        events.stdout.close()
        cli("shell", "a", "--", "cat")
        assert (events.wait(), events.stderr.read()) == (0, "")


def test_an_agent_may_not_follow_the_deck(repo):
    command = f"{sys.executable} -m loopdeck events > refused 2>&1"
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--no-worktree", "--prompt", f"[[run {command}]]")
        cli("wait", "a", "--until", "idle", "--timeout", "60")
        said = (repo / "refused").read_text()
        assert "owner" in said and "topic" not in said


def is_connected(process):

    return psutil.Process(process.pid).net_connections("unix")


def test_wait_outlasts_a_restart_and_hears_of_a_close(repo):
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin")
        assert 'No agent is named "b". There are: a.' in cli("wait", "b", "--until", "idle", check=False).stderr
        with (
            in_background(cli, "wait", "a", "--until", "permission") as asked,
            in_background(cli, "wait", "a", "--until", "question") as never,
            in_background(cli, "wait", "a", "--until", "exited") as ended,
        ):
            wait_until(lambda: all(map(is_connected, (asked, never, ended))))
            cli("wait", "a", "--until", "idle")
            cli("restart")
            cli("send", "a", "[[permit touch made]]")
            assert asked.communicate() == ("permission\n", "")
            cli("close", "a")
            assert ended.communicate() == ("exited\n", "")
            assert "a has exited (it was closed)" in never.communicate()[1]


def test_a_headless_run_prints_each_line_once_across_a_restart(repo):
    add_task(repo, 1, "[[permit true]] [[write f1 one]]")
    write_charter(repo)
    with running_deck(repo) as cli, in_background(cli, "run", "--headless") as run:
        printed = []
        while "Inbox" not in "".join(printed):
            printed.append(run.stdout.readline())
            assert printed[-1], run.stderr.read()
        cli("restart")
        cli("answer", cli.item("permission")["id"], "yes")
        *lines, last = "".join([*printed, run.stdout.read()]).splitlines()
        assert run.wait() == 0 and last.startswith("Closeout: ")
        assert [line for line in lines if "  Inbox " not in line] == cli("log").stdout.splitlines()


def test_events_keep_the_log_lines_that_came_while_they_were_cut_off(repo):
    add_task(repo, 1, "[[permit true]] [[write f1 one]]")
    write_charter(repo)
    with running_deck(repo) as cli:
        cli("run")
        cli.item("permission")
        before = len(cli("log").stdout.splitlines())
        with in_background(cli, "events", "--only", "log", "--only", "loop") as events:
            assert "log" not in [each["topic"] for each in read_until(events, "ready")]
            events.send_signal(signal.SIGSTOP)
            cli("restart")
            cli("answer", cli.item("permission")["id"], "yes")
            wait_until(lambda: cli.status()["loop"] is None)
            events.send_signal(signal.SIGCONT)
            changes = read_until(events, "loop", lambda change: change["value"]["state"] == "closed")
        heard = [line for each in changes if each["topic"] == "log" for line in each["value"]["text"].splitlines()]
        assert heard and heard == [line[10:] for line in cli("log").stdout.splitlines()[before:]]


def test_ctrl_c_stops_a_merge_whose_output_is_being_followed(repo):
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--prompt", "[[write f 1]]")
        cli("wait", "a", "--until", "idle", "--timeout", "60")
        with in_background(cli, "merge", "a", "-m", "Add f", "--gate", "echo te''sting; sleep 600") as merge:
            assert "testing\n" in iter(merge.stdout.readline, "")
            merge.send_signal(signal.SIGINT)
            assert merge.wait() == 1 and "Nothing is merged" in merge.stderr.read()
    assert not (repo / "f").exists()


async def test_a_reader_that_does_not_read_costs_nothing_and_later_gets_the_present(repo):
    async with deck_at(repo) as deck, control_socket(deck):
        services, loop = deck._services, asyncio.get_running_loop()
        listeners = len(services.changed._callbacks)
        with socket.socket(socket.AF_UNIX) as stalled:
            stalled.connect(str(deck.paths.control_socket))
            stalled.sendall(REQUEST)
            stalled.setblocking(False)
            await eventually(lambda: len(services.changed._callbacks) > listeners)
            for number in range(300):
                services.inbox.post("test:1", Card("question", "", f"Card {number}", "x" * 100_000))
                services.notify(f"Notice {number}")
                await asyncio.sleep(0.01)
            received = b""
            while b"Notice 299" not in received:
                received += await loop.sock_recv(stalled, 1 << 20)
            assert b"Card 299" in received
            # 30 MB have changed. What waited was the buffers of the socket and the transport, and one card.
            assert len(received) < 2_000_000 and received.count(b"Notice ") < 130
        await eventually(lambda: len(services.changed._callbacks) == listeners)
