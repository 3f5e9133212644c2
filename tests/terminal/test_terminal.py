import asyncio
import os
import subprocess
from itertools import pairwise

import psutil
import pytest

from loopdeck.terminal import terminal as terminal_module
from loopdeck.terminal.rounds import ReadingRounds
from loopdeck.terminal.terminal import Terminal
from tests.support import eventually
from tests.terminal.ptys import program


async def test_keys_and_replies_keep_their_order_behind_a_write_that_does_not_fit():
    with program() as child:
        child.terminal.type(b"a" * 300_000)
        child.write("\x1b[5n")
        child.terminal.write(b"z")
        await child.gets(b"a" * 300_000 + b"\x1b[0nz")


async def test_a_program_that_asks_and_never_reads_gets_a_bounded_backlog():
    with program() as child:
        child.write("\x1b[>q" * 20_000)
        child.terminal.write(b"!")
        await eventually(lambda: child.received().endswith(b"!"))
        assert 1 < child.received().count(b"loopdeck") < 10_000


@pytest.mark.parametrize(
    ("data", "typed"),
    [
        *((data, True) for data in (b"a", b"\x1b", b"\x1b[<0;1;1M", b"\x1b[200~x\x1b[201~", b"\x1b[Ia")),
        *((data, False) for data in (b"\x1b[I", b"\x1b[O\x1b[<35;1;1M", b"\x1b[<64;1;1M", b"\x1b[MC!!")),
    ],
)
async def test_only_keys_pastes_and_clicks_count_as_typing(data, typed):
    with program() as child:
        child.terminal.type(data)
        assert bool(child.terminal.typed_at) == typed


async def test_no_wrong_key_unread_output_and_an_open_frame_both_count_as_mid_frame():
    with program() as child:
        terminal, seen = child.terminal, []
        terminal.on_output(lambda: seen.append((terminal.snapshot().rows[0], terminal.in_frame)))
        assert not terminal.mid_frame
        os.write(child.fd, b"\x1b[?2026hone\x1b[?2026l\x1b[?2026h two")
        assert terminal.mid_frame
        await eventually(lambda: ("one two", True) in seen)
        assert seen[0] == ("one", False)


@pytest.mark.parametrize("output", ["\x1b[?2026hhalf", "half\x1b[3"])
async def test_a_frame_that_never_ends_is_given_up(monkeypatch, output):
    monkeypatch.setattr(terminal_module, "FRAME_TIMEOUT_S", 0.01)
    with program() as child:
        child.write(output)
        assert child.terminal.mid_frame
        seen = []
        child.terminal.on_output(lambda: seen.append(child.terminal.mid_frame))
        await eventually(lambda: seen == [False])


async def test_a_flood_is_fed_in_slices_and_other_terminals_go_on():
    with program(scrollback=10) as flooded, program() as quiet:
        screen, marks = flooded.terminal.emulator.screen, [0]
        flooded.terminal.on_output(lambda: marks.append(screen.scrolled))
        os.set_blocking(flooded.fd, True)
        with subprocess.Popen(["yes"], stdout=flooded.fd) as flood:
            try:
                await eventually(lambda: len(marks) > 20)
                os.write(quiet.fd, b"still here")
                await eventually(lambda: quiet.terminal.snapshot().rows[0] == "still here")
                assert max(after - before for before, after in pairwise(marks)) <= 2048
                flooded.terminal.drain()
            finally:
                flood.kill()


async def test_output_that_is_read_in_rounds_all_arrives_and_leaves_nothing_open():
    rounds, before = ReadingRounds(), psutil.Process().num_fds()
    with program() as one, program() as other:
        for text in ("a", "ab", "abc"):
            for child in (one, other):
                child.terminal.read_in(rounds)
                os.write(child.fd, f"\x1b[?2026h\r{text}\x1b[?2026l".encode())
            await eventually(lambda text=text: one.terminal.snapshot().rows[0] == text)
            await eventually(lambda text=text: other.terminal.snapshot().rows[0] == text)
        os.write(one.fd, b"\r" + b"x" * 3000 + b"\r\nthe end")
        await eventually(lambda: "the end" in one.terminal.snapshot().rows)
    assert psutil.Process().num_fds() <= before


async def test_no_wrong_key_output_does_not_wait_for_a_round_after_a_key_or_resize_or_while_it_is_shown():
    rounds = ReadingRounds()
    with program() as child:
        terminal = child.terminal
        terminal.read_in(rounds)
        assert terminal.read_at_once()
        for act in (lambda: terminal.type(b"a"), lambda: terminal.write(b"a"), lambda: terminal.resize(30, 8)):
            terminal.read_in(rounds)
            act()
            assert not terminal.read_at_once()
        stop_showing = terminal.show_to(lambda: None)
        terminal.read_in(rounds)
        assert not terminal.read_at_once()
        stop_showing()
        terminal.read_in(rounds)
        assert terminal.read_at_once()


async def test_the_pty_follows_a_resize_and_ends_a_redraw_at_its_true_size():
    with program() as child:
        child.terminal.resize(30, 8)
        assert os.get_terminal_size(child.fd) == (30, 8)
        child.terminal.redraw()
        assert os.get_terminal_size(child.fd) == (29, 8)
        child.write("repainted")
        assert child.terminal.mid_frame
        await eventually(lambda: os.get_terminal_size(child.fd) == (30, 8))
        settled = []
        child.terminal.on_output(lambda: settled.append(not child.terminal.mid_frame))
        child.write("repainted again")
        await eventually(lambda: any(settled))


async def test_the_last_screen_stays_when_the_program_ends_and_no_descriptor_does():
    master, slave = os.openpty()
    before = psutil.Process().num_fds()
    terminal = Terminal(master, 20, 2)
    os.write(slave, b"\x1b[?2026hlast words")
    await eventually(lambda: terminal.snapshot().rows[0])
    os.close(slave)
    await eventually(lambda: terminal.closed)
    terminal.type(b"x")
    terminal.resize(30, 2)
    terminal.close()
    await asyncio.sleep(0)
    assert (terminal.snapshot().rows[0], terminal.mid_frame) == ("last words", False)
    assert psutil.Process().num_fds() < before
    os.close(master)


async def test_a_new_terminal_takes_over_with_what_the_old_one_had_read():
    with program() as child:
        child.write("fed ")
        os.write(child.fd, b"only read")
        assert child.terminal.mid_frame
        saved = child.terminal.save()
        child.terminal.close()
        child.terminal = Terminal(child.master, 40, 10, saved=saved)
        child.write("!")
        assert child.terminal.snapshot().rows[0] == "fed only read!"
