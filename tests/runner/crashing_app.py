"""The app, killed once at the point that CRASH_AT names. Each point that it passes is written to CRASH_LOG."""

import os
import runpy
import signal
import threading
from collections import Counter
from pathlib import Path

from loopdeck.repo import git
from loopdeck.runner import board, perform

LOG = Path(os.environ["CRASH_LOG"])
DONE = LOG.with_name("crashed")
passed, lock = Counter(), threading.Lock()


def reach(when, what):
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


def around_effects(function):
    async def wrapped(hands, effect, *args):
        reach("before", effect.type)
        result = await function(hands, effect, *args)
        reach("after", effect.type)
        return result

    return wrapped


git.Git.write = around(git.Git.write, lambda self, *args: f"git-{git._name(args)}")
board.edit_task = around(board.edit_task, lambda *args: "board-edit")
perform.Hands.perform = around_effects(perform.Hands.perform)
runpy.run_module("loopdeck.cli.serve", run_name="__main__")
