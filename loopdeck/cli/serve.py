"""Puts the app together and runs it. The keeper runs this module."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from loopdeck.api.control import control_socket
from loopdeck.api.tool_server import tool_server
from loopdeck.cli.standin import offer_standin
from loopdeck.deck.deck import Deck
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.host import Host

# Gates and set-up commands each hold a thread for minutes, and git must never wait behind them.
THREADS = 64


async def serve(paths: DeckPaths, host: Host, *, interface: bool) -> None:
    # Under the keeper, stderr is the log; in the foreground it is the owner's terminal.
    handler = logging.StreamHandler() if host.keeper_pid else logging.FileHandler(paths.log)
    logging.basicConfig(format="%(asctime)s %(name)s: %(message)s", handlers=[handler])
    logging.getLogger("loopdeck").setLevel(logging.INFO)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    offer_standin()
    deck, why = Deck(paths, host), "crash"
    try:
        await deck.start()
        async with control_socket(deck), contextlib.AsyncExitStack() as stack:
            if interface:
                from loopdeck.ui.app import shown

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
