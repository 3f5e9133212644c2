"""A Textual driver that reads and writes the owner's terminal on the event loop, and never waits for it."""

from __future__ import annotations

import asyncio
import os
import select
import signal
import termios
import tty
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.geometry import Size
from textual.message import Message

from loopdeck.terminal.input import InputParser
from loopdeck.terminal.writer import Writer
from loopdeck.ui.pane import colours, private
from loopdeck.ui.pane.router import InputRouter

APPLE_TERMINAL = "Apple_Terminal"
_STDIN, _STDOUT = 0, 1
_READ_BYTES = 1 << 16
_MAX_BACKLOG = 1 << 18
_GOODBYE_WAIT_S = 1.0
_SYNCHRONISE_FROM = 256
"""Shorter writes are not marked as synchronised output, since they arrive in one piece anyway."""

# All of these may be sent twice: kitty's flags are set, not pushed.
_MODES_ON = "\x1b[?1049h\x1b[?25l\x1b[?1l\x1b>\x1b[?7l\x1b[?1004h\x1b[?2004h"
_FULL_KEYS_ON = "\x1b[=5u\x1b[>4;2m"
"""Not for Terminal.app, which has neither protocol, and might show these or take them for something else."""
_MOUSE_ON = "\x1b[?1000h\x1b[?1002h\x1b[?1003h\x1b[?1006h"
_MODES_OFF = (
    "\x1b[?2026l\x1b[?1006l\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[>4m\x1b[=0u\x1b[?2004l\x1b[?1004l\x1b[?7h"
    "\x1b[0m\x1b[0 q\x1b[?1049l\x1b[?25h"
)
_PUSH_TITLE, _POP_TITLE = "\x1b[22;0t", "\x1b[23;0t"


class Cursor(NamedTuple):
    x: int
    y: int
    shape: int


class DirectPainter(Protocol):
    """A widget that also writes straight to the owner's terminal, bypassing Textual."""

    def touch_up(self) -> str: ...
    def cursor(self) -> Cursor | None: ...


