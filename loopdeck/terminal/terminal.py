"""An emulator that is fed from a PTY master by the running event loop."""

from __future__ import annotations

import asyncio
import os
import re
import time
from collections.abc import Callable

from loopdeck.model.screen import Snapshot
from loopdeck.terminal.emulator import Emulator
from loopdeck.terminal.emulator.screen import SYNCHRONISED
from loopdeck.terminal.rounds import ReadingRounds
from loopdeck.terminal.spawn import set_size
from loopdeck.terminal.writer import Writer

FRAME_TIMEOUT_S = 1.0
"""A synchronised frame that stays open this long is taken as finished."""

_READ_BYTES = 16384
_SLICE_BYTES = 1024
_BURST_BYTES = 2048
_TURN_S = 0.0005
_MAX_REST_S = 0.01
_MAX_DRAIN_BYTES = 1 << 17
_MAX_REPLY_BACKLOG = 1 << 16
_REDRAW_STEP_S = 0.1
_REDRAW_STEPS = 10
_FRAME_END = b"\x1b[?2026l"
# Focus reports, and reports of mouse motion or the wheel in either encoding.
_NOT_TYPING = re.compile(rb"(?:\x1b\[(?:[IO]|<(?:3[2-9]|[4-9]\d|1[01]\d);\d+;\d+[Mm]|M[@-\x7f]..))*", re.DOTALL)
# Ctrl+Z in each of the encodings that a program can ask for.
_SUSPEND_KEY = re.compile(rb"\x1a|\x1b\[(?:122(?::\d*)*;5u|27;5;122~)")


