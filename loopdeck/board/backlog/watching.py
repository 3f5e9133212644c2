"""Notices edits of the board's files."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from watchfiles import awatch

from loopdeck.background import WhenCancelled
from loopdeck.model.task import Board

log = logging.getLogger(__name__)

LOOK_ANYWAY_S = 30
"""Reread this often anyway: a watch ends silently if its folder is replaced, and network disks send no events."""


async def follow_board(root: Path, reread: Callable[[], Awaitable[Board | None]]) -> None:
    while True:
        if (board := await reread()) is None:
            await asyncio.sleep(LOOK_ANYWAY_S / 10)
            continue
        try:
            await _watch(root / board.folder, reread)
        except (OSError, RuntimeError) as error:
            log.info("cannot watch the board: %s", error)
            await asyncio.sleep(LOOK_ANYWAY_S)


async def _watch(folder: Path, reread: Callable[[], Awaitable[object]]) -> None:
    # Reread once now, to catch an edit made between the last reading and the start of the watch.
    catching_up = asyncio.ensure_future(reread())
    try:
        async for _ in awatch(
            folder, step=200, rust_timeout=LOOK_ANYWAY_S * 1000, yield_on_timeout=True, stop_event=WhenCancelled()
        ):
            await reread()
    finally:
        catching_up.cancel()
