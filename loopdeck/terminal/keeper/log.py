"""The deck's log: the keeper's notes and the app's stderr, in two files of bounded size."""

from __future__ import annotations

import os
import time
from contextlib import suppress

MAX_BYTES = 1 << 20


class KeeperLog:
    def __init__(self, path: str) -> None:
        self.path = path

    def note(self, text: str) -> None:
        self.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} keeper: {text}\n".encode(errors="replace"))

    def write(self, data: bytes) -> None:
        # Write errors are ignored, so that a full disk cannot bring the keeper and its agents down.
        with suppress(OSError), open(self.path, "ab", opener=_open_private) as file:
            file.write(data)
            if file.tell() >= MAX_BYTES:
                os.replace(self.path, f"{self.path}.1")


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
