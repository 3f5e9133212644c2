import asyncio
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.errors import Refusal
from loopdeck.processes import DECK_MARK, ProcessTree, end_leftovers, is_hosted, marked, new_mark
from loopdeck.terminal.host import LocalHost
from tests.support import eventually, wait_until
from tests.terminal.keeper.support import alive

SETSID = f"{sys.executable} -S -c 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"


def sleeper(name):
    return f"""sh -c 'trap "" HUP TERM; echo $$ > {name}.new; mv {name}.new {name}; exec sleep 600'"""


def pid_in(path):
    return int(wait_until(lambda: path.exists() and path.read_text()))


@pytest.fixture
async def host():
    host = LocalHost()
    yield host
    await host.close()


async def spawn(host, cwd, script, key="a"):
    return await host.spawn(key, ["sh", "-c", script], cwd=str(cwd), env=os.environ, cols=90, rows=20)


async def output_with(child, text):
    output = bytearray()

    def seen():
        with suppress(OSError):
            output.extend(os.read(child.fd, 65536))
        return text.encode() in output

    await eventually(seen, lambda: output)


async def test_closing_ends_the_whole_tree_and_nothing_else(host, tmp_path):
    escapes = {
        "deaf": "{} &",
        "own_session": SETSID + " {} &",
        "orphan_without_mark": "(env -i {} &);",
        "daemon": "(" + SETSID + " {} &);",
        "own_session_without_mark": "env -i " + SETSID + " {} &",
    }
    child = await spawn(host, tmp_path, " ".join(way.format(sleeper(name)) for name, way in escapes.items()) + " wait")
    neighbour = await spawn(host, tmp_path, "exec sleep 600", key="b")
    pids = [child.pid, *(pid_in(tmp_path / name) for name in escapes)]
    await host.end("a")
    assert [pid for pid in pids if alive(pid)] == []
    assert not psutil.pid_exists(child.pid)
    assert alive(neighbour.pid)
    assert [child.key for child in await host.children()] == ["b"]


async def test_many_trees_end_with_a_few_searches_and_spare_their_neighbour(host, tmp_path, monkeypatch):
    children = [await spawn(host, tmp_path, "exec sleep 600", key=str(number)) for number in range(13)]
    searches, pids = [], psutil.pids
    monkeypatch.setattr(psutil, "pids", lambda: searches.append(1) or pids())
    await asyncio.gather(*(host.end(child.key) for child in children[1:]))
    assert len(searches) < 12
    assert [child.key for child in children if alive(child.pid)] == ["0"]


async def test_what_an_exited_agent_left_in_its_session_ends_on_closing(host, tmp_path):
    exits = []
    host.on_exit(lambda *exit: exits.append(exit))
    script = """env -i sh -c 'trap "exit" TERM; trap "" HUP; echo $$ > left; while :; do sleep 0.1; done' &"""
    child = await spawn(host, tmp_path, script + " until [ -s left ]; do sleep 0.02; done; echo bye; exit 3")
    await output_with(child, "bye")
    await eventually(lambda: exits == [("a", 3)])
    assert alive(left := pid_in(tmp_path / "left"))
    await host.end("a")
    assert not alive(left)


def test_a_tree_spares_a_stranger_that_has_its_number():
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stranger:
        with subprocess.Popen(["true"], start_new_session=True) as root:
            tree = ProcessTree(new_mark(), root.pid)
        tree.note_exit()
        tree._pid = stranger.pid
        tree.end(grace_s=0)
        assert stranger.poll() is None
        stranger.kill()


def test_an_orphan_is_found_by_its_mark_alone_also_inside_another_tree(tmp_path):
    outer, inner, other = new_mark(), new_mark(), new_mark()
    for name, env in (("gate", marked(marked(os.environ, outer), inner)), ("other", marked(os.environ, other))):
        subprocess.run(f"{sleeper(name)} &", shell=True, cwd=tmp_path, env=env, start_new_session=True)
    gate, bystander = pid_in(tmp_path / "gate"), pid_in(tmp_path / "other")
    ProcessTree(outer).end(grace_s=0)
    assert (alive(gate), alive(bystander)) == (False, True)
    ProcessTree(other).end(grace_s=0)


