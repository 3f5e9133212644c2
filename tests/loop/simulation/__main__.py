"""Run the simulation over many seeds, or show one."""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.loop.simulation.gating import REASONS, Stacks
from tests.loop.simulation.pull_world import PullWorld
from tests.loop.simulation.world import World, simulate

CHUNK = 250


def tally(kind, seeds):
    counts = Counter()
    for seed in seeds:
        world = simulate(seed, kind=kind)
        counts.update(work.phase.value for work in world.state.works.values())
        counts.update(merged=sum(road.says_merged for road in world.roads.values()))
        counts.update(steps=world.steps, restarts=world.lifetime)
        counts += world.stacks.seen + world.gate_runs.reasons
    return counts


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.loop.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many to run, from 0")
    parser.add_argument("--jobs", type=int, help="processes to use (default: one per core)")
    parser.add_argument("--seed", type=int, help="print every event and effect of this one")
    parser.add_argument("--pulls", action="store_true", help="land by pull request")
    arguments = parser.parse_args()
    kind = PullWorld if arguments.pulls else World
    if arguments.seed is not None:
        simulate(arguments.seed, trace=True, kind=kind)
        return
    # A worker finds the function by its module's name, which `__main__` is not.
    from tests.loop.simulation.__main__ import tally

    began, seeds = time.monotonic(), range(arguments.seeds)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        counts = sum(
            pool.map(partial(tally, kind), (seeds[start : start + CHUNK] for start in seeds[::CHUNK])), Counter()
        )
    summary = ", ".join(f"{counts[name]:,} {name}" for name in ("steps", "restarts", "landed", "parked", "merged"))
    print(f"{arguments.seeds:,} seeds held every invariant in {time.monotonic() - began:.0f} s: {summary}")
    for title, names in (("Stacked batches", Stacks.EVENTS), ("Trees gated again", REASONS)):
        print(f"{title}:", *(f"{counts[name]:9,} {name}" for name in names), sep="\n")


if __name__ == "__main__":
    main()
