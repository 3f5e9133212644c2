"""A program in a terminal. A shell pane is just this, and `Agent` builds on it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import time
from dataclasses import field, replace
from pathlib import Path

from loopdeck.agents.inbox import Inbox
from loopdeck.agents.records import AgentRecord
from loopdeck.background import Listeners, Tasks, was_set
from loopdeck.model.agent import AgentEvent, AgentView, Changes, StateChanged
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.states import State
from loopdeck.model.text import typeable
from loopdeck.store.database import Database
from loopdeck.terminal.emulator.row import is_wrapped, packed_text
from loopdeck.terminal.host import Child
from loopdeck.terminal.rounds import ReadingRounds
from loopdeck.terminal.terminal import Terminal

DEFAULT_SIZE = (120, 40)
SAVED_SCREEN = "screen"
LAST_OUTPUT_ROWS = 100
QUIET_S = 0.2
SAVE_EVERY_S = 10.0
"""The screen is saved whenever output pauses, and this often during continuous output."""
WAKE_PAUSES_S = (0.1, 0.2, 0.4, 0.8, 1.5, 3.0, 6.0)
"""Between the signals that follow Ctrl+Z. There are several, since a busy program takes the key late."""


@frozen
class PaneServices:
    db: Database
    inbox: Inbox
    announce: Listeners[[AgentEvent]]
    changed: Listeners[[]]
    """Called when anything in a view may have changed."""
    rounds: ReadingRounds = field(default_factory=ReadingRounds)


def open_terminal(child: Child | None, scrollback: int, saved: bytes | None) -> Terminal:
    """The child's terminal or, where the child is gone, one that only shows its saved screen."""
    if child:
        return Terminal(child.fd, child.cols, child.rows, scrollback=scrollback, saved=saved)
    master, slave = os.openpty()
    try:
        terminal = Terminal(master, *DEFAULT_SIZE, scrollback=scrollback, saved=saved)
        terminal.close()
        return terminal
    finally:
        os.close(master)
        os.close(slave)