@pytest.mark.parametrize("way", ["{}; :", "env -i {}; :", "(env -i {} &); sleep 600"])
def test_a_process_is_hosted_by_its_own_mark_an_ancestors_or_its_sessions(tmp_path, way):
    mark = new_mark()
    env = marked({**os.environ, AGENT_MARK: "shop-1:w1"}, mark)
    ours, others = tmp_path / "ours", tmp_path / "others"
    (ours / "shop-1").mkdir(parents=True)
    (others / "shop").mkdir(parents=True)
    with subprocess.Popen(
        way.format(sleeper("pid")), shell=True, cwd=tmp_path, env=env, start_new_session=True
    ) as root:
        pid = pid_in(tmp_path / "pid")
        verdicts = is_hosted(pid, ours), is_hosted(pid, others), is_hosted(os.getpid(), ours)
        ProcessTree(mark, root.pid).end(grace_s=0)
    assert verdicts == (True, False, False)


async def test_a_child_has_its_size_folder_and_default_signals(host, tmp_path):
    ignored = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        child = await spawn(host, tmp_path, 'echo "$(stty size) $(pwd -P)"; read _; kill -HUP $$; echo survived')
    finally:
        signal.signal(signal.SIGHUP, ignored)
    exited = asyncio.get_running_loop().create_future()
    host.on_exit(lambda _, status: exited.set_result(status))
    await output_with(child, f"20 90 {tmp_path.resolve()}")
    os.write(child.fd, b"\n")
    assert await exited == -signal.SIGHUP


@pytest.mark.parametrize(
    ("argv", "folder", "cause"),
    [
        (["no-such-program"], ".", "no such program"),
        (["sh"], "gone", "does not exist"),
        (["./not-a-program"], ".", "Exec format error"),
        (["sh", "a\0b"], ".", "NUL"),
        (["sh", "\ud800"], ".", "not valid"),
        (["sh", "x" * 3_000_000], ".", "too long"),
        ([], ".", "empty command"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_failed_start_names_its_cause_and_leaves_nothing(host, tmp_path, argv, folder, cause):
    (tmp_path / "not-a-program").write_bytes(b"\x01\x02")
    (tmp_path / "not-a-program").chmod(0o755)
    me = psutil.Process()
    children, fds = set(me.children()), me.num_fds()
    with pytest.raises(Refusal, match=cause):
        await host.spawn("a", argv, cwd=str(tmp_path / folder), env=os.environ, cols=80, rows=24)
    assert set(me.children()) <= children
    assert me.num_fds() <= fds
    assert await host.children() == []


async def test_a_key_is_refused_while_it_runs_and_free_once_it_has_exited(host, tmp_path):
    exits = []
    host.on_exit(lambda *exit: exits.append(exit))
    first = await spawn(host, tmp_path, "read _")
    with pytest.raises(Refusal, match="running already"):
        await spawn(host, tmp_path, "true")
    os.write(first.fd, b"\n")
    await eventually(lambda: exits)
    second = await spawn(host, tmp_path, "read _")
    assert await host.children() == [second]


def test_an_ancestor_that_ends_during_the_search_does_not_stop_it(monkeypatch, tmp_path):
    real = psutil.Process.parent

    def parent(process):
        if process.pid != os.getpid():
            raise psutil.NoSuchProcess(process.pid)
        return real(process)

    env = {**os.environ, DECK_MARK: str(tmp_path), AGENT_MARK: "shop:w1"}
    with subprocess.Popen(["sleep", "999"], env=env, start_new_session=True) as child:
        wait_until(lambda: DECK_MARK in psutil.Process(child.pid).environ())
        monkeypatch.setattr(psutil.Process, "parent", parent)
        try:
            end_leftovers("shop", str(tmp_path))
            assert child.wait(60) < 0
        finally:
            child.kill()
