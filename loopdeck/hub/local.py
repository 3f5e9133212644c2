"""This machine's decks, reached by their control sockets."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import AbstractAsyncContextManager, closing, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from loopdeck.hub.machine import ITSELF, MAX_LINE_BYTES, LinkLost, ListedDeck, NotRunning, refuse_if_late
from loopdeck.hub.starts import hearing_starts
from loopdeck.model.errors import Refusal
from loopdeck.model.version import PROTOCOL
from loopdeck.store.paths import DeckPaths, recorded_decks
from loopdeck.terminal.keeper import lock

IN_FOLDER = 'cd -- "$0" && exec "$@"'


class LocalMachine:
    host = ""
    same_accounts = True

    def __init__(self, without: str = "") -> None:
        """`without` is the id of a deck to leave out."""
        self._without = without
        self._decks: dict[str, DeckPaths] = {}

    def connected(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    def opening(self, repo: str) -> list[str]:
        return ["/bin/sh", "-c", IN_FOLDER, repo, sys.executable, "-P", "-m", "loopdeck"]

    async def replies(
        self, deck: str, method: str, params: Mapping[str, Any], deadline: float | None = None
    ) -> AsyncGenerator[Any, None]:
        refuse_if_late(deadline)  # The deck checks it too, unless it is an older one.
        if (deck, method) == (ITSELF, "clock"):
            yield time.time()
        elif (deck, method) == (ITSELF, "decks"):
            with hearing_starts() as started:
                while True:
                    started.clear()
                    yield await asyncio.to_thread(self._list)
                    await started.wait()
        else:
            reader, writer = await self._connect(deck)
            with closing(writer):
                request = {"protocol": PROTOCOL, "method": method, "params": params, "deadline": deadline}
                writer.write(json.dumps(request).encode() + b"\n")
                with suppress(ConnectionError):
                    while (line := await reader.readline()).endswith(b"\n"):
                        yield _result(json.loads(line))

    def _list(self) -> list[dict[str, Any]]:
        decks = sorted((each for each in recorded_decks() if each.id != self._without), key=_last_used, reverse=True)
        self._decks = {each.id: each for each in decks}
        return [asdict(ListedDeck(each.id, _repo(each), os.path.exists(each.control_socket))) for each in decks]

    async def _connect(self, deck: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if (paths := self._decks.get(deck)) is None:
            raise NotRunning(f"There is no deck {deck}.")
        try:
            return await asyncio.open_unix_connection(paths.control_socket, limit=MAX_LINE_BYTES)
        except OSError as error:
            if lock.holder(str(paths.lock)) is None:
                raise NotRunning("The deck has stopped.") from error
            raise LinkLost("The deck is restarting, stopping or stuck.") from error


def _result(reply: dict[str, Any]) -> Any:
    if "error" not in reply:
        return reply["result"]
    # A deck of 0.1.0 gives no code.
    if reply.get("code") in ("unknown_command", "other_protocol") or "does not know" in reply["error"]:
        raise Refusal("The deck runs another version of loopdeck. Run `loopdeck restart` in its repository.")
    raise Refusal(reply["error"])


def _repo(paths: DeckPaths) -> str:
    return str(paths.root) if paths.root != Path() and os.path.isdir(paths.root) else ""


def _last_used(paths: DeckPaths) -> float:
    try:
        return paths.state.stat().st_mtime
    except OSError:
        return 0.0
