"""Run the simulation over many seeds, or show one."""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.loop.simulation.world import simulate

CHUNK = 250


def tally(seeds):
    counts = Counter()
    for seed in seeds:
        world = simulate(seed)
        counts.update(work.phase.value for work in world.state.works.values())
        counts.update(merged=sum(road.says_merged for road in world.roads.values()))
        counts.update(steps=world.steps, restarts=world.lifetime)
    return counts


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.loop.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000, help="how many to run, from 0")
    parser.add_argument("--jobs", type=int, help="processes to use (default: one per core)")
    parser.add_argument("--seed", type=int, help="print every event and effect of this one")
    arguments = parser.parse_args()
    if arguments.seed is not None:
        simulate(arguments.seed, trace=True)
        return
    # A worker finds the function by its module's name, which `__main__` is not.
    from tests.loop.simulation.__main__ import tally

    began, seeds = time.monotonic(), range(arguments.seeds)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        counts = sum(pool.map(tally, (seeds[start : start + CHUNK] for start in seeds[::CHUNK])), Counter())
    summary = ", ".join(f"{counts[name]:,} {name}" for name in ("steps", "restarts", "landed", "parked", "merged"))
    print(f"{arguments.seeds:,} seeds held every invariant in {time.monotonic() - began:.0f} s: {summary}")


if __name__ == "__main__":
    main()
