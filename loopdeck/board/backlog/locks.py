"""Takes the same locks as the Backlog.md CLI, so that neither program overwrites the other's edits."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loopdeck.model.errors import Refusal

STALE_S = 10.0
PATIENCE_S = 15.0


@contextmanager
def locked(lock: Path) -> Iterator[None]:
    """Hold a lock, which is a directory. A holder keeps its timestamp fresh, so an old one was left by a crash."""
    deadline = time.monotonic() + PATIENCE_S
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        while not _take(lock):
            if time.monotonic() > deadline:
                raise Refusal(f"Another program is editing the board and holds {lock}. Try again when it is done.")
            time.sleep(0.02)
    except OSError as error:
        raise Refusal(f"Cannot lock the board at {lock}: {error.strerror}. Fix that and try again.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()


def _take(lock: Path) -> bool:
    try:
        lock.mkdir()
    except FileExistsError:
        with suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime > STALE_S:
                lock.rmdir()
        return False
    return True
