"""Who may call the deck's tools, and where. Port and tokens are stored, because agents outlive the app."""

from __future__ import annotations

import asyncio
import hmac
import secrets
import socket

from loopdeck.model.errors import Refusal
from loopdeck.store.database import Database
from loopdeck.store.documents import Document

LOOPBACK = "127.0.0.1"
URL_VARIABLE = "LOOPDECK_TOOLS"
"""Tells an agent's stdio bridge where the server is."""
GUEST = "guest:"
"""Starts the name of an agent that the deck does not host. A hosted one's name has no colon."""
TOKEN = Document("token", str)
PORT = Document("tools", int)


class ToolAccess:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.wanted, self.served = asyncio.Event(), asyncio.Event()
        """The tool server loads only once `wanted` is set. `served` is clear from its creation until it has loaded."""
        self.served.set()
        self._tokens = TOKEN.all(db)
        self.listener: socket.socket | None = None
        self.url = ""
        """Empty until the port is bound. An agent that is started before then has no tools."""

    def listen(self) -> bool:
        """Bind the port of the previous app, which running agents still call, or else a new one.

        False if the old one was taken.
        """
        stored = PORT.get(self._db, "port") or 0
        for port in (stored, 0):
            try:
                self.listener = socket.create_server((LOOPBACK, port), backlog=512)
                break
            except (OSError, OverflowError) as error:
                if not port:
                    raise Refusal(f"Agents get no tools: no port on {LOOPBACK} opens ({error}).") from error
        assert self.listener is not None
        port = self.listener.getsockname()[1]
        self.url = f"http://{LOOPBACK}:{port}/mcp"
        if port != stored:
            PORT.put(self._db, "port", port)
        return stored in (0, port)

    def close(self) -> None:
        if self.listener:
            self.listener.close()

    def token(self, name: str) -> str:
        if name not in self._tokens:
            token = secrets.token_urlsafe(32)
            TOKEN.put(self._db, name, token)
            self._tokens[name] = token
        return self._tokens[name]

    def revoke(self, name: str) -> None:
        """Forget the token, so that a later agent with the same name gets a new one."""
        if self._tokens.pop(name, None):
            TOKEN.delete(self._db, name)

    def move(self, name: str, new_name: str) -> None:
        """The running process keeps its token, which now stands for the new name."""
        if token := self._tokens.get(name):
            TOKEN.put(self._db, new_name, token)
            self._tokens[new_name] = token
            self.revoke(name)

    def holder(self, token: str) -> str | None:
        given = token.encode(errors="replace")
        return next((name for name, own in self._tokens.items() if hmac.compare_digest(own.encode(), given)), None)

    def guests(self) -> list[str]:
        return [name for name in self._tokens if name.startswith(GUEST)]
