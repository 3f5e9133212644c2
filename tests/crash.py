"""Kills the app before and after each effect, git write and board write of two scenes, in turn.

    python -m tests.crash [--reboot] [--jobs N] [WORD]

In `loop`, a loop has two lanes, a repair, a conflict and a push. In `roads`, a merge, a loop and a goal want the target
at once. Every run of a scene has to end with the same commits on main and the same board. With --reboot the keeper is
killed too, and the agents with it. WORD selects the points that contain it, such as `roads: after git-merge`.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.landing import crash_scene
from tests.runner.loops import add_remote, add_task, closeout, landed, write_charter
from tests.support import GITCONFIG, git, loopdeck, make_repo

START = "from loopdeck.cli import client, lifecycle; lifecycle.ensure_deck(client.here(), 'tests.runner.crashing_app')"
# A lane looks at its worktree and at what it was told, so being prompted twice or cut short changes nothing.
WORK = """\
scene=$(dirname "$0")
case $PWD in
*w1) until [ -e ../loop1-w2/f2 ]; do sleep 0.05; done
     echo 1 >f1; echo one >shared; [ "$1" = repair ] && touch "$scene/told"
     if [ -e "$scene/told" ]; then rm -f broken; else touch broken; fi ;;
*) echo 2 >f2; until [ -e "$scene/shop/f1" ]; do sleep 0.05; done
   if [ -e f1 ]; then echo one two >shared; else echo two >shared; fi ;;
esac
"""


class Point(NamedTuple):
    name: str
    reboot: bool = False
    scene: str = "loop"

    def __str__(self):
        return f"{self.scene}: {self.name}{', with the keeper' if self.reboot else ''}"


SAMPLE = [
    Point("after git-merge 1"),
    Point("after git-cherry-pick 3", reboot=True),
    Point("after merge-move_target 1", scene="roads"),
]
AFTER_THE_LOOP = {
    "files": {"README.md": "# Shop", "f1": "1", "f2": "2", "shared": "one two"},
    "subjects": ["Task 2", "Task 1", "Start"],
    "trailers": ["T-1", "T-2"],
    "pushed": True,
    "board": [("Done", 1), ("Done", 1)],
    "closeout": ["T-1", "T-2"],
    "worktrees": 1,
    "status": "?? backlog/",
}


EXPECTED = {"loop": AFTER_THE_LOOP, "roads": crash_scene.EXPECTED}


def run_scene(folder, point):
    """How it ended, and whether the app was killed on the way."""
    env = os.environ | {
        "PYTHONPATH": str(Path(__file__).parent.parent),
        "CRASH_LOG": str(folder / "points"),
        "CRASH_AT": point.name,
        "CRASH_KEEPER": "1" if point.reboot else "",
    }

    def start(repo):
        subprocess.run([sys.executable, "-c", START], cwd=repo, env=env, check=False)

    outcome = crash_scene.run(folder, env, start) if point.scene == "roads" else _run_loop(folder, point, env)
    return outcome, (folder / "crashed").exists()


def _run_loop(folder, point, env):
    (folder / "counting").touch()
    repo = make_repo(folder / "shop")
    remote = add_remote(repo)
    for number in (1, 2):
        add_task(repo, number, "Do it.")
    write_charter(repo, land="push")
    (folder / "work.sh").write_text(WORK)
    scripts = {"fails on your work": f"[[run sh {folder}/work.sh repair]]", "": f"[[run sh {folder}/work.sh]]"}
    (folder / "scripts.json").write_text(json.dumps(scripts))
    env = env | {"LOOPDECK_STANDIN": str(folder / "scripts.json")}
    try:
        subprocess.run([sys.executable, "-c", START], cwd=repo, env=env, check=True)
        if (first := loopdeck(repo, "run", "--headless", env=env, check=False)).returncode:
            assert point.reboot, first.stderr
            loopdeck(repo, "run", "--headless", env=env)
    finally:
        loopdeck(repo, "stop", env=env, check=False)
    return _outcome(repo, remote)


def _outcome(repo, remote):
    tasks = [path.read_text() for path in sorted(repo.glob("backlog/tasks/*.md"))]
    names = git(repo, "ls-tree", "-r", "--name-only", "main").split()
    return {
        "files": {name: git(repo, "show", f"main:{name}") for name in names},
        "subjects": git(repo, "log", "--format=%s", "main").split("\n"),
        "trailers": landed(repo),
        "pushed": git(remote, "rev-parse", "main") == git(repo, "rev-parse", "main"),
        "board": [(re.search(r"status: (.*)", text)[1], text.count("Landed by")) for text in tasks],
        "closeout": re.findall(r"(?m)^- (T-\d)", closeout(repo).partition("## Parked")[0]),
        "worktrees": len(git(repo, "worktree", "list").splitlines()),
        "status": git(repo, "status", "--porcelain"),
    }


def _alone(point):
    """One run, in a HOME of its own: what went wrong, whether the app was killed, and the points that it passed."""
    with tempfile.TemporaryDirectory(prefix="crash") as name:
        folder = Path(name).resolve()
        (folder / ".gitconfig").write_text(GITCONFIG)
        for variable in [each for each in os.environ if each.startswith(("XDG_", "GIT_", "LOOPDECK_"))]:
            del os.environ[variable]
        os.environ.update(HOME=str(folder), GIT_CONFIG_NOSYSTEM="1")
        try:
            outcome, crashed = run_scene(folder, point)
            fault = "" if outcome == EXPECTED[point.scene] else str(outcome)
        except (AssertionError, OSError, subprocess.SubprocessError) as error:
            fault, crashed = repr(error), True
        if fault:
            fault += "\n" + loopdeck(folder / "shop", "log", check=False).stdout
            fault += "".join(log.read_text() for log in folder.rglob("deck.log"))
        (folder / "points").touch()
        return fault, crashed, (folder / "points").read_text().splitlines()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reboot", action="store_true")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("word", nargs="?", default="")
    options = parser.parse_args()
    points = []
    for scene in [name for name in EXPECTED if options.word.startswith(f"{name}:")] or EXPECTED:
        fault, _, names = _alone(Point("", scene=scene))
        if fault:
            sys.exit(f"The scene `{scene}` fails without any crash: {fault}")
        points += [Point(name, options.reboot, scene) for name in names if options.word in f"{scene}: {name}"]
    killed = failed = 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for point, (fault, crashed, _) in zip(points, pool.map(_alone, points), strict=True):
            killed, failed = killed + crashed, failed + bool(fault)
            print(f"{point}: {f'FAILED {fault}' if fault else 'same end' if crashed else 'not reached'}", flush=True)
    print(f"{len(points)} points, {killed} kills, {failed} failures")
    sys.exit(1 if failed or not killed else 0)


if __name__ == "__main__":
    main()
