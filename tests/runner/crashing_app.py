"""The app, killed once at the point that CRASH_AT names. Each point that it passes is written to CRASH_LOG.

Points count once there is a file named `counting` beside that.
"""

import os
import runpy
import signal
import threading
from collections import Counter
from pathlib import Path

from loopdeck.board.backlog import source
from loopdeck.repo import git
from loopdeck.runner.engine import LoopRunner
from loopdeck.runner.goal.engine import GoalRunner
from loopdeck.runner.single_merge import MergeRunner

LOG = Path(os.environ["CRASH_LOG"])
DONE = LOG.with_name("crashed")
passed, lock = Counter(), threading.Lock()


def reach(when, what):
    if not LOG.with_name("counting").exists():
        return
    with lock:
        passed[when, what] += 1
        point = f"{when} {what} {passed[when, what]}"
        with LOG.open("a") as log:
            log.write(f"{point}\n")
        if point == os.environ["CRASH_AT"] and not DONE.exists():
            DONE.touch()
            if os.environ["CRASH_KEEPER"]:
                os.kill(os.getppid(), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)


def around(function, name):
    def wrapped(*args, **options):
        reach("before", name(*args))
        result = function(*args, **options)
        reach("after", name(*args))
        return result

    return wrapped


def around_effects(function, road):
    async def wrapped(runner, effect, *args):
        reach("before", road + effect.type)
        result = await function(runner, effect, *args)
        reach("after", road + effect.type)
        return result

    return wrapped


git.Git.write = around(git.Git.write, lambda self, *args: f"git-{git._name(args)}")
source.edit_task = around(source.edit_task, lambda *args: "board-edit")
for road, runner in (("", LoopRunner), ("goal-", GoalRunner), ("merge-", MergeRunner)):
    runner._perform = around_effects(runner._perform, road)
runpy.run_module("loopdeck.cli.serve", run_name="__main__")
