"""Rows that time a command from its start."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from loopdeck.store.paths import state_home
from tests.bench.figures import Figure, beside
from tests.bench.stage import LOOPDECK, Window, run, sandbox
from tests.runner.loops import add_task, landed, write_charter
from tests.terminal.keeper.support import SOURCE

STARTS = 11
EMPTY_APP = Path(__file__).with_name("empty_app.py")
KEEPING_IT = "from loopdeck.cli import lifecycle, main; lifecycle.APP = 'tests.bench.empty_app'; main.main()"
TASKS, LANES, TASK_S = 80, 8, 5
BOARDS = (300, 3000)
RIG = Path(__file__).parents[1] / "rig/with_agents.py"


def _seconds(cwd, *command):
    began = time.perf_counter()
    run(cwd, *command)
    return time.perf_counter() - began


def _ms_until(texts, cwd, *command):
    times, began = [], time.perf_counter()
    window = Window(list(command), cwd)
    try:
        for text in texts:
            window.see(text)
            times.append((time.perf_counter() - began) * 1000)
        return times
    finally:
        window.close()


def _starts(repo):
    times = _ms_until(["No agents yet"], repo, sys.executable, str(EMPTY_APP))
    try:
        times += _ms_until(["Opening the deck", "No agents yet"], repo, LOOPDECK)
        time.sleep(0.5)
        times += _ms_until(["No agents yet"], repo, LOOPDECK)
        run(repo, LOOPDECK, "stop")
        times += _ms_until(["No agents yet"], repo, "env", f"PYTHONPATH={SOURCE}", sys.executable, "-c", KEEPING_IT)
    finally:
        run(repo, LOOPDECK, "stop")
    return times


def start():
    with sandbox() as repo:
        # A first run also draws the welcome.
        state_home().mkdir(parents=True)
        (state_home() / "welcomed").touch()
        empty, opening, cold, attached, floor = map(median, zip(*(_starts(repo) for _ in range(STARTS)), strict=True))
    yield beside("First frame, deck running", attached, empty, "ms", "empty Textual", 1.5)
    yield beside("No deck running: the opening notice", opening, empty, "ms", "empty Textual", 1.5)
    yield beside("No deck running: the working deck", cold, empty, "ms", "empty Textual", 2.8)
    yield Figure("The empty app itself behind a keeper", f"{floor:.0f} ms; {floor / empty:.2f}x")


def status():
    with sandbox() as repo:
        try:
            run(repo, LOOPDECK, "start")
            commands = (LOOPDECK, "status"), (sys.executable, "-c", "pass")
            rounds = [[_seconds(repo, *command) * 1000 for command in commands] for _ in range(21)]
        finally:
            run(repo, LOOPDECK, "stop")
    ours, theirs = map(median, zip(*rounds, strict=True))
    yield beside("`loopdeck status`", ours, theirs, "ms", "python -c pass", 8)


def lay_out_loop(repo, tasks, lanes, task_s):
    for number in range(1, tasks + 1):
        add_task(repo, number, f"[[wait {task_s}]] [[write f{number} {number}]]")
    write_charter(repo, gate="true", lanes=lanes)


def loop():
    with sandbox(LOOPDECK_STANDIN="1") as repo:
        lay_out_loop(repo, TASKS, LANES, TASK_S)
        try:
            window = Window([LOOPDECK], repo)
            window.see("help")
            began = time.perf_counter()
            with subprocess.Popen([LOOPDECK, "run", "--headless"], cwd=repo, stdout=subprocess.DEVNULL) as running:
                while running.poll() is None:
                    window.watch(0.05)
            seconds = time.perf_counter() - began
            window.close()
        finally:
            run(repo, LOOPDECK, "stop")
        assert len(landed(repo)) == TASKS, f"only {len(landed(repo))} tasks landed"
    yield beside(f"{TASKS} tasks of {TASK_S} s on {LANES} lanes", seconds, TASKS * TASK_S / LANES, "s", "ideal", 1.15)


def _time_boards():
    """Runs inside the rig, where `backlog` is."""
    times = []
    with sandbox() as repo:
        for first, size in zip((0, *BOARDS), BOARDS, strict=False):
            for number in range(first + 1, size + 1):
                text = "The total is summed from the line items before tax is applied.\n" * 15
                needs = [number - 1] if number % 3 == 0 else []
                add_task(repo, number, text, needs=needs, criteria=["It adds up", "It is tested"], labels=["cart"])
            commands = (LOOPDECK, "board"), ("backlog", "task", "list", "--plain")
            for command in commands:
                assert run(repo, *command).count(b"Task ") == size, f"{command} does not list every task"
            times.append([median(_seconds(repo, *command) for _ in range(3)) for command in commands])
    return times


def board():
    inside = [sys.executable, str(RIG), sys.executable, "-m", __name__]
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    times = json.loads(subprocess.run(inside, env=environment, check=True, stdout=subprocess.PIPE).stdout)
    for size, (ours, theirs) in zip(BOARDS, times, strict=True):
        yield beside(f"A board of {size:,} tasks", ours, theirs, "s", "backlog", 1)
    growth, more = times[1][0] / times[0][0], BOARDS[1] / BOARDS[0]
    yield Figure(f"{more:g} times the tasks", f"{growth:.1f} times as long", "linear", growth <= more)


if __name__ == "__main__":
    print(json.dumps(_time_boards()))
