"""Runs a deck with 30 busy agents, their dialogs, typing and a loop, and fails if its memory or descriptors grow."""

import argparse
import sys
import time
from statistics import median
from typing import NamedTuple

from tests.bench.commands import lay_out_loop
from tests.bench.panes import LETTERS
from tests.bench.stage import AGENTS, LOOPDECK, Deck, run, staged

LANES, TASK_S = 4, 15
SAMPLES = 120
PRINTED = 20
MAX_GROWTH_MB = 4
MAX_GROWTH_FDS = 4


class Sample(NamedTuple):
    app_mb: float
    keeper_mb: float
    app_fds: int
    keeper_fds: int
    threads: int
    landed: int


def _sample(deck):
    app, keeper = deck.servers
    landed = len(deck.call("status")["loop"]["landed"])
    sizes = (process.memory_info().rss / 1e6 for process in deck.servers)
    return Sample(*sizes, app.num_fds(), keeper.num_fds(), app.num_threads(), landed)


def _use(deck, number):
    name = AGENTS[number % len(AGENTS)]
    deck.order([name], f"ask marker{number}x")
    deck.expect([name], "permission")
    deck.window.type(letter := LETTERS[number % len(LETTERS)])
    deck.window.see(letter)
    deck.order([name], "work")
    deck.expect(AGENTS, "working")


def faults(samples):
    """The last quarter against the second. In the first, caches and thread pools fill."""
    quarter = len(samples) // 4
    early, late = samples[quarter : 2 * quarter], samples[-quarter:]
    limits = dict.fromkeys(("app_mb", "keeper_mb"), MAX_GROWTH_MB)
    limits |= dict.fromkeys(("app_fds", "keeper_fds"), MAX_GROWTH_FDS)
    for name, limit in limits.items():
        before, after = (median(getattr(sample, name) for sample in part) for part in (early, late))
        print(f"{name}: {before:.1f} in the second quarter, {after:.1f} in the last; may grow by {limit}")
        if after - before > limit:
            yield f"{name} grew by {after - before:.1f}"
    if late[-1].landed == late[0].landed:
        yield "the loop landed nothing in the last quarter"


def soak(seconds):
    samples = []
    with staged(Deck, LOOPDECK_STANDIN="1") as deck:
        deck.add_agents(AGENTS)
        deck.order(AGENTS[:1], "tools")
        deck.order(AGENTS, "work")
        lay_out_loop(deck.repo, int(seconds / TASK_S + 2) * LANES, LANES, TASK_S)
        run(deck.repo, LOOPDECK, "run")
        print("minute", *(f"{name:>10}" for name in Sample._fields))
        began = time.monotonic()
        for number in range(1, SAMPLES + 1):
            _use(deck, number)
            deck.window.watch(began + seconds * number / SAMPLES - time.monotonic())
            samples.append(_sample(deck))
            if number % (SAMPLES // PRINTED) == 0:
                minute = (time.monotonic() - began) / 60
                print(f"{minute:6.1f}", *(f"{round(value, 1):10}" for value in samples[-1]), flush=True)
        errors = deck.paths.log.read_text().count("Traceback")
    return [*faults(samples), *[f"the deck's log has {errors} tracebacks"] * bool(errors)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.bench.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    if found := soak(parser.parse_args().minutes * 60):
        sys.exit(f"FAILED: {'; '.join(found)}")
    print("Passed: memory and descriptors are flat.")