class RawDriver(Driver):
    def __init__(self, app: App[Any], *, mouse: bool = True, **options: Any) -> None:
        super().__init__(app, mouse=mouse, **options)
        self.app = app
        self.router = InputRouter(app, self.process_message)
        self.canvases: list[DirectPainter] = []
        self.attached = True
        self._modes_on = _MODES_ON + (_MOUSE_ON if mouse else "")
        self._event_loop = asyncio.get_running_loop()
        self._parser = _new_parser()
        self._input_timer: asyncio.TimerHandle | None = None
        self._writer: Writer | None = None
        self._frame: list[str] = []
        self._missed_output = False
        self._true_colour = True
        self._cursor_shown, self._cursor_shape = False, 0
        self._title = ""
        self._tty_before: list[Any] | None = None
        self._blocking_before: list[bool] = []
        # The next terminal to attach may differ from this one, so colours are reduced only on their way out.
        private.render_in_true_colour(app)

    def start_application_mode(self) -> None:
        with suppress(termios.error):
            self._tty_before = termios.tcgetattr(_STDIN)
            tty.setraw(_STDIN, termios.TCSANOW)
        self._blocking_before = [os.get_blocking(fd) for fd in (_STDIN, _STDOUT)]
        for fd in (_STDIN, _STDOUT):
            os.set_blocking(fd, False)
        self._writer = Writer(_STDOUT, self._on_drained)
        with suppress(OSError):  # A file, or /dev/null, cannot be watched and has no keys to give.
            self._event_loop.add_reader(_STDIN, self._read)
        self._event_loop.add_signal_handler(signal.SIGWINCH, self._send_size)
        self.send(_PUSH_TITLE)
        self._greet()

    def disable_input(self) -> None:
        self._event_loop.remove_reader(_STDIN)
        self._event_loop.remove_signal_handler(signal.SIGWINCH)
        self._forget_input()
        self.router.close()

    def stop_application_mode(self) -> None:
        if not self._writer:
            return
        self.disable_input()
        unsent, self._writer = self._writer.close() + (_MODES_OFF + _POP_TITLE).encode(), None
        with suppress(OSError):
            while unsent and select.select([], [_STDOUT], [], _GOODBYE_WAIT_S)[1]:
                unsent = unsent[os.write(_STDOUT, unsent) :]
        with suppress(OSError, termios.error):
            for fd, blocking in zip((_STDIN, _STDOUT), self._blocking_before, strict=True):
                os.set_blocking(fd, blocking)
            if self._tty_before:
                termios.tcflush(_STDIN, termios.TCIFLUSH)
                termios.tcsetattr(_STDIN, termios.TCSANOW, self._tty_before)

    def reattach(self) -> None:
        """Set up a newly attached terminal, which has none of our modes and shows nothing yet."""
        self.attached = True
        self._forget_input()
        self._greet()
        self._repaint()

    def send_message(self, message: Message) -> None:
        self.app.post_message(message)

    # Output

    def write(self, data: str) -> None:
        if not self._frame:
            # Textual flushes after a frame but not after the bell, so a flush is scheduled here.
            self._event_loop.call_soon(self.flush)
        self._frame.append(data)

    def flush(self) -> None:
        if self._frame:
            frame, self._frame = "".join(self._frame), []
            self.paint(frame + "".join(canvas.touch_up() for canvas in self.canvases))

    def paint(self, output: str = "") -> None:
        """Send what changes cells, then put the cursor where it belongs."""
        cursor = next(filter(None, (canvas.cursor() for canvas in self.canvases)), None)
        large = len(output) >= _SYNCHRONISE_FROM
        if not self._true_colour:
            output = colours.reduced(output)
        if self._cursor_shown and (large or not cursor):
            output, self._cursor_shown = "\x1b[?25l" + output, False
        if cursor:
            output += f"\x1b[{cursor.y + 1};{cursor.x + 1}H"
            if cursor.shape != self._cursor_shape:
                output += f"\x1b[{cursor.shape} q"
            if not self._cursor_shown:
                output += "\x1b[?25h"
            self._cursor_shown, self._cursor_shape = True, cursor.shape
        self.send(f"\x1b[?2026h{output}\x1b[?2026l" if large else output)

    def send(self, output: str) -> None:
        if not (self._writer and self.attached and output):
            return
        # A terminal that has stopped reading gets one fresh frame when it is back, not all those it missed.
        self._missed_output |= self._writer.backlog > _MAX_BACKLOG
        if not self._missed_output:
            self._writer.write(output.encode(errors="replace"))

    def set_title(self, title: str) -> None:
        if title != self._title:
            self._title = title
            self.send(f"\x1b]2;{title}\x07")

    def _on_drained(self) -> None:
        if self._missed_output:
            self._missed_output = False
            self._greet()
            self._repaint()

    def _greet(self) -> None:
        self._true_colour = colours.has_true_colour(os.environ)
        self._cursor_shown, self._cursor_shape = False, 0
        keys = "" if os.environ.get("TERM_PROGRAM") == APPLE_TERMINAL else _FULL_KEYS_ON
        self.send(self._modes_on + keys + "\x1b[0 q" + (f"\x1b]2;{self._title}\x07" if self._title else ""))
        if os.environ.get("TERM") != "linux":  # The Linux console would print the query.
            self.send(colours.PALETTE_QUERY)
        self._send_size()

    def _repaint(self) -> None:
        if self.app.screen_stack:
            self.app.screen.refresh()

    def _send_size(self) -> None:
        try:
            columns, lines = os.get_terminal_size(_STDOUT)
        except OSError:
            columns = lines = 0
        size = Size(columns or 80, lines or 24)
        self.send_message(events.Resize(size, size))
        self._repaint()  # Shrinking and growing back crops the terminal, yet Textual would see no change.

    # Input

    def _read(self) -> None:
        try:
            data = os.read(_STDIN, _READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._event_loop.remove_reader(_STDIN)
            return
        if self._input_timer:
            self._input_timer.cancel()
        items = self._parser.feed(data)
        wait_s = self._parser.wait_s
        self._input_timer = self._event_loop.call_later(wait_s, self._give_up_waiting) if wait_s else None
        self.router.route(items)

    def _give_up_waiting(self) -> None:
        self.router.route(self._parser.give_up())

    def _forget_input(self) -> None:
        if self._input_timer:
            self._input_timer.cancel()
        self._parser = _new_parser()


def _new_parser() -> InputParser:
    return InputParser(option_as_esc=os.environ.get("TERM_PROGRAM") in (APPLE_TERMINAL, "iTerm.app"))


def raw_driver(app: App[Any]) -> RawDriver | None:
    """None under Textual's headless driver."""
    driver = private.driver_of(app)
    return driver if isinstance(driver, RawDriver) else None
