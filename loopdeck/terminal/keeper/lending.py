"""The keeper's side of the host: starts and ends agents for the app, and passes it their PTYs."""

from __future__ import annotations

import asyncio

from loopdeck.model.errors import Refusal
from loopdeck.terminal.children import Child, Children
from loopdeck.terminal.keeper.link import Link
from loopdeck.terminal.keeper.wire import Message


class Lender:
    """The keeper never reads a PTY.

    While no app runs, an agent's output waits there, and blocks it once that is full.
    """

    def __init__(self) -> None:
        self.children = Children(self._announce_exit)
        self._app: Link | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def running(self) -> list[str]:
        return [child.key for child in self.children.list() if child.exit_status is None]

    def lend_all(self, app: Link) -> None:
        self._app = app
        for child in self.children.list():
            self._lend(child)

    def serve(self, app: Link, request: Message) -> None:
        task = asyncio.create_task(self._serve(app, request))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.children.end_all()

    async def _serve(self, app: Link, request: Message) -> None:
        reply = {"op": "reply", "id": request["id"]}
        try:
            if request["op"] == "spawn":
                self._lend(await self.children.spawn(request["key"], request["argv"], **request["options"]))
            else:
                await self.children.end(request["key"])
        except Refusal as refusal:
            reply["error"] = str(refusal)
        except Exception as error:
            reply["error"] = f"The keeper could not {request['op']} {request['key']}: {error}"
            raise
        finally:
            app.send(reply)

    def _lend(self, child: Child) -> None:
        if self._app:
            self._app.send({"op": "child", "key": child.key, "pid": child.pid, "status": child.exit_status}, child.fd)

    def _announce_exit(self, key: str, status: int) -> None:
        if self._app:
            self._app.send({"op": "exit", "key": key, "status": status})
