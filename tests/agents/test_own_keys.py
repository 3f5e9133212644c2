"""Keys that mean something else to the owner's CLI, and Ctrl+Z."""

import sys
from dataclasses import replace

import psutil
import pytest

from loopdeck.agents import pane
from loopdeck.model.agent import AgentSpec
from loopdeck.model.states import State
from loopdeck.providers import registry
from tests.agents import quirky
from tests.support import eventually

SUSPENDS = """
import os, signal, tty
tty.setraw(0)
print("ready", flush=True)
os.read(0, 99)
os.kill(0, signal.SIGSTOP)
print("awake", flush=True)
os.read(0, 99)
"""


async def test_no_wrong_key_a_message_is_not_typed_where_no_key_sends_it(fleet, spec, repo, monkeypatch):
    unbound = replace(quirky.PROVIDER, launch=lambda *args: replace(quirky.launch(*args), keys={"submit": ""}))
    monkeypatch.setitem(registry._loaded, "quirky", unbound)
    agent = await fleet.start(spec())
    await agent.until(State.IDLE)
    fleet.send("a", "hello")
    [item] = await eventually(fleet.inbox.items)
    assert (item.card.text, "loopdeck doctor" in item.card.note) == ("hello", True)
    assert "hello" not in agent.capture()


@pytest.fixture
def wakes_often(monkeypatch):
    monkeypatch.setattr(pane, "WAKE_PAUSES_S", (0.02,) * 3000)


@pytest.mark.parametrize("key", [b"\x1a", b"\x1b[122;5u", b"\x1b[27;5;122~"])
async def test_a_program_that_ctrl_z_suspends_goes_on(fleet, repo, key, wakes_often):
    program = await fleet.open(AgentSpec("a", "", str(repo), command=(sys.executable, "-c", SUSPENDS)))
    await eventually(lambda: "ready" in program.capture())
    program.terminal.type(key)
    await eventually(lambda: "awake" in program.capture())


async def test_a_job_of_a_shell_stays_suspended(fleet, repo, wakes_often):
    shell = await fleet.open(AgentSpec("a", "", str(repo), command=("bash", "--norc", "-i")))
    shell.terminal.type(b"sh -c 'echo job $((6*7)); exec sleep 600'\r")
    await eventually(lambda: "job 42" in shell.capture())
    [job] = psutil.Process(shell.child.pid).children()
    shell.terminal.type(b"\x1a")
    await eventually(lambda: "Stopped" in shell.capture())
    shell.terminal.type(b"trap 'echo woken $((6*7))' CONT; while :; do sleep 0.05; done\r")
    await eventually(lambda: "woken 42" in shell.capture())
    assert job.status() == psutil.STATUS_STOPPED
