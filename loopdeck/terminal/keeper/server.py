"""The keeper: it keeps an app running, and answers the commands that open and restart it."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from functools import partial

from loopdeck.model.errors import Refusal
from loopdeck.model.version import PROTOCOL, mismatch
from loopdeck.processes import OWNER_ONLY, end_leftovers, peer_is_hosted, peer_pid
from loopdeck.terminal.keeper.app import AppRun
from loopdeck.terminal.keeper.backoff import CrashCount
from loopdeck.terminal.keeper.lending import Lender
from loopdeck.terminal.keeper.link import Link
from loopdeck.terminal.keeper.lock import STOP_SIGNAL
from loopdeck.terminal.keeper.log import KeeperLog
from loopdeck.terminal.keeper.plan import KeeperPlan
from loopdeck.terminal.keeper.relay import DETACHED, Relay
from loopdeck.terminal.keeper.wire import Message

ACCEPT_RETRY_S = 1.0
INSIDE = "This terminal is a pane of that very deck, which cannot be shown inside itself. Use another terminal."


class Keeper:
    def __init__(self, plan: KeeperPlan, listener: socket.socket, lock_fd: int, log: KeeperLog) -> None:
        self._plan, self._listener, self._lock_fd, self._log = plan, listener, lock_fd, log
        self._loop = asyncio.get_running_loop()
        self._python = sys.executable
        self._lender = Lender()
        self._relay = Relay(plan.cols, plan.rows, f"Opening the deck of {os.path.basename(plan.root)}.")
        self._app: AppRun | None = None
        self._waiting: list[Link] = []
        self._failure = ""
        self._stopping = False
        self._called = asyncio.Event()

    async def run(self) -> None:
        self._loop.add_signal_handler(signal.SIGCHLD, self._reap)
        for number in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(number, self._stop, "lost")
        self._loop.add_signal_handler(STOP_SIGNAL, self._stop)
        self._log.note(f"started as {os.getpid()} in {self._plan.root}")
        # End agents that survived the previous keeper: they have no terminal, and would run beside their resumed
        # copies.
        end_leftovers(self._plan.deck_id, self._plan.state)
        self._listener.setblocking(False)
        self._listen()
        try:
            await self._supervise()
        finally:
            self._stop()
            self._relay.disconnect("Stopping the deck and its agents.")
            await self._lender.close()
            await asyncio.to_thread(end_leftovers, self._plan.deck_id, self._plan.state)
            self._reap()
            self._log.note("stopped")
            self._relay.dismiss({"bye": "The deck has stopped."})

    async def _supervise(self) -> None:
        crashes = CrashCount()
        while not self._stopping:
            self._failure = ""
            try:
                app = await self._run_app()
            except Refusal as refusal:
                await self._give_up(str(refusal))
                continue
            if self._stopping:
                return
            if app.quitting:
                crashes = CrashCount()
                self._relay.disconnect("Restarting. The agents are not affected.")
                continue
            crashes = crashes.after(ran_s=time.monotonic() - app.started_at, was_ready=app.was_ready)
            if app.refusal or crashes.is_loop:
                await self._give_up(app.refusal or self._describe_loop(app, crashes))
                crashes = CrashCount()
            else:
                self._relay.disconnect(
                    f"The app {_how_it_ended(app)} and is starting again. The agents are not affected."
                )
                await asyncio.sleep(crashes.delay_s)

    async def _run_app(self) -> AppRun:
        # -P keeps the repository off the import path, where its folders could shadow loopdeck's modules.
        argv = [self._python, "-P", "-m", self._plan.app]
        app = self._app = AppRun(argv, self._plan.root, self._relay.size, self._lock_fd, self._log)
        self._log.note(f"started the app as {app.pid}")
        app.link.on_message = partial(self._hear_app, app)
        self._lender.lend_all(app.link)
        app.link.send({"op": "welcome", "pid": os.getpid(), "attached": self._relay.attached})
        self._relay.connect(app)
        await app.exit_status
        app.close()
        self._app = None
        self._log.note(f"the app {_how_it_ended(app)}")
        return app

    def _describe_loop(self, app: AppRun, crashes: CrashCount) -> str:
        words = f" Its last words: {app.last_words}" if app.last_words else ""
        return (
            f"The app crashed {crashes.in_a_row} times in a row and is not being started again.{words}\n"
            f"The log is {self._log.path}"
        )

    async def _give_up(self, reason: str) -> None:
        """Report that the app cannot run. If agents are alive, keep them until the owner restarts or stops the deck."""
        if running := self._lender.running():
            reason += (
                f"\nStill alive and waiting: {', '.join(running)}. "
                "`loopdeck restart` tries again, `loopdeck stop` ends them."
            )
        else:
            self._stop()
        self._failure = reason
        self._log.note(reason)
        self._answer_waiting({"error": reason})
        self._relay.dismiss({"error": reason})
        self._relay.disconnect("Starting.")
        self._called.clear()
        if not self._stopping:
            await self._called.wait()

    def _stop(self, why: str = "stop") -> None:
        if self._stopping:
            return
        self._stopping = True
        self._called.set()
        # A command that comes now finds no socket, waits for the lock, and starts a new deck.
        self._loop.remove_reader(self._listener)
        self._listener.close()
        if self._app:
            self._app.quit(why)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = found[0], os.waitstatus_to_exitcode(found[1])
                if self._app and pid == self._app.pid and not self._app.exit_status.done():
                    self._app.exit_status.set_result(status)
                else:
                    self._lender.children.reaped(pid, status)

    def _hear_app(self, app: AppRun, message: Message) -> None:
        match message["op"]:
            case "spawn" | "end":
                self._lender.serve(app.link, message)
            case "ready":
                app.was_ready = True
                if app.serving:
                    self._answer_waiting({})
                    # Repaint, because the terminal's replies to the app's queries were dropped until it was ready.
                    self._relay.repaint()
            case "refuse":
                app.refusal = message["message"]
            case "detach":
                self._relay.dismiss({"bye": DETACHED})
            case "stop":
                self._stop()

    def _listen(self) -> None:
        if not self._stopping:
            self._loop.add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:
            self._log.note(f"cannot accept a connection: {error}")
            self._loop.remove_reader(self._listener)
            self._loop.call_later(ACCEPT_RETRY_S, self._listen)
            return
        link = Link(connection)
        link.on_message = partial(self._hear_command, link)

    def _hear_command(self, link: Link, request: Message) -> None:
        op = request.get("op")
        if peer_is_hosted(link.channel.socket, os.path.dirname(self._plan.state)):
            link.finish({"error": OWNER_ONLY})
        elif request.get("protocol") != PROTOCOL:
            link.finish({"error": mismatch(PROTOCOL, request.get("protocol"))})
        elif op == "state":
            link.finish({"running": self._lender.running(), "failure": self._failure})
        elif op == "attach" and self._is_pane(link):
            link.finish({"error": INSIDE})
        elif op == "attach":
            self._relay.attach(link, request)
            self._called.set()
        elif op == "start" and self._app and self._app.serving:
            link.finish({})
        elif op in ("start", "restart"):
            if op == "restart":
                # An upgrade may have moved the interpreter.
                self._python = request["python"]
                if self._app and not self._stopping:
                    self._app.quit("restart")
            self._waiting.append(link)
            self._called.set()
        else:
            link.finish({"error": f"The keeper has no command {op!r}."})

    def _is_pane(self, link: Link) -> bool:
        with suppress(OSError):
            session = os.getsid(peer_pid(link.channel.socket))
            return any(child.pid == session and child.exit_status is None for child in self._lender.children.list())
        return False

    def _answer_waiting(self, reply: Message) -> None:
        while self._waiting:
            self._waiting.pop().finish(reply)


def _how_it_ended(app: AppRun) -> str:
    status = app.exit_status.result()
    return f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