class Pane:
    def __init__(
        self, record: AgentRecord, child: Child | None, terminal: Terminal, folder: Path, services: PaneServices
    ):
        self.record, self.terminal, self.folder, self.services = record, terminal, folder, services
        self.name = record.spec.name
        self.child = child
        self.state = State.STARTING
        self.since = time.time()
        self.message = ""
        self.changes: Changes | None = None
        self.merged = False
        self.size = (terminal.cols, terminal.rows)
        self.tasks = Tasks()
        self._successor: Pane | None = None

    def begin(self) -> None:
        self.tasks.start(self._watch())
        self.tasks.start(self._wake_after_suspend())

    async def _wake_after_suspend(self) -> None:
        """Continue a program that Ctrl+Z suspends, since no shell is there to take `fg`.

        A job in a shell pane has a process group of its own, so it stays suspended as the owner meant.
        """
        typed = self.terminal.suspend_typed
        while await typed.wait():
            typed.clear()
            for pause_s in WAKE_PAUSES_S:
                if await was_set(typed, pause_s):
                    break
                # Not only if it is stopped: some programs wait for the signal while they still run.
                with contextlib.suppress(OSError):
                    if self.child:
                        os.killpg(self.child.pid, signal.SIGCONT)

    async def _watch(self) -> None:
        output = asyncio.Event()
        self.terminal.on_output(output.set)
        saved_at = -SAVE_EVERY_S
        while True:
            output.clear()
            self._publish(self._shell_state())
            busy = await was_set(output, QUIET_S)
            if not busy or time.monotonic() - saved_at > SAVE_EVERY_S:
                await self.save_screen()
                saved_at = time.monotonic()
            await (asyncio.sleep(QUIET_S) if busy else output.wait())

    def _shell_state(self) -> State:
        if self.record.spec.provider:
            return State.UNKNOWN
        with contextlib.suppress(OSError):
            if self.child and not self.record.spec.command and os.tcgetpgrp(self.child.fd) == self.child.pid:
                return State.IDLE
        return State.WORKING

    def _publish(self, state: State, message: str = "") -> None:
        if (state, message) != (self.state, self.message):
            self.state, self.message, self.since = state, message, time.time()
            self.services.announce(StateChanged(self.name, state, message=message))
            self.services.changed()

    async def save_screen(self) -> None:
        """Save the screen for the next app. Losing it does little harm, so write errors are ignored."""
        data, draft = self.terminal.save(), self.folder / f"{SAVED_SCREEN}.new"

        def write() -> None:
            with contextlib.suppress(OSError):
                draft.write_bytes(data)
                draft.replace(self.folder / SAVED_SCREEN)

        await asyncio.to_thread(write)

    async def stop_reading(self) -> None:
        """Stop reading the terminal. Its screen stays readable."""
        await self.tasks.cancel()
        if self.child:
            self.terminal.drain()
            self.terminal.close()
            await self.save_screen()

    async def exited(self, message: str) -> None:
        await self.stop_reading()
        self.child = None
        self._publish(State.EXITED, message)

    def retire(self, successor: Pane | None) -> None:
        """Called when the pane is closed or replaced.

        Callers of `until` then fail, or go on waiting on the successor.
        """
        self.child, self._successor = None, successor
        if successor is None:
            self.state, self.message = State.EXITED, "it was closed"

    @property
    def _latest(self) -> Pane:
        pane = self
        while pane._successor:
            pane = pane._successor
        return pane

    def rename(self, name: str) -> None:
        self.record.first_name = self.record.process_name
        self.name, self.record.spec = name, replace(self.record.spec, name=name)

    def resize(self, cols: int, rows: int) -> None:
        self.size = (cols, rows)
        if self.child:
            self.terminal.resize(cols, rows)

    @property
    def takes_messages(self) -> bool:
        return not self.record.spec.provider

    def send(self, text: str, key: str = "") -> None:
        if self.child is None:
            raise Refusal(f"{self.name} has exited, so it takes no text.")
        if provider := self.record.spec.provider:
            # No provider reads this screen, so the Enter might answer a dialog by accident.
            raise Refusal(f"There is no provider {provider} now, so nothing is typed to {self.name}. Use its pane.")
        self.terminal.write(typeable(text).replace("\n", "\r").encode() + b"\r")

    def capture(self) -> str:
        if self.child:
            self.terminal.drain()
        return "\n".join(self.terminal.snapshot().rows).rstrip("\n")

    def last_output(self) -> str:
        """The screen and what has just scrolled off it, with the lines that the terminal wrapped joined again."""
        screen = self.terminal.emulator.screen
        packed = [*list(screen.history)[-LAST_OUTPUT_ROWS:], *(row.pack() for row in screen.rows)]
        return "".join(packed_text(row) + ("" if is_wrapped(row) else "\n") for row in packed).strip()

    @property
    def progress(self) -> int:
        """Rises whenever the files in the pane's folder may have changed while its state stayed the same."""
        return 0

    def is_in(self, state: State) -> bool:
        return self.state is state

    async def until(self, *states: State, timeout_s: float | None = None) -> State:
        changed = asyncio.Event()
        listening = (self.services.changed.add(changed.set), self.services.inbox.subscribe(changed.set))
        try:
            async with asyncio.timeout(timeout_s):
                while not any(map((pane := self._latest).is_in, states)):
                    if pane.state is State.EXITED:
                        raise Refusal(f"{self.name} has exited ({pane.message}).")
                    changed.clear()
                    await changed.wait()
        except TimeoutError:
            wanted, queued = " or ".join(states), pane.view().queued
            now = f"{pane.state}, and a message waits for it" if queued else pane.state
            raise Refusal(f"{self.name} was not {wanted} within {timeout_s:g} s. It is {now}.") from None
        finally:
            for stop in listening:
                stop()
        return pane.state

    def view(self) -> AgentView:
        spec, pid = self.record.spec, self.child.pid if self.child else None
        return AgentView(
            spec,
            self.state,
            self.since,
            pid,
            spec.autonomy,
            frozenset(),
            message=self.message,
            changes=self.changes,
            port=self.record.port,
            doing=spec.title if spec.beside == "dev" else "",
            merged=self.merged,
        )
