"""A range of TCP ports for each worktree, so that servers and tests in two of them do not collide. This blocks."""

from __future__ import annotations

import errno
import fcntl
import itertools
import json
import logging
import os
import socket
import zlib
from contextlib import suppress
from pathlib import Path

import psutil

from loopdeck.atomic import write_atomic
from loopdeck.model.errors import Refusal
from loopdeck.processes import UNREADABLE
from loopdeck.store.paths import state_home

log = logging.getLogger(__name__)
EACH = 10
# Above the usual ports of dev servers and databases, and below those that the system hands out by itself.
FIRST_PORTS = range(20_000, 25_000, EACH)


def first_port(worktree: str) -> int:
    """The worktree keeps its range for as long as its folder exists. 0 if none can be given.

    All of the user's decks share one list, so no two of them give out the same range.
    """
    path = state_home() / "ports.json"
    try:
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            given = {folder: port for folder, port in _read(path).items() if os.path.isdir(folder)}
            if worktree not in given:
                given[worktree] = _free_range(worktree, set(given.values()))
                write_atomic(path, json.dumps(given, indent=1))
            return given[worktree]
    except (OSError, Refusal) as error:
        log.warning("%s gets no ports: %s", worktree, error)
        return 0


def variables(port: int) -> dict[str, str]:
    return {"PORT": str(port), "LOOPDECK_PORT": str(port)} if port else {}


def _read(path: Path) -> dict[str, int]:
    """A damaged list is begun again. The ranges that are in use then are still passed over."""
    with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
        return {folder: int(port) for folder, port in json.loads(path.read_bytes()).items()}
    return {}


def _free_range(worktree: str, taken: set[int]) -> int:
    # The search starts from the folder's name, so that a worktree which is made again usually gets its old ports.
    start = zlib.crc32(os.fsencode(worktree)) % len(FIRST_PORTS)
    for first in itertools.chain(FIRST_PORTS[start:], FIRST_PORTS[:start]):
        if first not in taken and not any(map(is_in_use, range(first, first + EACH))):
            return first
    raise Refusal(f"every range from {FIRST_PORTS.start} to {FIRST_PORTS.stop - 1} is taken")


def is_in_use(port: int) -> bool:
    for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def listened_on(pid: int) -> list[int]:
    """The ports on which a process and its descendants listen, lowest first."""
    found: set[int] = set()
    with suppress(*UNREADABLE):
        first = psutil.Process(pid)
        for process in (first, *first.children(recursive=True)):
            with suppress(*UNREADABLE):
                listening = (each for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
                found.update(each.laddr.port for each in listening if each.laddr)
    return sorted(found)


def accepts(port: int) -> bool:
    """Whether a server on this machine takes connections there."""
    for host in ("127.0.0.1", "::1"):
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return True
    return False
