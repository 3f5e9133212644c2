"""For the crash matrix: an agent's merge, a loop's task and a goal stand in the landing queue, and are let go."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.runner.loops import add_task, configure, statuses, write_charter
from tests.support import commit, git, loopdeck, make_repo, wait_until, worktrees_of

# The work of `first` holds the turn until the others have lined up, and then fails.
GATE = """\
if [ -e first ]; then until [ -e {folder}/counting ]; do sleep 0.05; done; exit 1; fi
git rev-parse HEAD >>{folder}/gated
"""
EXPECTED = {
    "moves": ["fix", "f1", "goal"],
    "ungated": [],
    "board": {"T-1": "Done"},
    "unmerged": ("", ""),
    "queue": [],
    "status": "?? backlog/",
}


def run(folder, env, start):
    repo = make_repo(folder / "shop")
    commit(repo, {"gate.sh": GATE.format(folder=folder)})
    configure(Path.home(), "[loop]\ngates_at_once = 2\n")
    add_task(repo, 1)
    write_charter(repo, gate="sh gate.sh", lane_gate="true")
    (folder / "scripts.json").write_text("{}")
    env["LOOPDECK_STANDIN"], clients = str(folder / "scripts.json"), []

    def status():
        return json.loads(loopdeck(repo, "status", "--json", env=env, check=False).stdout or "{}")

    def in_line():
        (database,) = Path.home().rglob("loopdeck/**/*.db")
        with closing(sqlite3.connect(database)) as db:
            rows = db.execute("SELECT data FROM documents WHERE kind = 'landing'").fetchall()
        return [name for (data,) in rows for line in ("landing", "waiting") for name in json.loads(data)[line]]

    def worktree_of(name):
        return next(worktrees_of(repo).glob(f"*{name}*"))

    def line_up(*command):
        ahead, quiet = len(in_line()), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        clients.append(subprocess.Popen([sys.executable, "-m", "loopdeck", *command], cwd=repo, env=env, **quiet))
        wait_until(lambda: len(in_line()) > ahead, status, 120)

    def is_over():
        start(repo)
        return [goal["state"] for goal in status().get("goals", ())] == ["merged"]

    try:
        start(repo)
        loopdeck(repo, "goal", "[[write goal 1]]", "--check", "test -f goal", "--provider", "standin", "-y", env=env)
        (card,) = wait_until(lambda: [item for item in status()["inbox"] if item["kind"] == "merge"], status, 120)
        for name in ("first", "fix"):
            loopdeck(repo, "new", name, "--provider", "standin", env=env)
            (worktree_of(name) / name).write_text("1\n")
            line_up("merge", name, "--yes")
        line_up("run", "--headless")
        line_up("answer", card["id"], "yes")
        (folder / "counting").touch()
        wait_until(is_over, status, 120)
        if loopdeck(repo, "run", "--headless", env=env, check=False).returncode:
            loopdeck(repo, "run", "--headless", env=env)
        moves, worktree = git(repo, "reflog", "--format=%H", "main").split()[-3::-1], worktree_of("fix")
        return {
            "moves": [git(repo, "diff", "--name-only", f"{move}^", move) for move in moves],
            "ungated": [move for move in moves if move not in (folder / "gated").read_text()],
            "board": statuses(repo),
            "unmerged": (git(worktree, "log", "main..HEAD"), git(worktree, "status", "--porcelain")),
            "queue": in_line(),
            "status": git(repo, "status", "--porcelain"),
        }
    finally:
        for client in clients:
            client.kill()
            client.wait()
        loopdeck(repo, "stop", env=env, check=False)
