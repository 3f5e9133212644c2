"""How a deck that starts tells those who follow this machine's decks, so that none of them has to poll.

Each follower keeps a named pipe open in the state folder, and a deck writes a byte to every one.
"""

from __future__ import annotations

import asyncio
import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.store.paths import make_private, state_home


def _folder() -> Path:
    return state_home() / "followers"


def announce_start() -> None:
    for pipe in _folder().glob("*.pipe"):
        try:
            fd = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno == errno.ENXIO:  # Nobody reads it: its follower was killed.
                pipe.unlink(missing_ok=True)
            continue
        with suppress(OSError):
            os.write(fd, b".")
        os.close(fd)


@contextmanager
def hearing_starts() -> Iterator[asyncio.Event]:
    """An event that is set whenever a deck has started."""
    started, loop = asyncio.Event(), asyncio.get_running_loop()
    draft = _folder() / os.urandom(8).hex()
    pipe = draft.with_suffix(".pipe")

    def hear() -> None:
        with suppress(BlockingIOError):
            os.read(fd, 4096)
        started.set()

    with ExitStack() as stack:
        make_private(state_home())
        make_private(_folder())
        try:
            os.mkfifo(draft, 0o600)
            # Open for writing too, or the pipe would signal its end for ever after the first deck has closed it.
            fd = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
            stack.callback(os.close, fd)
            # It gets its name only now, because a deck removes a pipe that nobody reads.
            draft.rename(pipe)
        except OSError as error:
            raise Refusal(f"Cannot create {pipe}: {error.strerror}. Point XDG_STATE_HOME at a local disk.") from error
        stack.callback(pipe.unlink, missing_ok=True)
        loop.add_reader(fd, hear)
        stack.callback(loop.remove_reader, fd)
        yield started
