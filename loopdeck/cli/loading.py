"""Keeps the garbage collector from delaying an app that runs for long."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

COLLECT_AFTER = 20_000
"""New objects. One repaint makes thousands, which Python's usual threshold would scan many times over."""


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """For the app's imports, which are then never scanned: that slows the start, and later delays keys."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER)
        gc.enable()
