"""The control socket: one JSON request on a line, one JSON reply."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from loopdeck import processes
from loopdeck.api import agents, goals, launch, loop, prepare, review, status, tools, usage
from loopdeck.deck.deck import Deck
from loopdeck.model.errors import Refusal
from loopdeck.model.version import PROTOCOL, mismatch

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 4 * 1024 * 1024
Method = Callable[..., Awaitable[Any]]

FOR_ANYONE: dict[str, Method] = {"ping": status.ping, "status": status.status, "usage.catch_up": usage.catch_up}
FOR_THE_OWNER: dict[str, Method] = {
    **agents.METHODS,
    **loop.METHODS,
    **launch.METHODS,
    **goals.METHODS,
    **prepare.METHODS,
    **tools.METHODS,
    **review.METHODS,
}
ONLY_WAITING = ("wait",)
"""These end with their caller. Any other is carried through, so that a Ctrl+C leaves nothing half done."""


@contextlib.asynccontextmanager
async def control_socket(deck: Deck) -> AsyncIterator[None]:
    path = deck.paths.control_socket
    # The deck's lock is held, so a socket that is there is a dead one's.
    path.unlink(missing_ok=True)
    server = await asyncio.start_unix_server(lambda *ends: _serve(deck, *ends), path, limit=MAX_REQUEST_BYTES)
    path.chmod(0o600)
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)


async def _serve(deck: Deck, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.CancelledError):
        try:
            reply = {"result": await _call(deck, await _request(reader), reader, writer)}
        except Refusal as refusal:
            reply = {"error": str(refusal)}
        except Exception as error:
            log.exception("a command failed")
            reply = {"error": f"loopdeck has a bug here ({error!r}). The details are in {deck.paths.log}."}
        writer.write(json.dumps(reply).encode() + b"\n")
        await writer.drain()


async def _request(reader: asyncio.StreamReader) -> dict[str, Any]:
    try:
        request = json.loads(await reader.readline())
    except ValueError:
        request = None
    if not isinstance(request, dict):
        raise Refusal(f"A request is one JSON object on a line of at most {MAX_REQUEST_BYTES:,} bytes.")
    return request


async def _call(deck: Deck, request: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Any:
    if request.get("protocol") != PROTOCOL:
        raise Refusal(mismatch(PROTOCOL, request.get("protocol")))
    name = str(request.get("method"))
    if name in FOR_THE_OWNER:
        if await asyncio.to_thread(processes.peer_is_hosted, writer.get_extra_info("socket"), deck.paths.id):
            raise Refusal(processes.OWNER_ONLY)
    elif name not in FOR_ANYONE:
        raise Refusal(f"The running deck does not know `{name}`. After an upgrade, run `loopdeck restart`.")
    work = (FOR_ANYONE | FOR_THE_OWNER)[name](deck, **request.get("params", {}))
    return await (_while_connected(work, reader) if name in ONLY_WAITING else work)


async def _while_connected(work: Awaitable[Any], reader: asyncio.StreamReader) -> Any:
    working, hung_up = asyncio.ensure_future(work), asyncio.ensure_future(reader.read(1))
    hung_up.add_done_callback(lambda _: working.cancel())
    try:
        return await working
    finally:
        hung_up.cancel()
