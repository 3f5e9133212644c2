"""Rows that run the same loop at two sizes, and compare what a landed task costs."""

import json
import subprocess
import time
from typing import NamedTuple

import psutil

from tests.bench.figures import Figure, beside
from tests.bench.stage import LOOPDECK, run, sandbox
from tests.runner.loops import add_task, landed, write_charter
from tests.support import git

WARM_UP = 3
"""The tasks that land before the count begins, by when the board has been read and each checkout has been made."""
BOARDS, BOARD_TASKS = (300, 3000), 20
FILES, FILES_TASKS = (5_000, 50_000), 4
PATIENCE_S = 900


class Cost(NamedTuple):
    app_s: float
    git_s: float
    """Of the app's children. Besides git, they are only the checks and the gate, which do nothing."""
    written_bytes: float


def _so_far(app):
    times = app.cpu_times()
    # By thread, since the figure of the whole process includes its children's.
    written = sum(_written(app.pid, thread.id) for thread in app.threads())
    return Cost(times.user + times.system, times.children_user + times.children_system, written)


def _written(pid, thread):
    try:
        with open(f"/proc/{pid}/task/{thread}/io") as counts:
            return next(int(line.split()[1]) for line in counts if line.startswith("wchar"))
    except (FileNotFoundError, ProcessLookupError):
        return 0


def _cost_per_task(repo, tasks, lanes):
    """With no terminal attached, as at night. The loop is stopped while it still has work."""
    write_charter(repo, gate="true", lanes=lanes)
    marks, deadline = [], time.monotonic() + PATIENCE_S
    try:
        run(repo, LOOPDECK, "start")
        app = psutil.Process(json.loads(run(repo, LOOPDECK, "status", "--json"))["deck"]["app_pid"])
        with subprocess.Popen([LOOPDECK, "run", "--headless"], cwd=repo, stdout=subprocess.PIPE, text=True) as running:
            count = 0
            for line in running.stdout:
                assert time.monotonic() < deadline, f"only {count} tasks landed"
                if " landed as " in line and (count := count + 1) in (WARM_UP, WARM_UP + tasks):
                    marks.append(_so_far(app))
                if len(marks) == 2:
                    running.terminate()
                    break
    finally:
        run(repo, LOOPDECK, "stop")
    assert len(landed(repo)) >= WARM_UP + tasks
    return Cost(*((after - before) / tasks for before, after in zip(*marks, strict=True)))


def _on_board(size):
    """Every task is open and admitted, and a third of them wait for another."""
    with sandbox(LOOPDECK_STANDIN="1") as repo:
        text = "The total is summed from the line items before tax is applied.\n" * 15
        for number in range(1, size + 1):
            needs = [number - 1] if number % 3 == 0 else []
            add_task(repo, number, f"{text}[[write f{number} {number}]]", needs=needs, labels=["cart"])
        return _cost_per_task(repo, BOARD_TASKS, lanes=2)


def big_board():
    small, large = map(_on_board, BOARDS)
    size, peer = f"board of {BOARDS[1]:,}", f"of {BOARDS[0]}"
    cpu_ms = [(cost.app_s + cost.git_s) * 1000 for cost in (large, small)]
    yield beside(f"CPU for each task, {size}", *cpu_ms, "ms", peer, 1.5)
    written_kb = [cost.written_bytes / 1000 for cost in (large, small)]
    yield beside(f"Written for each task, {size}", *written_kb, "KB", peer, 1.5)


def _with_files(count):
    with sandbox(LOOPDECK_STANDIN="1") as repo:
        # They are empty: git does not read an unchanged file, and some disks take minutes to free so many blocks.
        files = (f"M 644 inline src/{each // 1000}/{each // 25 % 40}/{each}.py\ndata 0\n" for each in range(count))
        head = "commit refs/heads/main\ncommitter A <a@localhost> 1 +0000\ndata <<END\nFiles\nEND\nfrom main^0\n"
        subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=head + "".join(files), text=True, check=True)
        git(repo, "reset", "-q", "--hard")
        # One after another, so that few copies of the files have to be written and deleted.
        for number in range(1, WARM_UP + FILES_TASKS + 2):
            add_task(repo, number, needs=[number - 1] if number > 1 else [])
        cost = _cost_per_task(repo, FILES_TASKS, lanes=1)
        return cost, min(_one_look_s(repo) for _ in range(3))


def _one_look_s(repo):
    """Git's CPU to see that no tracked file is edited."""
    before = psutil.Process().cpu_times()
    for _ in range(4):
        git(repo, "diff", "--quiet")
    after = psutil.Process().cpu_times()
    return (after.children_user + after.children_system - before.children_user - before.children_system) / 4


def many_files():
    (small, small_look_s), (large, large_look_s) = map(_with_files, FILES)
    size, peer = f"{FILES[1]:,} files", f"{FILES[0]:,}:"
    yield beside(f"Git's CPU for each task, {size}", large.git_s * 1000, small.git_s * 1000, "ms", peer, 3)
    for what, ours_s, theirs_s in (
        ("The app's CPU for each task", large.app_s, small.app_s),
        ("One `git diff` that finds nothing", large_look_s, small_look_s),
    ):
        yield Figure(what, f"{ours_s * 1000:.0f} ms; {peer} {theirs_s * 1000:.0f} ms; {ours_s / theirs_s:.2f}x")
