"""Serves the agents' tools from the deck's port. The SDK takes a second and 30 MB, so it loads when first wanted."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import logging
import socket
from collections.abc import AsyncIterator

from loopdeck.deck.deck import Deck

log = logging.getLogger(__name__)

SHUTDOWN_S = 2.0


@contextlib.asynccontextmanager
async def tool_server(deck: Deck) -> AsyncIterator[None]:
    listener = deck.tools.listener
    serving = [asyncio.create_task(_serve(deck, listener))] if listener else []
    if serving:
        deck.tools.served.clear()
    try:
        yield
    finally:
        deck.tools.served.set()
        for task in serving:
            task.cancel()
            await asyncio.wait([task], timeout=SHUTDOWN_S)


async def _serve(deck: Deck, listener: socket.socket) -> None:
    loop, called = asyncio.get_running_loop(), deck.tools.wanted
    loop.add_reader(listener, called.set)
    try:
        await called.wait()
    finally:
        loop.remove_reader(listener)
    try:
        sdk = await asyncio.to_thread(importlib.import_module, "loopdeck.api.mcp_server")
        deck.tools.served.set()
        await sdk.serve(deck, listener)
    except Exception:
        log.exception("the agents' tools cannot be served")
        # Close the port, so that agents get an error and go on instead of waiting for ever.
        listener.close()
        deck.tools.served.set()
