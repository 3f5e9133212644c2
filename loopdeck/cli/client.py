"""The commands' end of the control socket. It imports little, as every command's start waits for it."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from loopdeck.model.errors import Refusal
from loopdeck.model.request import require_utf8
from loopdeck.model.version import PROTOCOL
from loopdeck.store.paths import DeckPaths


class NoDeck(Refusal):
    """No app answers."""


class AppAway(NoDeck):
    """The deck's keeper may be about to start its app again."""


def here() -> DeckPaths:
    try:
        return DeckPaths.find(Path.cwd())
    except FileNotFoundError as error:
        raise Refusal("The current folder no longer exists. Change to your repository and try again.") from error


def refuse_hosted(paths: DeckPaths) -> None:
    """For the owner's commands that do not go through the control socket, which makes this check itself."""
    from loopdeck import processes  # It loads psutil, which most commands do without.

    if processes.is_hosted(os.getpid(), paths.state.parent):
        raise Refusal(processes.OWNER_ONLY)


def call(paths: DeckPaths, method: str, /, *, patience_s: float | None = None, **params: Any) -> Any:
    """Run a command of the deck's table, and return its result."""
    with closing(_lines(paths, method, params, patience_s)) as lines:
        if line := next(lines, None):
            return _result(line)
    raise _no_answer(paths)


def replies(paths: DeckPaths, method: str, params: Mapping[str, Any], quiet_s: float | None) -> Iterator[Any]:
    """The items of a command that streams, until the deck hangs up; and None after each `quiet_s` without one."""
    for line in _lines(paths, method, params, quiet_s):
        yield _result(line) if line else None


def _lines(
    paths: DeckPaths, method: str, params: Mapping[str, Any], timeout_s: float | None
) -> Generator[bytes | None, None, None]:
    require_utf8(params)
    request = json.dumps({"protocol": PROTOCOL, "method": method, "params": params}).encode() + b"\n"
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout_s)
        try:
            connection.connect(str(paths.control_socket))
        except OSError as error:
            from loopdeck.cli.why_down import NOT_UP_YET, why_down

            reason = why_down(paths)
            raise (AppAway if reason == NOT_UP_YET else NoDeck)(reason) from error
        try:
            connection.sendall(request)
            yield from _received(connection)
        except OSError as error:
            raise _no_answer(paths) from error


def _received(connection: socket.socket) -> Iterator[bytes | None]:
    """Whole lines, and None at each timeout. A file object would not do: it cannot be read after a timeout."""
    begun = bytearray()
    while True:
        try:
            chunk = connection.recv(1 << 16)
        except TimeoutError:
            yield None
            continue
        if not chunk:
            return
        begun += chunk
        if b"\n" in chunk:
            *lines, begun = begun.split(b"\n")
            yield from map(bytes, lines)


def _result(line: bytes) -> Any:
    reply = json.loads(line)
    if "error" not in reply:
        return reply["result"]
    # A deck of 0.1.0 gives no code, and takes an argument that it does not know for a bug of its own.
    if "code" not in reply and "unexpected keyword argument" in reply["error"]:
        raise Refusal("The running deck is older than this command, so nothing was done. Run `loopdeck restart`.")
    raise Refusal(reply["error"])


def _no_answer(paths: DeckPaths) -> NoDeck:
    return AppAway(f"The deck did not answer, or stopped before it could. Its log is {paths.log}.")
