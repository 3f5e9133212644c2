"""The locks that allow one deck per repository. The kernel holds both, so neither can go stale.

The deck lock is inherited from the command by the keeper and the app, so that no second deck starts while any of them
lives. The claim lock is never inherited, so its pid tells any release which process to stop.
"""

from __future__ import annotations

import fcntl
import os
import signal
import struct
import sys

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen

KEEPER_BYTE, FOREGROUND_BYTE = 0, 1
STOP_SIGNAL = signal.SIGUSR1
"""The signal for the owner's stop. Not SIGTERM, which a shutdown sends too, after which agents should be resumable."""


@frozen
class LockHolder:
    pid: int
    foreground: bool


def try_lock(path: str) -> int | None:
    fd = _open(path)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(fd)
        if isinstance(error, BlockingIOError):
            return None
        raise Refusal(f"Cannot lock {path}: {error.strerror}. Point XDG_STATE_HOME at a local disk.") from error
    return fd


def claim(path: str, *, foreground: bool) -> int:
    """Register this process as the deck until the descriptor is closed. The caller must hold the deck lock."""
    fd = _open(f"{path}.claim")
    fcntl.lockf(fd, fcntl.LOCK_EX, 1, FOREGROUND_BYTE if foreground else KEEPER_BYTE)
    return fd


def holder(path: str) -> LockHolder | None:
    if not os.path.exists(f"{path}.claim"):
        return None
    fd = _open(f"{path}.claim")
    try:
        if sys.platform == "darwin":
            layout = struct.Struct("qqihh")
            asked = layout.pack(0, 0, 0, fcntl.F_WRLCK, os.SEEK_SET)
            start, _, pid, kind, _ = layout.unpack(fcntl.fcntl(fd, fcntl.F_GETLK, asked))
        else:
            layout = struct.Struct("hhqqi4x")
            asked = layout.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
            kind, _, start, _, pid = layout.unpack(fcntl.fcntl(fd, fcntl.F_GETLK, asked))
    finally:
        os.close(fd)
    # The kernel gives no pid for a holder in another container.
    return None if kind == fcntl.F_UNLCK or pid <= 0 else LockHolder(pid, start == FOREGROUND_BYTE)


def _open(path: str) -> int:
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise Refusal(f"Cannot open {path}: {error.strerror}. Fix that, or point XDG_STATE_HOME elsewhere.") from error
