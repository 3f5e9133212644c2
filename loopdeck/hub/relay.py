"""The far end of a link: serves this machine's decks on stdio, as one JSON object a line.

After a greeting, a request is `{id, deck, method, params, deadline}`, and `{id}` alone cancels one. Each reply has
that `id`, and a `result`, an `error` with its `code`, or neither at the end of a stream.
"""

from __future__ import annotations

import asyncio
import json
import os
import sys
from contextlib import aclosing
from typing import Any

from loopdeck.background import Tasks
from loopdeck.hub.local import LocalMachine
from loopdeck.hub.machine import LinkLost, NotRunning
from loopdeck.model.errors import Refusal
from loopdeck.model.version import PROTOCOL

GREETING = "loopdeck relay, protocol "
CODES: dict[str, type[Refusal]] = {"not_running": NotRunning, "link_lost": LinkLost}


async def serve_stdio() -> None:
    """Until the end of the input, which is how the far side learns that ssh has gone."""
    machine, tasks = LocalMachine(), Tasks()
    running: dict[int, asyncio.Task[None]] = {}

    async def serve(id: int, request: dict[str, Any]) -> None:
        try:
            async with aclosing(machine.replies(**request)) as replies:
                async for result in replies:
                    _say(json.dumps({"id": id, "result": result}))
            _say(json.dumps({"id": id}))
        except Exception as error:
            code = next((code for code, kind in CODES.items() if isinstance(error, kind)), "refused")
            text = str(error) if isinstance(error, Refusal) else f"The relay failed: {error!r}."
            _say(json.dumps({"id": id, "error": text, "code": code}))
        finally:
            running.pop(id, None)

    # On a line of its own, whatever a login script has printed before it.
    _say(f"\n{GREETING}{PROTOCOL}")
    try:
        while (line := await asyncio.to_thread(sys.stdin.buffer.readline)).endswith(b"\n"):
            id, request = _read(line)
            if request:
                running[id] = tasks.start(serve(id, request))
            elif id in running:
                running.pop(id).cancel()
    finally:
        await tasks.cancel()


def _read(line: bytes) -> tuple[int, dict[str, Any]]:
    try:
        request = dict(json.loads(line))
        return int(request.pop("id")), request
    except (ValueError, TypeError, KeyError) as error:
        raise Refusal("`relay` takes only the requests of `loopdeck hub`.") from error


def _say(line: str) -> None:
    """It blocks while the link is behind, which keeps the decks' streams from piling up here."""
    data = f"{line}\n".encode()
    try:
        while data:
            data = data[os.write(1, data) :]
    except ConnectionError:
        pass  # The input ends next.
