"""Measures the installed loopdeck against its targets. docs/performance.md has the methods and the last results."""

import argparse
import os
import platform

from tests.bench import commands, emulator, gate, hub, night, panes, scale, sizes
from tests.bench.replay.run import replay

_ALL = (
    *(panes.echo, panes.busy, panes.idle, panes.dialog, panes.scrollback, emulator.throughput),
    *(commands.start, commands.status, commands.loop, commands.board, gate.gate, hub.hub, replay),
    *(sizes.stop, sizes.transcript),
    *(scale.big_board, scale.many_files),
    night.night,
)
ROWS = {row.__name__: row for row in _ALL}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"by default all of: {', '.join(ROWS)}")
    names = parser.parse_args().rows or list(ROWS)
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}. There are: {', '.join(ROWS)}")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n")
    missed = 0
    for name in names:
        for figure in ROWS[name]():
            print(figure, flush=True)
            missed += not figure.met
    print(f"\nTargets missed: {missed}")


main()
