"""What holds for any output. A failure names its seed."""

import sys
import tracemalloc
from random import Random

import pytest

from loopdeck.terminal.emulator import Emulator
from loopdeck.terminal.emulator.row import is_wrapped, packed_text
from loopdeck.terminal.emulator.stream import MAX_SEQUENCE
from tests.terminal.generate import check, noise, split


def outcome(chunks, size):
    replies = []
    emulator = Emulator(*size, reply=replies.append, scrollback=50)
    for chunk in chunks:
        emulator.feed(chunk)
    check(emulator)
    return emulator.snapshot(), emulator.save(), replies


def test_any_bytes_split_anywhere_give_the_same_screen():
    for seed in range(200):
        random = Random(seed)
        data, size = noise(random), (random.randint(1, 14), random.randint(1, 6))
        assert outcome([data], size) == outcome(split(random, data), size), f"seed {seed}"


def test_words_that_are_placed_by_column_give_the_same_screen_in_one_read_as_byte_by_byte():
    between = ["\r\n", "\r", "\x1b[K", "\x1b[G", "\x1b[44m", "\x1b[m", "\x1b[m", "\x1b[4h", "\x1b[4l", "\x1b[?7l"]
    for seed in range(100):
        random, text = Random(seed), ""
        for _ in range(8):
            column = random.randint(0, 8)
            for word in random.choices(["a", "the", "total", "", "é", "日本"], [5, 5, 5, 1, 1, 1], k=6):
                text += f"\x1b[{column}G{word}"
                column += len(word) + random.choice([1, 1, 1, 1, 0, 2])
            text += "".join(random.choices(between, k=2))
        whole, single = Emulator(20, 4), Emulator(20, 4)
        whole.feed(text.encode())
        for byte in text.encode():
            single.feed(bytes([byte]))
        assert whole.save() == single.save(), seed


def test_any_screen_can_be_resized_saved_and_restored():
    for seed in range(100):
        random, emulator = Random(seed), Emulator(10, 5, scrollback=20)
        for _ in range(6):
            emulator.feed(noise(random, 80))
            emulator.resize(random.randint(0, 14), random.randint(0, 6))
            check(emulator)
            restored = Emulator(emulator.cols, emulator.rows)
            assert restored.restore(saved := emulator.save()) and restored.save() == saved, f"seed {seed}"


def test_resizing_loses_no_text():
    for seed in range(100):
        random, emulator = Random(seed), Emulator(20, 5)
        lines = ["".join(random.choices("ab c日👩", k=random.randint(0, 50))) + "." for _ in range(40)]
        emulator.feed("\r\n".join(lines).encode())
        for _ in range(5):
            emulator.resize(random.randint(2, 40), random.randint(1, 10))
        check(emulator)
        rows = [*emulator.screen.history, *(row.pack() for row in emulator.screen.rows)]
        text = "".join(packed_text(row) + ("" if is_wrapped(row) else "\n") for row in rows)
        assert text.rstrip("\n").split("\n") == lines, f"seed {seed}"


@pytest.mark.parametrize("opening", [b"\x1b]0;", b"\x1bP", b"\x1b_", b"\x1b["])
def test_an_endless_sequence_takes_bounded_memory_and_is_dropped(opening):
    emulator, chunk = Emulator(10, 2), b"1" * 65536
    tracemalloc.start()
    try:
        emulator.feed(opening)
        for _ in range(8 * MAX_SEQUENCE // len(chunk)):
            emulator.feed(chunk)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    emulator.feed(b"\x1b\\after")
    assert peak < 2 * MAX_SEQUENCE
    assert (emulator.snapshot().rows, emulator.snapshot().title) == (("after", ""), "")


def test_an_absurd_count_is_no_more_work_than_the_screen_is_large():
    steps = 0

    def count(frame, event, argument):
        nonlocal steps
        steps += 1
        return count

    for final in "@ABCDEFGHILMPSTXZbdr":
        emulator, steps, tracer = Emulator(20, 5), 0, sys.gettrace()
        sys.settrace(count)
        try:
            emulator.feed(f"x\x1b[{'9' * 30}{final}".encode())
        finally:
            sys.settrace(tracer)
        check(emulator)
        assert steps < 1000, final


@pytest.mark.parametrize(
    "unit", ["\u0301", "\x1b7", "\x1b[>1u", "\x1b[22t", "\x1b[?1{0}0h", "\x1b[{0}h", "\x1b]7501;state=a:id={0}\x07"]
)
def test_repeating_anything_grows_no_state(unit):
    sizes, emulator = [], Emulator(10, 2)
    emulator.feed(b"x")
    for start in (10_000, 11_000):
        emulator.feed("".join(unit.format(n) for n in range(start, start + 1000)).encode())
        sizes.append(len(emulator.save()))
    assert sizes[1] < sizes[0] * 1.1
    assert emulator.screen.savepoints == []
