"""The owner's end of an attach: relays bytes to and from the keeper, and always restores the terminal."""

from __future__ import annotations

import os
import select
import signal
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from loopdeck.model.errors import Refusal
from loopdeck.terminal.keeper import client, environment, modes
from loopdeck.terminal.keeper.wire import CHUNK, Channel, Message

STDIN, STDOUT = 0, 1
DEFAULT_SIZE = 80, 24
# The app's size until a terminal attaches, large enough for its panes to show whole dialogs.
UNSEEN_SIZE = 160, 48
ENDING_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
LAST_WRITE_PATIENCE_S = 2.0
KEEPER_GONE = "The keeper has gone, and the agents with it. Run `loopdeck` to open the deck again and resume them."
LEFT = "Detached. The work goes on: `loopdeck` attaches again."


def terminal_size() -> tuple[int, int]:
    try:
        cols, rows = os.get_terminal_size(STDOUT)
    except OSError:
        return UNSEEN_SIZE
    return (cols, rows) if cols and rows else DEFAULT_SIZE


def attach(path: str) -> str:
    """Show the deck until this terminal is detached, and return the message to print afterwards."""
    with _signals() as signals:
        cols, rows = terminal_size()
        channel = client.send(path, "attach", cols=cols, rows=rows, env=environment.of_this_login())
        if channel is None:
            raise Refusal(KEEPER_GONE)
        with _raw_terminal():
            relay = _AttachRelay(channel, signals)
            try:
                with closing(channel):
                    last = relay.run()
            finally:
                relay.give_back()
    if "error" in last:
        raise Refusal(modes.masked(last["error"]))
    return str(last["bye"])


class _AttachRelay:
    def __init__(self, channel: Channel, signals: int) -> None:
        self._channel, self._signals = channel, signals
        self._unwritten = bytearray(modes.TAKE)
        self._hurried = False

    def run(self) -> Message:
        channel = self._channel
        while True:
            # Each direction stops reading while its own output is backed up, so keys still pass when the screen stalls.
            readers: list[int] = [self._signals]
            readers += [channel.socket.fileno()] if len(self._unwritten) < CHUNK else []
            readers += [STDIN] if channel.backlog < CHUNK else []
            writers = ([STDOUT] if self._unwritten else []) + ([channel.socket.fileno()] if channel.backlog else [])
            readable, _, _ = select.select(readers, writers, [])
            if self._signals in readable and not self._hear_signals():
                return {"bye": LEFT}
            if STDIN in readable and not self._read_keys():
                return {"bye": LEFT}
            channel.flush()
            if channel.socket.fileno() in readable:
                for item in channel.receive():
                    if isinstance(item, dict):
                        return item
                    self._unwritten += item
                if channel.closed:
                    return {"error": KEEPER_GONE}
            if not self._write():
                return {"bye": LEFT}

    def give_back(self) -> None:
        """Restore the terminal's modes. Waits for a stalled terminal, but only briefly after a signal."""
        self._unwritten += modes.GIVE_BACK
        while self._write() and self._unwritten:
            patience_s = LAST_WRITE_PATIENCE_S if self._hurried else None
            signalled, writable, _ = select.select([self._signals], [STDOUT], [], patience_s)
            if signalled:
                self._hurried |= bool(ENDING_SIGNALS & set(os.read(self._signals, CHUNK)))
            elif not writable:
                # Make room by discarding the output that the terminal has not shown.
                with suppress(OSError, termios.error):
                    termios.tcflush(STDOUT, termios.TCOFLUSH)
                    os.write(STDOUT, modes.GIVE_BACK)
                return

    def _hear_signals(self) -> bool:
        heard = set(os.read(self._signals, CHUNK))
        if heard & ENDING_SIGNALS:
            self._hurried = True
            return False
        continued = signal.SIGCONT in heard
        if continued:
            # The shell has reset the terminal while this process was suspended.
            with suppress(OSError, termios.error):
                _make_raw()
        cols, rows = terminal_size()
        self._channel.send({"cols": cols, "rows": rows, "repaint": continued})
        return True

    def _read_keys(self) -> bool:
        try:
            keys = os.read(STDIN, CHUNK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        if keys:
            self._channel.send(keys)
        return bool(keys)

    def _write(self) -> bool:
        """Returns whether the terminal is still there."""
        try:
            if self._unwritten:
                del self._unwritten[: os.write(STDOUT, self._unwritten)]
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return True


@contextmanager
def _signals() -> Iterator[int]:
    """A descriptor from which signals are read as bytes."""
    with ExitStack() as stack:
        reader, writer = os.pipe()
        for fd in (reader, writer):
            os.set_blocking(fd, False)
            stack.callback(os.close, fd)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer, warn_on_full_buffer=False))
        for number in (*ENDING_SIGNALS, signal.SIGWINCH, signal.SIGCONT):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield reader


def _make_raw() -> None:
    tty.setraw(STDIN, termios.TCSANOW)
    os.set_blocking(STDOUT, False)


@contextmanager
def _raw_terminal() -> Iterator[None]:
    settings, blocking = termios.tcgetattr(STDIN), os.get_blocking(STDOUT)
    try:
        _make_raw()
        yield
    finally:
        with suppress(OSError, termios.error):
            os.set_blocking(STDOUT, blocking)
            termios.tcsetattr(STDIN, termios.TCSANOW, settings)
            # Discard pending input, or late mouse reports would appear at the shell's prompt.
            termios.tcflush(STDIN, termios.TCIFLUSH)