class _Replies:
    """Sends the emulator's replies, but drops them when a program keeps asking and never reads, to bound memory."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._backlog = writer, 0

    def send(self, data: bytes) -> None:
        self._backlog = min(self._backlog, self._writer.backlog)
        if self._backlog < _MAX_REPLY_BACKLOG:
            self._backlog += len(data)
            self._writer.write(data)


class Terminal:
    def __init__(self, fd: int, cols: int, rows: int, *, scrollback: int = 10_000, saved: bytes | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        # Duplicate the descriptor, since its owner may close it and the number may then be reused.
        self._fd = os.dup(fd)
        os.set_blocking(self._fd, False)
        self._writer = Writer(self._fd)
        self._unfed = b""
        self._callbacks: list[Callable[[], None]] = []
        self._resting: asyncio.TimerHandle | None = None
        self._redrawing: asyncio.TimerHandle | None = None
        self._frame_timer: asyncio.TimerHandle | None = None
        self._timed_frame = 0
        self._rounds: ReadingRounds | None = None
        self._viewers = 0
        self.closed = False
        self.typed_at = self.stirred_at = 0.0
        """When the owner last typed, and when anything they did gave a reason to repaint, such as a click or resize."""
        self.suspend_typed = asyncio.Event()
        self.output_at = time.monotonic()
        self.emulator = Emulator(cols, rows, reply=_Replies(self._writer).send, scrollback=scrollback)
        if saved:
            self.emulator.restore(saved)
            self._time_frame()
        self._set_pty_size(self.cols, self.rows)
        self._loop.add_reader(self._fd, self._pump)

    @property
    def cols(self) -> int:
        return self.emulator.cols

    @property
    def rows(self) -> int:
        return self.emulator.rows

    @property
    def in_frame(self) -> bool:
        """Whether the output so far ends inside a synchronised frame or an escape sequence."""
        return self._frame_timer is not None

    @property
    def mid_frame(self) -> bool:
        """Whether the screen may be half drawn. If so, the output callbacks will be called again."""
        if not self._unfed and self._read():
            self._rest(0)
        return self.in_frame or bool(self._unfed or self._redrawing)

    def snapshot(self) -> Snapshot:
        return self.emulator.snapshot()

    def save(self) -> bytes:
        return self.emulator.save(self._unfed)

    def on_output(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Call back whenever the screen may have changed. Returns the function that unsubscribes."""
        self._callbacks = [*self._callbacks, callback]
        return lambda: self.off_output(callback)

    def off_output(self, callback: Callable[[], None]) -> None:
        self._callbacks = [other for other in self._callbacks if other != callback]

    def show_to(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Like `on_output`, for a viewer, who gets each frame at once and before any other listener."""
        self.read_at_once()
        self._viewers += 1
        self._callbacks = [callback, *self._callbacks]

        def stop_showing() -> None:
            self._viewers -= 1
            self.off_output(callback)

        return stop_showing

    def read_in(self, rounds: ReadingRounds) -> None:
        """Let output wait for the next round, unless it is shown. Any key, resize or burst of output ends this."""
        if not (self._rounds or self._viewers or self._resting or self._redrawing or self.closed):
            self._loop.remove_reader(self._fd)
            self._rounds = rounds
            rounds.add(self._fd, self._pump_in_round)

    def read_at_once(self) -> bool:
        """Undo `read_in`. Returns whether output may be waiting because of it."""
        if not self._rounds:
            return False
        self._rounds.remove(self._fd)
        self._rounds = None
        self._loop.add_reader(self._fd, self._pump)
        return True

    def write(self, data: bytes) -> None:
        """Send loopdeck's own keys."""
        self.read_at_once()
        self._writer.write(data)

    def type(self, data: bytes) -> None:
        """Send the owner's input."""
        self.read_at_once()
        self.stirred_at = time.monotonic()
        if not _NOT_TYPING.fullmatch(data):
            self.typed_at = self.stirred_at
        if _SUSPEND_KEY.search(data):
            self.suspend_typed.set()
        self._writer.write(data)

    def drain(self) -> None:
        """Feed the output that is readable now, up to a limit, so that endless output cannot block the caller."""
        if self._feed_readable():
            self._notify()

    def resize(self, cols: int, rows: int) -> None:
        if (cols, rows) != (self.cols, self.rows):
            self._feed_readable()  # Output so far was drawn for the old size.
            self.stirred_at = time.monotonic()
            self.emulator.resize(cols, rows)
            self._set_pty_size(self.cols, self.rows)
            self._notify()

    def redraw(self) -> None:
        """Make the program repaint, by narrowing the PTY for a moment. Many ignore SIGWINCH if the size is the same."""
        if not self.closed and not self._redrawing:
            self.stirred_at = time.monotonic()
            self._set_pty_size(self.cols - 1, self.rows)
            self._await_repaint(self._widen_again, self.output_at, _REDRAW_STEPS)

    def close(self) -> None:
        """Stop using the PTY. The screen stays readable."""
        if not self.closed:
            self._feed_readable()
            self._release()

    def _release(self) -> None:
        if self.closed:
            return
        self.read_at_once()
        if self._redrawing:
            self._set_pty_size(self.cols, self.rows)
        self.closed = True
        for timer in (self._resting, self._redrawing, self._frame_timer):
            if timer:
                timer.cancel()
        self._resting = self._redrawing = self._frame_timer = None
        self._writer.close()
        self._loop.remove_reader(self._fd)
        os.close(self._fd)
        if not self._loop.is_closed():
            self._loop.call_soon(self._notify)

    def _read(self) -> bool:
        if self.closed:
            return False
        try:
            self._unfed = os.read(self._fd, _READ_BYTES)
        except BlockingIOError:
            return False
        except OSError:  # Linux reports a closed PTY as an error.
            self._unfed = b""
        if not self._unfed:
            self._release()
        return bool(self._unfed)

    def _pump_in_round(self, since: float) -> None:
        if self._unfed or self._read():
            if len(self._unfed) >= _BURST_BYTES:
                self.read_at_once()
            # Without a mark at its end, only a full pause from now shows that the frame is finished.
            self._feed(max(since, self.output_at) if self._unfed.endswith(_FRAME_END) else time.monotonic())

    def _pump(self) -> None:
        if self._unfed or self._read():
            self._feed(time.monotonic())

    def _feed(self, output_at: float) -> None:
        started, self.output_at = time.monotonic(), output_at
        # Stop at the end of a frame so that it can be shown, even if the next one has begun to arrive.
        end = self._unfed.rfind(_FRAME_END)
        end = end + len(_FRAME_END) if end >= 0 and b"\x1b[?2026h" in self._unfed[end:] else len(self._unfed)
        fed, spent_s = 0, 0.0
        while fed < end and spent_s < _TURN_S:
            self.emulator.feed(self._unfed[fed : (fed := min(fed + _SLICE_BYTES, end))])
            # A round brings too little to be a flood.
            spent_s = 0 if self._rounds else time.monotonic() - started
        self._unfed = self._unfed[fed:]
        if spent_s >= _TURN_S:
            # Limit a flood to a third of the event loop's time. Its program blocks in the meantime.
            self._rest(min(2 * spent_s, _MAX_REST_S))
        elif self._unfed:
            self._rest(0)
        self._time_frame()
        self._notify()

    def _rest(self, delay_s: float) -> None:
        if not self._resting and not self.closed:
            self.read_at_once()
            self._loop.remove_reader(self._fd)
            self._resting = self._loop.call_later(delay_s, self._resume)

    def _resume(self) -> None:
        self._resting = None
        self._loop.add_reader(self._fd, self._pump)
        self._pump()

    def _feed_readable(self) -> bool:
        fed = 0
        while fed < _MAX_DRAIN_BYTES and (self._unfed or self._read()):
            data, self._unfed = self._unfed, b""
            self.emulator.feed(data)
            fed += len(data)
        if fed:
            self.output_at = time.monotonic()
            self._time_frame()
        return fed > 0

    def _time_frame(self) -> None:
        screen = self.emulator.screen
        open_frame = (screen.has(SYNCHRONISED) or self.emulator.mid_sequence) and not self.closed
        if self._frame_timer and not (open_frame and screen.frames == self._timed_frame):
            self._frame_timer.cancel()
            self._frame_timer = None
        if open_frame and not self._frame_timer:
            self._timed_frame = screen.frames
            self._frame_timer = self._loop.call_later(FRAME_TIMEOUT_S, self._give_up_frame)

    def _give_up_frame(self) -> None:
        self._frame_timer = None
        self.emulator.screen.end_frame()
        self._notify()

    def _await_repaint(self, then: Callable[[bool], None], output_at: float, steps: int) -> None:
        if self.output_at == output_at and steps:
            self._redrawing = self._loop.call_later(_REDRAW_STEP_S, self._await_repaint, then, output_at, steps - 1)
        else:
            then(self.output_at != output_at)

    def _widen_again(self, repainted: bool) -> None:
        self._set_pty_size(self.cols, self.rows)
        # Wait for a second repaint, since the screen still shows what was drawn one column narrower.
        self._await_repaint(self._end_redraw, self.output_at, _REDRAW_STEPS if repainted else 0)

    def _end_redraw(self, repainted: bool) -> None:
        self._redrawing = None
        self._notify()

    def _notify(self) -> None:
        for callback in self._callbacks:
            callback()

    def _set_pty_size(self, cols: int, rows: int) -> None:
        if not self.closed:
            self.read_at_once()
            set_size(self._fd, cols, rows)
