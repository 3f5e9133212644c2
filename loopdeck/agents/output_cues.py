"""What the timing of a program's output tells of it, for a CLI whose screens are not known."""

from __future__ import annotations

import time
from dataclasses import replace

from loopdeck.model.screen import Snapshot
from loopdeck.terminal.terminal import Terminal

QUIET_S = 2.0
REACTION_S = 1.0
"""Output this soon after a key or a resize is an echo, a repaint or a beep, and no work."""
GOES_ON_S = 3.0
"""A program that still prints this long after it called is not waiting."""
BELL = "It rang the bell."


class OutputCues:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._printing = False
        self._calls = terminal.emulator.screen.calls
        self._call, self._called_at = "", 0.0

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        terminal, device = self._terminal, self._terminal.emulator.screen
        unprompted = terminal.output_at - terminal.stirred_at > REACTION_S
        quiet = time.monotonic() - terminal.output_at >= QUIET_S
        self._printing = not quiet and (self._printing or unprompted)
        if device.calls != self._calls:
            self._calls = device.calls
            if device.call_text or terminal.output_at - terminal.typed_at > REACTION_S:
                self._call, self._called_at = device.call_text or BELL, terminal.output_at
        if terminal.typed_at > self._called_at or (self._printing and terminal.output_at > self._called_at + GOES_ON_S):
            self._call = ""
        title = "" if quiet and snapshot.title_spins else snapshot.title
        return replace(snapshot, title=title, printing=self._printing, call=self._call)
