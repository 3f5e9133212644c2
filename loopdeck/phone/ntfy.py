"""The three things that loopdeck asks of an ntfy server: publish a message, take one back, and listen for replies."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import Any
from urllib.parse import urlsplit

import httpx2

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.text import line, printable

TIMEOUT_S = 15
SILENCE_S = 100
"""A server sends a keep-alive every 45 s, so a stream that has missed two is dead."""
MAX_LINE_BYTES = 1 << 16
MAX_TOPIC = 64
TOKEN = "NTFY_TOKEN"


class Priority(IntEnum):
    SILENT = 2
    LOUD = 4


@frozen
class PhoneMessage:
    title: str
    text: str
    priority: Priority = Priority.LOUD


class Ntfy:
    """Its errors are `Refusal`s that name the server and never the topic, which is a secret."""

    def __init__(self, url: str, env: Mapping[str, str]) -> None:
        self._server, _, self._topic = url.rpartition("/")
        self._host = urlsplit(url).netloc
        token = env.get(TOKEN, "").strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise Refusal(f"{TOKEN} holds more than a token. Set it to one that `ntfy token add` has printed.")
        self._client = httpx2.AsyncClient(
            timeout=TIMEOUT_S, headers={"Authorization": f"Bearer {token}"} if token else {}
        )

    async def close(self) -> None:
        await self._client.aclose()

    def reply_url(self, deck: str) -> str:
        """Each deck has its own topic for replies, so decks that share the cards' topic do not hear each other's."""
        return f"{self._server}/{self._topic[: MAX_TOPIC - len(deck) - 1]}-{deck}"

    async def publish(
        self, message: PhoneMessage, name: str = "", buttons: Sequence[tuple[str, str]] = (), deck: str = ""
    ) -> None:
        """A message replaces an earlier one of the same `name`. Each button is a label, and what it posts to `deck`."""
        body: dict[str, Any] = {"topic": self._topic, "title": message.title, "message": message.text}
        body |= {"priority": message.priority, **({"sequence_id": name} if name else {})}
        body["actions"] = [
            {"action": "http", "label": label, "url": self.reply_url(deck), "method": "POST", "body": reply}
            | {"clear": True}
            for label, reply in buttons
        ]
        with self._reaching():
            self._check(await self._client.post(f"{self._server}/", json=body))

    async def take_back(self, name: str) -> None:
        with self._reaching():
            response = await self._client.delete(f"{self._server}/{self._topic}/{name}")
        # Older servers cannot take a message back. Its buttons are dead all the same.
        if response.status_code not in (404, 405):
            self._check(response)

    async def replies(self, deck: str, since: str) -> AsyncIterator[tuple[str, str]]:
        """The id and text of each reply after `since`, which is an earlier id or a duration such as `30s`."""
        url, timeout = f"{self.reply_url(deck)}/json", httpx2.Timeout(TIMEOUT_S, read=SILENCE_S)
        with self._reaching():
            async with self._client.stream("GET", url, params={"since": since}, timeout=timeout) as response:
                self._check(response)
                begun = b""
                async for chunk in response.aiter_bytes():
                    *lines, begun = (begun + chunk).split(b"\n")
                    begun = begun[:MAX_LINE_BYTES]
                    for reply in filter(None, map(_reply, lines)):
                        yield reply

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, httpx2.InvalidURL, OverflowError) as error:
            cause = printable(line(str(error).replace(self._topic, "TOPIC"))) or type(error).__name__
            raise Refusal(f"{self._host} cannot be reached: {cause.rstrip('.')}.") from None

    def _check(self, response: httpx2.Response) -> None:
        if response.status_code in (401, 403):
            raise Refusal(f"{self._host} wants a login. Put a token that may use the topic in {TOKEN}.")
        if response.status_code == 429:
            raise Refusal(f"{self._host} has had too many messages from this address, and takes no more for now.")
        if response.status_code != 200:
            raise Refusal(f"{self._host} answered with status {response.status_code}. Is it an ntfy server?")


def _reply(text: bytes) -> tuple[str, str] | None:
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"event": "message", "id": str(id), "message": str(message)}:
                return id, message
    return None
