"""`loopdeck mcp`: carries MCP between stdio and the deck's server. Many run at once, so it does not import the SDK."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

import click

from loopdeck import __version__
from loopdeck.agents.access import URL_VARIABLE
from loopdeck.cli.client import call, here
from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.errors import Refusal
from loopdeck.providers.ports import TOKEN_VARIABLE

Json = dict[str, Any]

RESTART_S = 8.0
"""How long a call waits for an app that is starting again."""
REPLY_S = 25.0
PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD = -32700, -32600, -32601
HANDSHAKES = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


@click.command()
@click.option("--name", default="ide", metavar="NAME", help="Other agents know an unhosted one as guest:NAME.")
def mcp(name: str) -> None:
    """Serve the deck's tools on stdio, for an MCP client that starts this command in the repository.

    \b
    Example:
      loopdeck mcp --name editor
    """
    bridge = Bridge(name)
    with ThreadPoolExecutor(16) as calls:
        for line in filter(bytes.strip, sys.stdin.buffer):
            calls.submit(bridge.carry, line)


class Bridge:
    def __init__(self, name: str) -> None:
        self._name, self._hosted = name, _hosted_access()
        self._version = ""
        self._writing = threading.Lock()

    def carry(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return self._write(_error(None, PARSE_ERROR, "A message is one JSON object on a line."))
        if not isinstance(message, dict):
            return self._write(_error(None, INVALID_REQUEST, "A message is one JSON object on a line."))
        # The server keeps no session and asks nothing, so it has no use for notifications and responses.
        if "id" not in message or "method" not in message:
            return None
        try:
            reply = self._forward(message, line)
        except Refusal as refusal:
            reply = _without_deck(message, str(refusal))
        if message["method"] == "initialize":
            self._version = _part(reply, "result").get("protocolVersion", "")
        return self._write(reply | {"id": message["id"]})

    def _forward(self, message: Json, line: bytes) -> Json:
        url, token = self._hosted or call(here(), "admit_guest", name=self._name, patience_s=REPLY_S)
        params = _part(message, "params")
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": _part(params, "_meta").get(VERSION_KEY) or self._version,
            "Mcp-Method": message["method"],
            "Mcp-Name": params.get("name"),
        }
        try:
            with contextlib.closing(_connect(url)) as connection:
                sent = {key: value for key, value in headers.items() if value and isinstance(value, str)}
                connection.request("POST", urlsplit(url).path, line, sent)
                return dict(json.loads(connection.getresponse().read()))
        except (OSError, HTTPException, ValueError, TypeError) as error:
            raise Refusal(f"The deck did not answer ({error}). The call may or may not have been made.") from error

    def _write(self, message: Json) -> None:
        with self._writing, contextlib.suppress(BrokenPipeError):
            sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
            sys.stdout.buffer.flush()


def _hosted_access() -> tuple[str, str] | None:
    """The address and token of the hosted agent that started this. Some clients do not pass on their environment."""
    env = dict(os.environ)
    if TOKEN_VARIABLE not in env or URL_VARIABLE not in env:
        from loopdeck.processes import ancestors_environments  # It loads psutil, which is seldom needed here.

        mark = f"{here().id}:"
        hosted = (each for each in ancestors_environments() if each.get(AGENT_MARK, "").startswith(mark))
        env = dict(next((each for each in hosted if TOKEN_VARIABLE in each), {}))
    return (env[URL_VARIABLE], env[TOKEN_VARIABLE]) if URL_VARIABLE in env else None


def _connect(url: str) -> HTTPConnection:
    connection, deadline = HTTPConnection(urlsplit(url).netloc, timeout=REPLY_S), time.monotonic() + RESTART_S
    while True:
        try:
            connection.connect()
            return connection
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def _without_deck(message: Json, why: str) -> Json:
    """Answer in place of a deck that is down, because a client asks for the tools only once, when it starts."""
    from loopdeck.agents.tools import catalogue

    wanted = _part(message, "params").get("protocolVersion")
    results = {
        "initialize": {
            "protocolVersion": wanted if wanted in HANDSHAKES else HANDSHAKES[0],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "loopdeck", "version": __version__},
            "instructions": catalogue.INSTRUCTIONS,
        },
        "ping": {},
        "tools/list": {"tools": catalogue.listing()},
        "tools/call": {"content": [{"type": "text", "text": why}], "isError": True, "resultType": "complete"},
    }
    result = results.get(str(message["method"]))
    return _error(None, NO_SUCH_METHOD, why) if result is None else {"jsonrpc": "2.0", "result": result}


def _part(message: Json, key: str) -> Json:
    part = message.get(key)
    return part if isinstance(part, dict) else {}


def _error(id: object, code: int, text: str) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}
