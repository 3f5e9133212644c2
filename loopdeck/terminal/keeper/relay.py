"""Joins whichever terminal is attached to whichever app is running."""

from __future__ import annotations

from loopdeck.terminal.keeper import environment
from loopdeck.terminal.keeper.app import AppRun
from loopdeck.terminal.keeper.link import Link
from loopdeck.terminal.keeper.modes import notice
from loopdeck.terminal.keeper.viewer import Viewer
from loopdeck.terminal.keeper.wire import Message

DETACHED = "Detached. The work goes on: `loopdeck` attaches again, `loopdeck stop` ends it."
TAKEN_OVER = "Another terminal has taken over this deck. The work goes on: `loopdeck` takes it back."
LEAVE_KEYS = (b"q", b"\x03")


class Relay:
    def __init__(self, cols: int, rows: int, text: str) -> None:
        self.size = cols, rows
        self._viewer: Viewer | None = None
        self._app: AppRun | None = None
        self._notice = text

    @property
    def attached(self) -> bool:
        return self._viewer is not None

    def connect(self, app: AppRun) -> None:
        self._app = app
        app.on_output, app.on_room = self._show, self._take_input

    def disconnect(self, text: str) -> None:
        self._app, self._notice = None, text
        self.repaint()

    def attach(self, link: Link, request: Message) -> None:
        if self._viewer:
            self._viewer.link.finish({"bye": TAKEN_OVER})
        self._viewer = Viewer(link, self.repaint)
        link.on_bytes, link.on_message, link.on_closed = self._type, self._hear, self._forget_viewer
        environment.refresh(request["env"])
        if self._app:
            self._app.forget_input()
            self._app.link.send({"op": "environment", "env": request["env"]})
        self._hear({**request, "repaint": True})

    def dismiss(self, last: Message) -> None:
        if self._viewer:
            self._viewer.link.finish(last)
            self._forget_viewer()

    def _forget_viewer(self) -> None:
        self._viewer = None
        if self._app:
            self._app.forget_input()
            self._app.link.send({"op": "attached", "attached": False})

    def _hear(self, message: Message) -> None:
        self.size = message["cols"], message["rows"]
        if self._app:
            self._app.resize(*self.size)
        if message.get("repaint"):
            self.repaint()

    def repaint(self) -> None:
        if self._app and self._viewer:
            self._app.link.send({"op": "attached", "attached": True})
        # An app that is still loading cannot draw yet, so show a notice. It is asked again once it is ready.
        if not (self._app and self._app.was_ready):
            self._show(notice(f"{self._notice}\nPress q to detach."))

    def _show(self, data: bytes) -> None:
        if self._viewer:
            self._viewer.show(data)

    def _type(self, data: bytes) -> None:
        # Keys are dropped while no app serves, since they would answer whatever the next app shows first.
        if self._app and self._app.serving:
            self._app.type(data)
        elif data in LEAVE_KEYS:
            self.dismiss({"bye": DETACHED})

    def _take_input(self, wanted: bool) -> None:
        if self._viewer:
            self._viewer.link.listen(wanted)
