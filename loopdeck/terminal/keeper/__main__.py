"""The keeper's process. `client.launch` starts it with the deck lock and a listening socket."""

from __future__ import annotations

import asyncio
import concurrent.futures.thread  # noqa: F401  asyncio would import it on first use, perhaps after an upgrade.
import ctypes
import json
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from typing import Any

from loopdeck.terminal.keeper.lock import claim
from loopdeck.terminal.keeper.log import KeeperLog
from loopdeck.terminal.keeper.plan import KeeperPlan
from loopdeck.terminal.keeper.server import Keeper

PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    plan, lock_fd, listener_fd = KeeperPlan(**json.load(sys.stdin)), int(sys.argv[1]), int(sys.argv[2])
    # Fork, so that the command can wait for the parent: it then sees a broken installation, and leaves no zombie.
    if os.fork():
        os._exit(0)
    _leave_the_terminal()
    if sys.platform == "linux":
        # Adopt orphaned processes, because in a container process 1 often does not reap them.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    log = KeeperLog(plan.log)
    try:
        with open(claim(plan.lock, foreground=False), "rb"):
            asyncio.run(_keep(plan, socket.socket(fileno=listener_fd), lock_fd, log))
    except Exception:
        log.note(traceback.format_exc())
    finally:
        _remove_sockets(plan)


async def _keep(plan: KeeperPlan, listener: socket.socket, lock_fd: int, log: KeeperLog) -> None:
    def log_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        log.note("\n".join([context["message"], *(traceback.format_exception(error) if error else [])]))

    asyncio.get_running_loop().set_exception_handler(log_error)
    await Keeper(plan, listener, lock_fd, log).run()


def _leave_the_terminal() -> None:
    os.chdir("/")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    nowhere = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        os.dup2(nowhere, fd)
    os.close(nowhere)


def _remove_sockets(plan: KeeperPlan) -> None:
    for path in (plan.socket, plan.control_socket):
        with suppress(OSError):
            os.unlink(path)
    if (folder := os.path.dirname(plan.socket)) != plan.state:
        with suppress(OSError):
            os.rmdir(folder)


if __name__ == "__main__":
    main()
