"""Serves the agents' tools from the deck's port. The SDK takes a second and 20 MB, so it loads when first wanted."""

from __future__ import annotations

import asyncio
import contextlib
import importlib.util
import logging
import socket
import sys
from collections.abc import AsyncIterator
from types import ModuleType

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
        sdk = await asyncio.to_thread(_import_server)
        deck.tools.served.set()
        await sdk.serve(deck, listener)
    except Exception:
        log.exception("the agents' tools cannot be served")
        # Close the port, so that agents get an error and go on instead of waiting for ever.
        listener.close()
        deck.tools.served.set()


def _import_server() -> ModuleType:
    """Without the SDK's client and its other server, which two `__init__` files would load. They take 12 MB."""
    for package in ("mcp", "mcp.server"):
        if package not in sys.modules:
            _import_without_init(package)
    return importlib.import_module("loopdeck.api.mcp_server")


def _import_without_init(name: str) -> None:
    """The package's modules can then be imported. Its `__init__` runs only if one of its own names is asked for."""
    spec = importlib.util.find_spec(name)
    assert spec and spec.loader
    loader, package = spec.loader, importlib.util.module_from_spec(spec)

    def run_init(attribute: str) -> object:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = run_init
    sys.modules[name] = package
    if parent := name.rpartition(".")[0]:
        setattr(sys.modules[parent], name.rpartition(".")[2], package)
