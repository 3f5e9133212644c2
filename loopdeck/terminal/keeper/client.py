"""How a command starts a keeper and talks to one."""

from __future__ import annotations

import json
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import asdict

from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.errors import Refusal
from loopdeck.model.version import PROTOCOL
from loopdeck.processes import DECK_MARK, TREE_MARKS
from loopdeck.terminal.keeper.modes import masked
from loopdeck.terminal.keeper.plan import KeeperPlan
from loopdeck.terminal.keeper.wire import Channel, Message

CONNECT_PATIENCE_S = 5.0


def connect(path: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(CONNECT_PATIENCE_S)
    try:
        connection.connect(path)
    except OSError:
        connection.close()
        return None
    return connection


def send(path: str, op: str, **fields: object) -> Channel | None:
    """Connect to a keeper and send a request. None when no keeper listens."""
    if (connection := connect(path)) is None:
        return None
    channel = Channel(connection)
    channel.send({"op": op, "protocol": PROTOCOL, **fields})
    return channel


def await_reply(channel: Channel, timeout_s: float) -> Message | None:
    """Wait for the keeper's reply; None if the keeper exits first. Raises TimeoutError."""
    deadline = time.monotonic() + timeout_s
    with closing(channel):
        while not channel.closed:
            if not select.select([channel.socket], [], [], max(0, deadline - time.monotonic()))[0]:
                raise TimeoutError
            for item in channel.receive():
                if isinstance(item, dict):
                    if "error" in item:
                        raise Refusal(masked(item["error"]))
                    return item
    return None


def launch(plan: KeeperPlan, lock_fd: int) -> Channel:
    """Start a keeper and hand it the lock. Its answer on the channel says whether the app came up."""
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            with suppress(FileNotFoundError):
                os.unlink(plan.socket)
            listener.bind(plan.socket)
            os.chmod(plan.socket, 0o600)
            listener.listen(128)
        except OSError as error:
            raise Refusal(f"Cannot listen on {plan.socket}: {error.strerror}. Fix that and try again.") from error
        # Connect before starting the keeper, which may exit at once if its app refuses to start.
        channel = send(plan.socket, "start")
        if channel is None:
            raise Refusal(f"Cannot connect to {plan.socket}. Point XDG_STATE_HOME at a local disk.")
        fds = lock_fd, listener.fileno()
        done = subprocess.run(
            [sys.executable, "-P", "-m", "loopdeck.terminal.keeper", *map(str, fds)],
            input=json.dumps(asdict(plan)).encode(),
            capture_output=True,
            env=_keeper_environment(plan),
            pass_fds=fds,
            start_new_session=True,
        )
    if done.returncode:
        channel.close()
        words = masked(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        raise Refusal(f"The keeper could not start: {words or done.returncode}. Reinstall loopdeck.")
    return channel


def _keeper_environment(plan: KeeperPlan) -> dict[str, str]:
    # COLUMNS and LINES would override the size of every terminal that attaches later.
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
    if AGENT_MARK not in env:
        # A deck that the owner opens in another deck's pane must outlive that pane. One that an agent opens must not.
        env.pop(TREE_MARKS, None)
    return {**env, DECK_MARK: plan.state}
