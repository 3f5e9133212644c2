"""The emulator beside stock pyte, on recordings of the real agents."""

import contextlib
import gzip
import time
from pathlib import Path

import pyte

from loopdeck.terminal.emulator import Emulator
from tests.bench.figures import Figure

RECORDINGS = Path(__file__).parents[1] / "terminal/fixtures"
COLS, ROWS = 60, 24
READ_BYTES = 4096
ROUNDS = 5
ROUND_S = 0.1


def _stock_pyte():
    stream = pyte.ByteStream(pyte.Screen(COLS, ROWS))

    def feed(data):
        # It raises on some sequences that agents send. Losing the rest of that read only flatters it.
        with contextlib.suppress(TypeError):
            stream.feed(data)

    return feed


def _mb_per_s(feed, reads):
    began, fed = time.process_time(), 0
    while (spent_s := time.process_time() - began) < ROUND_S:
        for data in reads:
            feed(data)
            fed += len(data)
    return fed / spent_s / 1e6


def throughput():
    for provider in ("claude", "codex", "pi"):
        data = b"".join(gzip.decompress(path.read_bytes()) for path in sorted(RECORDINGS.glob(f"{provider}--*.gz")))
        reads = [data[start : start + READ_BYTES] for start in range(0, len(data), READ_BYTES)]
        rounds = [(_mb_per_s(Emulator(COLS, ROWS).feed, reads), _mb_per_s(_stock_pyte(), reads)) for _ in range(ROUNDS)]
        ours, theirs = map(max, zip(*rounds, strict=True))
        result = f"{ours:.3g} MB/s; pyte {theirs:.3g} MB/s; {ours / theirs:.1f}x"
        yield Figure(f"Emulator, {provider} recordings", result, "at least 8x", ours >= 8 * theirs)
