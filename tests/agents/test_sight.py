"""While an agent works, its screen is read at once only when a landmark moves."""

import asyncio
import os

import pytest

from loopdeck.agents.screen_watcher import ScreenWatcher
from loopdeck.model.reading import Reading
from loopdeck.model.states import State
from loopdeck.terminal.terminal import Terminal
from tests.support import PATIENCE_S, eventually

AT_WORK = b"Cooking\x1b[3;1H> \r\nesc to interrupt\x1b[3;3H"


@pytest.fixture
async def dozing():
    master, slave = os.openpty()
    terminal = Terminal(master, 40, 10)
    terminal.emulator.feed(AT_WORK)
    watcher = ScreenWatcher(terminal, lambda snapshot: Reading(State.WORKING, "any screen"))
    watcher.remember_layout()
    waiting = asyncio.create_task(watcher.wait_for_layout_change(10 * PATIENCE_S))
    os.write(slave, b"\x1b7\x1b[1;1HStirring\r\nmore text\x1b8\x1b]0;spinner\x07")
    await eventually(lambda: terminal.snapshot().title == "spinner")
    await watcher.read_frame()
    assert not waiting.done(), "a spinner and streaming text woke it"
    yield watcher, slave, waiting
    waiting.cancel()
    terminal.close()
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize(
    "output",
    [b"\x1b[2;1H", b"\x1b7\x1b[4;1H? for shortcuts\x1b8", b"\x1b7\x1b[6;1H1. Yes\x1b8", b"\x1b]7501;state=blocked\x07"],
    ids=["cursor", "footer", "new last row", "report"],
)
async def test_a_landmark_that_moves_ends_the_doze(dozing, output):
    _, slave, waiting = dozing
    os.write(slave, output)
    await eventually(waiting.done)


async def test_a_poke_ends_the_doze(dozing):
    watcher, _, waiting = dozing
    watcher.poke()
    await eventually(waiting.done)
