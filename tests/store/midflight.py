"""Decks in mid-flight, as a released loopdeck left them: the store, the repository, its worktrees and run directory.

To record those of a release: `python -m tests.store.midflight PATH/TO/ITS/loopdeck tests/store/fixtures/VERSION`.
"""

import io
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from loopdeck.store.paths import DeckPaths
from tests.runner.loops import add_task, configure, write_charter
from tests.support import GITCONFIG, make_repo, wait_until

WAIT_FOR_GO = "[[until ../../../../go]]" * 2
"""For a file beside the repository. Twice, because a stand-in that is resumed skips the step that it was in."""
LEFT_OUT = ("deck.db*", "deck.lock", "deck.log", "*.sock", "*.sample", "screen")
"""The saved screens are compressed, and could hide a path."""


class Release:
    """Runs the commands of another installation."""

    def __init__(self, command, repo, env):
        self.command, self.repo, self.env = command, repo, env

    def __call__(self, *args, check=True):
        done = subprocess.run(
            [*self.command, *args],
            cwd=self.repo,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, f"{args}: {done.stdout}{done.stderr}"
        return done

    def status(self):
        return json.loads(self("status", "--json").stdout)

    def until(self, condition):
        return wait_until(lambda: condition(self.status()), self.status, timeout=240)

    def until_file(self, pattern):
        self.until(lambda _: list(self.repo.parent.glob(pattern)))

    def until_card(self, kind):
        self.until(lambda status: any(item["kind"] == kind for item in status["inbox"]))


def paused_loop(cli):
    add_task(cli.repo, 1, f"[[write half 1]]{WAIT_FOR_GO}[[run mv half f1]]")
    add_task(cli.repo, 2)
    write_charter(cli.repo, lanes=1)
    cli("run")
    cli("new", "login", "--provider", "standin", "--prompt", "[[write login.py draft]]")
    cli.until_file("shop/.loopdeck/worktrees/*/half")
    cli.until_file("shop/.loopdeck/worktrees/*/login.py")
    cli("pause")


def parked_task(cli):
    add_task(cli.repo, 1, f"[[run test -e half && mv half f1 || touch half]]{WAIT_FOR_GO}")
    add_task(cli.repo, 2, f"[[write f2 2]]{WAIT_FOR_GO}")
    write_charter(cli.repo)
    cli("run")
    cli.until_file("shop/.loopdeck/worktrees/*/half")
    cli.until_file("shop/.loopdeck/worktrees/*/f2")
    cli("park", "T-1")
    cli.until(lambda status: len(status["agents"]) == 1)


def waiting_merge(cli):
    add_task(cli.repo, 1)
    write_charter(cli.repo, land="ask")
    cli("run")
    cli.until_card("merge")


def batch_in_gate(cli):
    add_task(cli.repo, 1)
    write_charter(cli.repo, gate='test ! -e f1 || test -z "$HOLD" || { touch "$HOLD"; sleep 999; }')
    cli("run")
    cli.until_file("held")


def open_question(cli):
    add_task(cli.repo, 1, r"[[write half 1]][[say QUESTION: Cents or euros?]][[next]][[run mv half f1]]")
    write_charter(cli.repo)
    cli("run")
    cli.until(lambda status: "Cents or euros?" in json.dumps(status["inbox"]))


def goal_at_work(cli):
    text = f"Greet [[write half hi]]{WAIT_FOR_GO}[[run mv half greeting]]"
    cli("goal", text, "--check", "grep -q hi greeting", "--provider", "standin", "--yes")
    cli.until_file("shop/.loopdeck/worktrees/*/half")


def goal_waiting_to_merge(cli):
    cli("goal", "Greet [[write greeting hi]]", "--check", "grep -q hi greeting", "--provider", "standin", "--yes")
    cli.until_card("merge")


SCENES = (paused_loop, parked_task, waiting_merge, batch_in_gate, open_question, goal_at_work, goal_waiting_to_merge)


def _places(repo):
    """What differs from one machine to the next, by the mark that stands for it in a fixture."""
    paths = DeckPaths.find(repo)
    return {b"@STATE@": bytes(paths.state), b"@REPO@": bytes(repo), b"@DECK@": paths.id.encode()}


def pack(repo, archive):
    """Copies a deck while it runs, so the fixture is what a power cut would leave."""
    paths = DeckPaths.find(repo)
    with closing(sqlite3.connect(f"file:{paths.database}?mode=ro", uri=True)) as db:
        db.execute("BEGIN")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        dump = "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};"])
    files = {"state/deck.sql": (dump.encode(), 0o600)}
    for top, folder in (("repo", repo), ("state", paths.state)):
        for path in sorted(folder.rglob("*")):
            if not any(map(path.match, LEFT_OUT)):
                data = None if path.is_dir() else path.read_bytes()
                files[f"{top}/{path.relative_to(folder)}"] = data, path.stat().st_mode & 0o777
    with tarfile.open(archive, "w:xz") as tar:
        for name, (data, mode) in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode, entry.type = mode, tarfile.DIRTYPE if data is None else tarfile.REGTYPE
            data = data or b""
            for mark, place in _places(repo).items():
                data = data.replace(place, mark)
            assert bytes(repo.parent) not in data and b"/bin/python" not in data, f"{name} names this machine"
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))


def unpack(archive, repo):
    (repo / ".git").mkdir(parents=True)
    (repo / ".git/HEAD").touch()
    paths, places = DeckPaths.find(repo), _places(repo)
    paths.create()
    with tarfile.open(archive) as tar:
        for entry in tar:
            top, _, name = entry.name.partition("/")
            path = {"repo": repo, "state": paths.state}[top] / name
            if entry.isdir():
                path.mkdir(exist_ok=True)
                continue
            data = tar.extractfile(entry).read()
            for mark, place in places.items():
                data = data.replace(mark, place)
            path.write_bytes(data)
            path.chmod(entry.mode)
    with closing(sqlite3.connect(paths.database)) as db:
        db.executescript((paths.state / "deck.sql").read_text())


def record(program, folder):
    folder.mkdir(exist_ok=True)
    for scene in SCENES:
        with tempfile.TemporaryDirectory() as base:
            home = Path(base).resolve()
            (home / ".gitconfig").write_text(GITCONFIG)
            path = os.environ["PATH"]
            os.environ.clear()
            os.environ.update(PATH=path, HOME=str(home), HOLD=str(home / "held"), LOOPDECK_STANDIN="1")
            # Inside the repository, where `pack` finds them.
            configure(home, 'worktrees = ".loopdeck/worktrees"\n')
            cli = Release([program], make_repo(home / "shop"), os.environ)
            try:
                cli("start")
                scene(cli)
                pack(cli.repo, folder / f"{scene.__name__}.tar.xz")
            finally:
                cli("stop", check=False)


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2]).absolute())
