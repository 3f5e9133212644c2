"""The commands' end of the control socket."""

from __future__ import annotations

import json
import os
import socket
from pathlib import Path
from typing import Any

from loopdeck.model.errors import Refusal
from loopdeck.model.text import line
from loopdeck.model.version import PROTOCOL
from loopdeck.store.paths import DeckPaths


class NoDeck(Refusal):
    """No app answers."""


def here() -> DeckPaths:
    try:
        return DeckPaths.find(Path.cwd())
    except FileNotFoundError as error:
        raise Refusal("The current folder no longer exists. Change to your repository and try again.") from error


def refuse_hosted(paths: DeckPaths) -> None:
    """For the owner's commands that do not go through the control socket, which makes this check itself."""
    from loopdeck import processes  # It loads psutil, which most commands do without.

    if processes.is_hosted(os.getpid(), paths.id):
        raise Refusal(processes.OWNER_ONLY)


def _require_text(value: object) -> None:
    if isinstance(value, list | tuple):
        for each in value:
            _require_text(each)
    elif isinstance(value, str) and value.encode(errors="replace").decode() != value:
        raise Refusal(f'"{line(value, 80)}" is not UTF-8, so nothing was done. Convert it first, such as with iconv.')


def call(paths: DeckPaths, method: str, /, *, patience_s: float | None = None, **params: Any) -> Any:
    # A file's name is whatever bytes it is. All else is stored, or read by a model.
    _require_text([value for name, value in params.items() if name != "path"])
    request = json.dumps({"protocol": PROTOCOL, "method": method, "params": params}).encode() + b"\n"
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(patience_s)
        try:
            connection.connect(str(paths.control_socket))
        except OSError as error:
            from loopdeck.cli.lifecycle import why_down

            raise NoDeck(why_down(paths)) from error
        try:
            connection.sendall(request)
            with connection.makefile("rb") as replies:
                reply = json.loads(replies.readline())
        except (OSError, ValueError) as error:
            raise NoDeck(f"The deck did not answer, or stopped before it could. Its log is {paths.log}.") from error
    if "error" in reply:
        raise Refusal(reply["error"])
    return reply["result"]
