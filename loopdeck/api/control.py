"""The control socket: a JSON request on one line, and the reply of a command from the deck's table on the next.

A command that streams replies with a line for each item. A refusal has `error` for people and `code` for programs.

The codes are `refused`, `bad_arguments` (with `faults`, each `{argument, problem}`), `unknown_command` and
`other_protocol` for a deck of another release, `owner_only` for an agent or a gate, `bad_request` and `bug`.
"""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import json
import logging
from collections.abc import AsyncIterator, Awaitable
from typing import Any

from loopdeck import processes
from loopdeck.deck.deck import Deck
from loopdeck.deck.table import BadArguments, Command
from loopdeck.hub.machine import refuse_if_late
from loopdeck.hub.starts import announce_start
from loopdeck.model.errors import Refusal
from loopdeck.model.request import require_utf8
from loopdeck.model.version import PROTOCOL, mismatch

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 4 * 1024 * 1024


class BadRequest(Refusal):
    """It was refused before it reached a command."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@contextlib.asynccontextmanager
async def control_socket(deck: Deck) -> AsyncIterator[None]:
    path = deck.paths.control_socket
    # This process holds the deck's lock, so a socket that is there was left by a deck that has died.
    path.unlink(missing_ok=True)
    server = await asyncio.start_unix_server(lambda *ends: _serve(deck, *ends), path, limit=MAX_REQUEST_BYTES)
    path.chmod(0o600)
    announce_start()
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)


async def _serve(deck: Deck, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.CancelledError):
        try:
            name, params = await _read_request(reader)
            command, owner = await _admit(deck, name, writer)
            replying = _reply(command, command.call(owner, params), writer)
            await (_while_connected(replying, reader) if command.ends_with_caller else replying)
        except BadRequest as refusal:
            await _write(writer, error=str(refusal), code=refusal.code)
        except BadArguments as refusal:
            await _write(writer, error=str(refusal), code="bad_arguments", faults=refusal.faults)
        except Refusal as refusal:
            await _write(writer, error=str(refusal), code="refused")
        except Exception as error:
            if isinstance(error, ConnectionError) and writer.is_closing():
                return
            log.exception("a command failed")
            message = f"loopdeck has a bug here ({error!r}). The details are in {deck.paths.log}."
            await _write(writer, error=message, code="bug")


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, dict[str, Any]]:
    try:
        request = json.loads(await reader.readline())
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, dict):
        raise BadRequest(
            "bad_request", f"A request is one JSON object on a line of at most {MAX_REQUEST_BYTES:,} bytes."
        )
    if request.get("protocol") != PROTOCOL:
        raise BadRequest("other_protocol", mismatch(PROTOCOL, request.get("protocol")))
    name, params = request.get("method"), request.get("params", {})
    if not isinstance(name, str) or not isinstance(params, dict):
        raise BadRequest("bad_request", "A request has a command's name in `method`, and an object in `params`.")
    require_utf8(params)
    refuse_if_late(request.get("deadline"))
    return name, params


async def _admit(deck: Deck, name: str, writer: asyncio.StreamWriter) -> tuple[Command, object]:
    if name not in deck.commands:
        advice = "After an upgrade, run `loopdeck restart` with the newer loopdeck, and use only that one."
        raise BadRequest("unknown_command", f"The running deck does not know `{name[:80]}`. {advice}")
    command, owner = deck.commands[name]
    peer = writer.get_extra_info("socket")
    if not command.for_anyone and await asyncio.to_thread(processes.peer_is_hosted, peer, deck.paths.state.parent):
        raise BadRequest("owner_only", processes.OWNER_ONLY)
    return command, owner


async def _reply(command: Command, returned: Any, writer: asyncio.StreamWriter) -> None:
    if command.streams:
        async with contextlib.aclosing(returned):
            async for item in returned:
                await _write(writer, result=command.result.dump_python(item, mode="json"))
    else:
        result = await returned if inspect.isawaitable(returned) else returned
        await _write(writer, result=command.result.dump_python(result, mode="json"))


async def _write(writer: asyncio.StreamWriter, **reply: object) -> None:
    """It waits while the reader is behind, which is what keeps a stream from piling up in memory."""
    writer.write(json.dumps(reply).encode() + b"\n")
    await writer.drain()


async def _while_connected(work: Awaitable[None], reader: asyncio.StreamReader) -> None:
    async def hang_up() -> None:
        with contextlib.suppress(ConnectionError):
            await reader.read(1)
        working.cancel()

    working, watching = asyncio.ensure_future(work), asyncio.create_task(hang_up())
    try:
        await working
    finally:
        watching.cancel()
