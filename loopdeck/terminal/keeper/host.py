"""The app's `Host` when it runs under a keeper."""

from __future__ import annotations

import asyncio
import itertools
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace

from loopdeck.model.errors import Refusal
from loopdeck.model.version import PROTOCOL, mismatch
from loopdeck.terminal.host import Child, Host, Quit
from loopdeck.terminal.keeper import environment
from loopdeck.terminal.keeper.link import Link, ignore
from loopdeck.terminal.keeper.wire import KEEPER_VARIABLE, QUIT_GRACE_S, Message
from loopdeck.terminal.spawn import get_size

LOST = "The keeper has gone, and the deck is closing. Open it again to resume the agents."


def run_kept(main: Callable[[Host], Awaitable[None]]) -> None:
    """Run an app that a keeper has started. A `Refusal` is sent to the waiting command, and the app is not retried."""
    if KEEPER_VARIABLE not in os.environ:
        sys.exit("This is the app that the keeper runs. Use `loopdeck` or `loopdeck --foreground`.")
    protocol, link_fd, lock_fd = map(int, os.environ.pop(KEEPER_VARIABLE).split(":")[:3])
    for fd in (link_fd, lock_fd):
        os.set_inheritable(fd, False)

    async def run() -> None:
        link = Link(socket.socket(fileno=link_fd))
        try:
            if protocol != PROTOCOL:
                raise Refusal(mismatch(protocol, PROTOCOL))
            await main(await KeeperHost.connect(link))
        except Refusal as refusal:
            link.send({"op": "refuse", "message": str(refusal)})
            sys.exit(1)

    asyncio.run(run())


class KeeperHost:
    def __init__(self, link: Link) -> None:
        self.keeper_pid: int | None = None
        self.attached = False
        self._link = link
        self._loop = asyncio.get_running_loop()
        self._children: dict[str, Child] = {}
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Message]] = {}
        self._exit_callbacks: list[Callable[[str, int], None]] = []
        self._attach_callbacks: list[Callable[[bool], None]] = []
        self._welcomed = asyncio.Event()
        self._quit: asyncio.Future[Quit] = self._loop.create_future()
        link.on_message, link.on_closed = self._hear, self._lose_keeper

    @classmethod
    async def connect(cls, link: Link) -> KeeperHost:
        host = cls(link)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            host._loop.add_signal_handler(number, host._ask_to_quit, "lost" if number == signal.SIGHUP else "restart")
        await host._welcomed.wait()
        if link.channel.closed:
            raise Refusal(LOST)
        return host

    async def spawn(
        self, key: str, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], cols: int, rows: int
    ) -> Child:
        options = {"cwd": os.fspath(cwd), "env": dict(env), "cols": cols, "rows": rows}
        await self._request({"op": "spawn", "key": key, "argv": list(map(os.fspath, argv)), "options": options})
        if key not in self._children:
            raise Refusal(f"{key} was closed while it was starting.")
        return self._children[key]

    async def children(self) -> list[Child]:
        return [_measured(child) for child in self._children.values()]

    async def end(self, key: str) -> None:
        self._let_go(key)
        await self._request({"op": "end", "key": key})

    def on_exit(self, callback: Callable[[str, int], None]) -> None:
        self._exit_callbacks.append(callback)

    def environment(self) -> Mapping[str, str]:
        return dict(os.environ)

    def on_attach(self, callback: Callable[[bool], None]) -> None:
        self._attach_callbacks.append(callback)

    def ready(self) -> None:
        self._link.send({"op": "ready"})

    def detach(self) -> None:
        self._link.send({"op": "detach"})

    def stop(self) -> None:
        self._link.send({"op": "stop"})

    async def wait_quit(self) -> Quit:
        return await asyncio.shield(self._quit)

    async def close(self) -> None:
        for key in list(self._children):
            self._let_go(key)
        self._link.on_message = ignore
        self._fail_requests()

    async def _request(self, request: Message) -> None:
        if self._link.channel.closed or self._link.on_message is ignore:
            raise Refusal(LOST)
        number = next(self._ids)
        reply = self._replies[number] = self._loop.create_future()
        self._link.send({**request, "id": number})
        if error := (await reply).get("error"):
            raise Refusal(error)

    def _hear(self, message: Message) -> None:
        match message["op"]:
            case "welcome":
                self.keeper_pid, self.attached = message["pid"], message["attached"]
                self._welcomed.set()
            case "child":
                key, fd = message["key"], message["fd"]
                self._let_go(key)
                self._children[key] = Child(key, message["pid"], fd, *get_size(fd), message["status"])
            case "reply":
                if not (reply := self._replies.pop(message["id"])).done():
                    reply.set_result(message)
            case "exit" if child := self._children.get(message["key"]):
                self._children[child.key] = replace(child, exit_status=message["status"])
                # Deferred, because a `spawn` whose reply came in the same read has not returned yet.
                for on_exit in self._exit_callbacks:
                    self._loop.call_soon(on_exit, child.key, message["status"])
            case "environment":
                environment.refresh(message["env"])
            case "attached":
                self.attached = message["attached"]
                for on_attach in self._attach_callbacks:
                    self._loop.call_soon(on_attach, self.attached)
            case "quit":
                self._ask_to_quit(message["why"])

    def _let_go(self, key: str) -> None:
        if child := self._children.pop(key, None):
            os.close(child.fd)

    def _ask_to_quit(self, why: Quit) -> None:
        if not self._quit.done():
            self._quit.set_result(why)

    def _fail_requests(self) -> None:
        while self._replies:
            if not (reply := self._replies.popitem()[1]).done():
                reply.set_result({"error": LOST})

    def _lose_keeper(self) -> None:
        self.attached = False
        self._welcomed.set()
        self._fail_requests()
        self._ask_to_quit("lost")
        # With the keeper gone, only this alarm can end an app that hangs while holding the deck's lock.
        signal.alarm(QUIT_GRACE_S)


def _measured(child: Child) -> Child:
    cols, rows = get_size(child.fd)
    return replace(child, cols=cols, rows=rows)
