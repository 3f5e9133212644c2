"""A sandbox's only ways out: an HTTP proxy that lets listed hosts through, and ports that lead to this machine's.

It runs in the launcher, so it imports only the standard library.
"""

from __future__ import annotations

import base64
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

MAX_HEAD_BYTES = 64 * 1024
MAX_NOTED = 200
CONNECT_S = 30


def is_listed(hosts: Sequence[str], host: str, port: int) -> bool:
    names = {host, "*", *(f"*{host[at:]}" for at, character in enumerate(host) if character == ".")}
    return any(name in hosts or f"{name}:{port}" in hosts for name in names)


class Proxy:
    def __init__(self, hosts: Sequence[str], log: str, who: str, optional: Sequence[str] = ()) -> None:
        """A request for an `optional` host is recorded as nobody's."""
        self._hosts, self._log, self._who, self._optional = hosts, log, who, optional
        self._noted: set[tuple[str, str]] = set()

    def serve_proxy(self, listener: socket.socket) -> None:
        _serve(listener, self._answer)

    def serve_port(self, listener: socket.socket) -> None:
        port = listener.getsockname()[1]

        def forward(client: socket.socket) -> None:
            self._note("service", str(port), refused=False)
            with _connect_here(port) as server:
                _join(client, server)

        _serve(listener, forward)

    def _answer(self, client: socket.socket) -> None:
        head, body = _read_head(client)
        try:
            request, *headers = head.decode("latin-1").split("\r\n")
            method, target, version = request.split(" ")
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            address, port = (url.hostname or "").rstrip("."), url.port or 80
        except ValueError:
            return _reply(client, "400 Bad Request", "This is a proxy, and that was no request for one.")
        host = f"[{address}]" if ":" in address else address
        allowed = is_listed(self._hosts, host, port)
        self._note("host", host if port in (80, 443) else f"{host}:{port}", refused=not allowed)
        if not allowed:
            why = f"loopdeck's sandbox does not let {host} through. The owner can add it to `[sandbox] hosts`."
            return _reply(client, "403 Forbidden", why)
        upstream = _owners_proxy("https" if method == "CONNECT" else "http", address)
        try:
            server = socket.create_connection(upstream[0] if upstream else (address, port), CONNECT_S)
        except (OSError, UnicodeError) as error:
            return _reply(client, "502 Bad Gateway", f"{host} cannot be reached: {error}")
        with server:
            server.settimeout(None)
            if method == "CONNECT" and not upstream:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                server.sendall(body)
            else:
                headers = [line for line in headers if not line.lower().startswith("proxy-")]
                if method != "CONNECT":
                    headers = _for_one_request(headers)
                if upstream:
                    headers += upstream[1]
                else:
                    request = f"{method} {url.path or '/'}{f'?{url.query}' if url.query else ''} {version}"
                server.sendall("\r\n".join([request, *headers, "", ""]).encode("latin-1") + body)
            return _join(client, server, one_reply=method != "CONNECT")

    def _note(self, kind: str, value: str, *, refused: bool) -> None:
        if self._log and (kind, value) not in self._noted and len(self._noted) < MAX_NOTED:
            self._noted.add((kind, value))
            note(self._log, kind, value, "" if is_listed(self._optional, value, 0) else self._who, refused=refused)


def note(log: str, kind: str, value: str, who: str, *, refused: bool = True) -> None:
    with suppress(OSError), open(log, "a", encoding="utf-8") as file:
        file.write(json.dumps({"kind": kind, "value": value[:300], "who": who, "refused": refused}) + "\n")


def _for_one_request(headers: list[str]) -> list[str]:
    """Set `Connection: close`, or a client could send its next request, for any host, down the same connection."""
    if any(line.lower().startswith("upgrade:") for line in headers):
        return headers
    return [*(line for line in headers if not line.lower().startswith("connection:")), "Connection: close"]


def _owners_proxy(scheme: str, host: str) -> tuple[tuple[str, int], list[str]] | None:
    """The address of the proxy that this machine has to use, and the headers that sign in to it."""
    setting = os.environ.get(f"{scheme}_proxy") or os.environ.get(f"{scheme.upper()}_PROXY")
    if not setting:
        return None
    # Imported late, because it takes longer to import than all the rest.
    from urllib.request import proxy_bypass

    url = urlsplit(setting if "://" in setting else f"http://{setting}")
    if proxy_bypass(host) or not url.hostname:
        return None
    secret = base64.b64encode(f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode()).decode()
    return (url.hostname, url.port or 80), [f"Proxy-Authorization: Basic {secret}"] if url.username else []


def _connect_here(port: int) -> socket.socket:
    try:
        return socket.create_connection(("127.0.0.1", port))
    except ConnectionRefusedError:
        return socket.create_connection(("::1", port))


def _serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    def attend(client: socket.socket) -> None:
        with client, suppress(OSError):
            handle(client)

    def accept() -> None:
        while True:
            try:
                threading.Thread(target=attend, args=(listener.accept()[0],), daemon=True).start()
            except (OSError, RuntimeError):
                # Out of descriptors or threads. Connections that end will free some.
                time.sleep(0.1)

    threading.Thread(target=accept, daemon=True).start()


def _read_head(connection: socket.socket) -> tuple[bytes, bytes]:
    data = b""
    while b"\r\n\r\n" not in data and len(data) < MAX_HEAD_BYTES and (more := connection.recv(65536)):
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    return head, rest


def _reply(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode(errors="replace")
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    client.sendall(head.encode() + body)


def _join(client: socket.socket, server: socket.socket, *, one_reply: bool = False) -> None:
    """Carry bytes both ways until both sides have finished."""
    for end in (client, server):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sending = threading.Thread(target=_copy, args=(client, server), daemon=True)
    sending.start()
    if one_reply:
        # Rewrite the reply's headers, so that the client knows that this connection takes no second request.
        head, rest = _read_head(server)
        status, *headers = head.decode("latin-1").split("\r\n")
        if head and not status.partition(" ")[2].startswith("1"):
            head = "\r\n".join([status, *_for_one_request(headers)]).encode("latin-1")
        client.sendall(head + b"\r\n\r\n" + rest if head else b"")
    _copy(server, client)
    sending.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
