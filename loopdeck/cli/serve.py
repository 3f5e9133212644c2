"""Puts the app together and runs it. The keeper runs this module."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from loopdeck.cli.loading import loading
from loopdeck.cli.standin import offer_standin
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.host import Host

# Gates and set-up commands each hold a thread for minutes, and git must never wait behind them.
THREADS = 64
OPEN_FILES = 1024
M_ARENA_MAX = -8


def _share_one_heap() -> None:
    """Save memory: glibc would give each thread its own heap, which stays as large as it has ever been."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


async def serve(paths: DeckPaths, host: Host, *, interface: bool) -> None:
    # Under the keeper, stderr is the log; in the foreground it is the owner's terminal.
    handler = logging.StreamHandler() if host.keeper_pid else logging.FileHandler(paths.log)
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s", handlers=[handler])
    logging.getLogger("loopdeck").setLevel(logging.INFO)
    _share_one_heap()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    with loading():
        from loopdeck.api.control import control_socket
        from loopdeck.api.tool_server import tool_server
        from loopdeck.deck.deck import Deck
        from loopdeck.repo import git_version
        from loopdeck.sandbox.launcher import allow_open_files

        offer_standin()
        if interface:
            from loopdeck.ui.dashboard import shown
    allow_open_files(OPEN_FILES)
    git_version.require(paths.root)
    deck, why = Deck(paths, host), "crash"
    try:
        await deck.start()
        async with control_socket(deck), contextlib.AsyncExitStack() as stack:
            if interface:
                await stack.enter_async_context(shown(deck))
            await stack.enter_async_context(tool_server(deck))
            host.ready()
            why = await host.wait_quit()
    finally:
        await deck.stop(for_good=why == "stop")
        await host.close()


if __name__ == "__main__":
    from loopdeck.terminal.keeper.host import run_kept

    run_kept(lambda host: serve(DeckPaths.find(Path.cwd()), host, interface=True))
