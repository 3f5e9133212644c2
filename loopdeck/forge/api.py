"""JSON over a `Transport`: paging, conditional requests, and waits after a failure."""

from __future__ import annotations

import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from loopdeck.forge.errors import ForgeDown, ForgeLoginNeeded, ForgeRateLimited, ForgeRefused, ForgeUnavailable
from loopdeck.forge.transport import ForgeReply, Transport
from loopdeck.model.text import line

FIRST_WAIT_S, LONGEST_WAIT_S = 2, 60
"""After a failure that names no time. The wait doubles with each further one."""
MAX_REMEMBERED = 500
"""Replies kept for conditional requests."""


class ForgeApi:
    """Every call blocks, and none sleeps: while the forge is unavailable it raises at once, with the time to retry."""

    def __init__(
        self, transport: Transport, host: str, page_size: dict[str, int], clock: Callable[[], float] = time.time
    ) -> None:
        self._transport, self._host, self._page_size, self._clock = transport, host, page_size, clock
        self._remembered: dict[str, ForgeReply] = {}
        self._trouble: ForgeUnavailable | None = None
        self._wait_s = FIRST_WAIT_S
        # One request at a time, as GitHub asks of its clients.
        self._lock = threading.Lock()

    def get(self, path: str, **query: str | int) -> Any:
        return self._json(self.request("GET", _with_query(path, query)))

    def find(self, path: str, **query: str | int) -> Any:
        """As `get`, but None for what does not exist."""
        try:
            return self.get(path, **query)
        except ForgeRefused as refused:
            if refused.status in (404, 410):
                return None
            raise

    def pages(self, path: str, *, inside: str = "", **query: str | int) -> Iterator[Any]:
        """The items of every page. `inside` names the list, where a page is an object."""
        target = _with_query(path, self._page_size | query)
        while True:
            reply = self.request("GET", target)
            page = self._json(reply)
            yield from (page[inside] if inside else page) or ()
            if not (following := re.search(r'<([^>]*)>;\s*rel="next"', reply.headers.get("link", ""))):
                return
            # Only the query is taken: behind a proxy, the link may name another host.
            target = _with_query(path, self._page_size | query | dict(parse_qsl(urlsplit(following[1]).query)))

    def send(self, method: str, path: str, body: object = None) -> Any:
        """A write. It is never repeated here, since one that got no answer may still have happened."""
        return self._json(self.request(method, path, body))

    def request(self, method: str, path: str, body: object = None) -> ForgeReply:
        """For a caller that needs the status, or a body that is not JSON. Anything but a success is raised."""
        with self._lock:
            if self._trouble and self._clock() < self._trouble.retry_at:
                raise self._trouble.with_traceback(None)
            try:
                reply = self._exchange(method, path, body)
            except ForgeUnavailable as trouble:
                trouble.retry_at = trouble.retry_at or self._clock() + self._wait_s
                self._trouble, self._wait_s = trouble, min(2 * self._wait_s, LONGEST_WAIT_S)
                raise
            self._trouble, self._wait_s = None, FIRST_WAIT_S
        if reply.status >= 300:
            said = _said(reply)
            message = f"{self._host} refused {method} {path.partition('?')[0]}: {said} ({reply.status})."
            raise ForgeRefused(message, reply.status, said)
        return reply

    def _exchange(self, method: str, path: str, body: object) -> ForgeReply:
        known = self._remembered.get(path) if method == "GET" else None
        headers = {"If-None-Match": known.headers["etag"]} if known else {}
        headers |= {} if body is None else {"Content-Type": "application/json"}
        reply = self._transport.send(method, path, headers, None if body is None else json.dumps(body).encode())
        if reply.status == 304 and known:
            return known
        if reply.status == 401:
            raise ForgeLoginNeeded(f"{self._host} no longer accepts the login. {self._transport.login_advice()}")
        if reply.status >= 500:
            raise ForgeDown(f"{self._host} has a fault of its own: {_said(reply)} ({reply.status}).")
        if wait_s := self._rate_limit_s(reply):
            limited = ForgeRateLimited(f"The rate limit of {self._host} is used up.")
            limited.retry_at = self._clock() + wait_s
            raise limited
        if method == "GET":
            self._remember(path, reply)
        return reply

    def _remember(self, path: str, reply: ForgeReply) -> None:
        self._remembered.pop(path, None)
        # A full last page keeps its ETag when a further page appears, and a 304 would hide that page.
        may_grow = 'rel="next"' not in reply.headers.get("link", "") and self._is_full(reply)
        if reply.status == 200 and "etag" in reply.headers and not may_grow:
            self._remembered[path] = reply
        if len(self._remembered) > MAX_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]

    def _is_full(self, reply: ForgeReply) -> bool:
        return reply.body.startswith(b"[") and len(self._json(reply)) in self._page_size.values()

    def _rate_limit_s(self, reply: ForgeReply) -> float:
        if reply.status not in (403, 429):
            return 0
        if (after := reply.headers.get("retry-after", "")).isdecimal():
            return max(int(after), 1)
        reset = reply.headers.get("x-ratelimit-reset", "")
        if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - self._clock(), 1)
        return 60 if reply.status == 429 or b"rate limit" in reply.body.lower() else 0

    def _json(self, reply: ForgeReply) -> Any:
        try:
            return json.loads(reply.body) if reply.body.strip() else None
        except ValueError:
            odd = ForgeDown(f"{self._host} did not answer in JSON. Is a proxy or a login page in the way?")
            odd.retry_at = self._clock() + LONGEST_WAIT_S
            raise odd from None


def _with_query(path: str, query: dict[str, Any]) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _said(reply: ForgeReply) -> str:
    """The forge's own explanation."""
    try:
        found = json.loads(reply.body)
        details = [each.get("message", "") if isinstance(each, dict) else each for each in found.get("errors") or ()]
        return line(": ".join(filter(None, (found.get("message"), *details))), 400).rstrip(".") or "no reason given"
    except (ValueError, AttributeError, TypeError):
        return "no reason given"
