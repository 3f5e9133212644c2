"""Reads an agent's screen, and presses keys while checking the screen after each one."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from loopdeck.agents.output_cues import OutputCues
from loopdeck.background import was_set
from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Reading
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import State
from loopdeck.providers.ports import KeyJob, Script
from loopdeck.terminal import keys
from loopdeck.terminal.rounds import ReadingRounds
from loopdeck.terminal.terminal import Terminal

log = logging.getLogger(__name__)

FRAME_GAP_S = 0.025
"""After a pause this long, one and a half frames at 60 a second, the program is assumed to have finished drawing."""
LOOK_EVERY_S = 0.25
"""Output that never pauses is read this often."""
BUSY_LOOK_S = 1.0
"""A working agent draws many frames a second, so while its layout stays the same it is read only this often."""
BUSY_STEP_S = 0.25
"""Those reads fall on multiples of this, so that the agents share their wake-ups."""
STALE_S = 2.0
"""A spinner in the title is ignored after this much silence, since a live one keeps producing output."""
REPAINT_S = 1.5
REPAINT_GAP_S = 0.15
"""After a resize the screen is the old one, clipped, until the program has repainted and paused for this long."""


class ScreenWatcher:
    def __init__(
        self,
        terminal: Terminal,
        read: Callable[[Snapshot], Reading],
        *,
        adopted: bool = False,
        with_cues: bool = False,
        rebound: Mapping[str, str] | None = None,
    ) -> None:
        self.terminal = terminal
        self._rebound = rebound or {}
        self.keyboard = asyncio.Lock()
        """Held while loopdeck types, from the screen check before the first key to the check after the last."""
        self.pokes = 0
        self._resized_at = -REPAINT_S
        self._read = read
        self._cues = OutputCues(terminal) if with_cues else None
        self._waiting: set[asyncio.Event] = set()
        # A status saved before a crash may be out of date, because a newer one can have been lost in the crash.
        self._saved_status = terminal.snapshot().status if adopted else None
        self._layout: object = None
        self._layout_changed = asyncio.Event()
        terminal.on_output(self._output_arrived)

    def close(self) -> None:
        self.terminal.off_output(self._output_arrived)

    def poke(self) -> None:
        """Wake whoever waits for a change."""
        self._layout_changed.set()
        self._wake()

    def _output_arrived(self) -> None:
        self._wake()
        terminal = self.terminal
        if (
            not (self._layout_changed.is_set() or terminal.in_frame)
            and terminal.emulator.layout_summary() != self._layout
        ):
            self._layout_changed.set()

    def _wake(self) -> None:
        self.pokes += 1
        for event in self._waiting:
            event.set()

    @property
    def quiet_s(self) -> float:
        return time.monotonic() - self.terminal.output_at

    @property
    def untouched_s(self) -> float:
        """How long ago the owner last typed here."""
        return time.monotonic() - self.terminal.typed_at

    def resized(self) -> None:
        self._resized_at = time.monotonic()

    def _repainting(self) -> bool:
        repainted = self.terminal.output_at > self._resized_at and self.quiet_s >= REPAINT_GAP_S
        if repainted:
            self._resized_at = -REPAINT_S
        return time.monotonic() - self._resized_at < REPAINT_S

    def snapshot(self) -> Snapshot:
        """The screen as the provider is given it."""
        snapshot = self.terminal.snapshot()
        if snapshot.status != self._saved_status:
            self._saved_status = None
        if self.quiet_s > STALE_S:
            title = snapshot.title if self._cues else ""
            snapshot = replace(snapshot, title=title, status=None if self._saved_status else snapshot.status)
        if self._cues:
            snapshot = self._cues.added_to(snapshot)
        return snapshot

    def now(self) -> Reading | None:
        """What the screen says at this instant; None while a frame is half drawn."""
        self.terminal.drain()
        if self.terminal.mid_frame or self._repainting():
            return None
        try:
            return self._read(self.snapshot())
        except Exception:
            log.exception("a screen could not be read")
            return Reading(State.UNKNOWN, "the provider failed on this screen")

    async def changed(self, timeout_s: float | None) -> bool:
        event = asyncio.Event()
        self._waiting.add(event)
        try:
            return await was_set(event, timeout_s)
        finally:
            self._waiting.discard(event)

    def remember_layout(self) -> None:
        self._layout = self.terminal.emulator.layout_summary()
        self._layout_changed.clear()

    async def wait_for_layout_change(self, timeout_s: float) -> bool:
        """Wait until the screen's layout changes, as it does for a dialog or the end of a turn, or until `poke`."""
        return await was_set(self._layout_changed, timeout_s)

    async def read_while_busy(self, last: Reading, looked_at: float, rounds: ReadingRounds) -> Reading:
        """The next reading of a working agent, after `BUSY_LOOK_S` or a change of the layout."""
        if not self._layout_changed.is_set():
            self.terminal.read_in(rounds)
            due = (looked_at + BUSY_LOOK_S) // BUSY_STEP_S * BUSY_STEP_S
            # A reading that says nothing new is safe to take without waiting for a pause in the output.
            if not await self.wait_for_layout_change(due - time.monotonic()) and self.now() == last:
                return last
        return await self.read_frame()

    async def read_frame(self) -> Reading:
        """Wait for a fully drawn frame and read it. The reading is current, as nothing is awaited after taking it."""
        began = time.monotonic()
        if self.terminal.read_at_once():
            self.terminal.drain()
        while True:
            paused = self.quiet_s >= FRAME_GAP_S or time.monotonic() - began >= LOOK_EVERY_S
            if paused and (reading := self.now()):
                return reading
            if time.monotonic() - began > STALE_S * 2:
                return Reading(State.UNKNOWN, "the screen never stands still")
            await asyncio.sleep(FRAME_GAP_S if paused else FRAME_GAP_S - self.quiet_s)

    async def until(self, wanted: Callable[[Reading], bool], timeout_s: float) -> Reading | None:
        deadline = time.monotonic() + timeout_s
        while not wanted(reading := await self.read_frame()):
            left = deadline - time.monotonic()
            if left <= 0:
                return None
            await self.changed(min(left, STALE_S))
        return reading

    def key_for(self, job: KeyJob | None, usual: bytes) -> bytes:
        """The owner's key for the job. Raises `Refusal` if there is none, as the usual one may do anything now."""
        if job is None or job not in self._rebound:
            return usual
        if not (names := self._rebound[job].split()):
            raise Refusal("Your key bindings leave loopdeck no key for this. Use the pane, and see `loopdeck doctor`.")
        return b"".join(keys.for_program(keys.named(name), self.terminal.emulator.screen) for name in names)

    async def run(self, script: Script) -> None:
        """Press the keys of a script made from the current screen. Raises `Refusal` if the owner types meanwhile."""
        typed_at = self.terminal.typed_at
        try:
            step = next(script)
            while True:
                if self.terminal.typed_at != typed_at:
                    raise Refusal("You typed in the pane meanwhile, so loopdeck stopped. Finish it there.")
                self.terminal.write(self.key_for(step.job, step.keys))
                reading = await self.until(step.until, step.timeout_s)
                if reading is None:
                    raise Refusal(f"{step.expect[:1].upper()}{step.expect[1:]} did not happen. Look at the pane.")
                step = script.send(reading)
        except StopIteration:
            return
