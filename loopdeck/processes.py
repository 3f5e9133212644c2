"""Whole process trees: ending one and nothing else, and telling whether a process belongs to a hosted agent.

No single sign finds a tree. A child may leave the session, outlive its parent or clear its environment, so all three
are followed. Processes are held as psutil objects, which compare start times and so never signal a reused pid.
"""

from __future__ import annotations

import os
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import psutil

from loopdeck.model.agent import AGENT_MARK

TREE_MARKS = "LOOPDECK_TREES"
"""The marks of every tree that a process is in, since a gate may itself run a deck."""
DECK_MARK = "LOOPDECK_STATE"
"""The state folder of the deck that a process runs under."""

GRACE_S = 2.0
KILL_PATIENCE_S = 10.0
OWNER_ONLY = "Only the owner steers this deck: a hosted agent or gate may not use the owner's commands."

Environment = Mapping[str, str]


def new_mark() -> str:
    return os.urandom(8).hex()


def marked(env: Environment, mark: str) -> dict[str, str]:
    """The environment to start a tree with. A mark is one word."""
    return {**env, TREE_MARKS: " ".join([*env.get(TREE_MARKS, "").split(), mark])}


class Tree:
    """A process that was just started with `marked(env, mark)` in a session of its own, and all that it starts.

    Only its parent may give `pid`, and before reaping it. For anyone else the mark alone does.
    """

    def __init__(self, mark: str, pid: int | None = None) -> None:
        self._mark, self._pid = mark, pid
        self._known: set[psutil.Process] = set()
        if pid is not None:
            with suppress(psutil.Error):
                self._known.add(psutil.Process(pid))

    def note_exit(self) -> None:
        """Call right after reaping the root: later on its number may name someone else's session."""
        # By number first, which is many times cheaper; then again, since by then the number may be another's.
        likely = _processes(pid for pid in psutil.pids() if self._pid and _session(pid) == self._pid)
        self._known = {process for process in likely if _session(process.pid) == self._pid}

    def end(self, grace_s: float = GRACE_S) -> None:
        """Blocks until the tree is gone: it is asked first, and killed after the grace."""
        _end(self._known, lambda env: self._mark in env.get(TREE_MARKS, "").split(), grace_s)


def end_leftovers(deck_id: str, state: str) -> None:
    """End the agents and gates that a deck has left behind. Only for the holder of that deck's lock."""
    _end(set(), lambda env: env.get(DECK_MARK) == state and _is_of_deck(env, deck_id), GRACE_S)


def ask_to_end(pid: int, number: signal.Signals, patience_s: float) -> bool:
    """Signal one process, and return whether it has gone in time."""
    try:
        asked = {psutil.Process(pid)}
    except psutil.NoSuchProcess:
        return True
    _wait(_signal(asked, number, signal.SIGCONT), time.monotonic() + patience_s)
    return not any(map(_is_alive, asked))


def working_folder(pid: int) -> str:
    """Empty if the process is gone, or the system does not tell."""
    with suppress(psutil.Error, OSError):
        return psutil.Process(pid).cwd()
    return ""


def peer_pid(connection: socket.socket) -> int:
    if sys.platform == "darwin":
        sol_local, local_peerpid = 0, 2
        return connection.getsockopt(sol_local, local_peerpid)
    else:
        pid: int = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        return pid


def is_hosted(pid: int, deck_id: str) -> bool:
    """Whether a process, its session's leader or an ancestor of either is an agent or gate of this deck."""
    try:
        process = psutil.Process(pid)
        line = [process, *process.parents()]
    except psutil.NoSuchProcess:
        # Sending a command and leaving at once must not be a way around the check.
        return True
    except psutil.AccessDenied:
        line = [process]
    with suppress(psutil.Error):
        leader = psutil.Process(_session(pid) or pid)
        line += [leader, *leader.parents()]
    return any(_is_of_deck(_environment(member), deck_id) for member in set(line))


def peer_is_hosted(connection: socket.socket, deck_id: str) -> bool:
    try:
        pid = peer_pid(connection)
    except OSError:
        return True
    # 0 is a process outside our pid namespace, which we cannot have started.
    return pid != 0 and is_hosted(pid, deck_id)


def _is_of_deck(env: Environment, deck_id: str) -> bool:
    return env.get(AGENT_MARK, "").startswith(f"{deck_id}:")


def _environment(process: psutil.Process) -> Environment:
    try:
        return process.environ()
    except (psutil.Error, OSError):
        return {}


def _session(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _processes(pids: Iterable[int]) -> list[psutil.Process]:
    # Not process_iter: its cache hands back the previous owner of a reused pid.
    found = []
    for pid in pids:
        with suppress(psutil.Error, OSError):
            found.append(psutil.Process(pid))
    return found


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _self_and_ancestors() -> set[psutil.Process]:
    line = [psutil.Process()]
    # An ancestor may end during the walk, as the process that forks the keeper does just when the keeper starts.
    with suppress(psutil.Error, OSError):
        while parent := line[-1].parent():
            line.append(parent)
    return set(line)


def _members(known: set[psutil.Process], is_marked: Callable[[Environment], bool]) -> set[psutil.Process]:
    spared = _self_and_ancestors()
    others = [process for process in _processes(psutil.pids()) if process not in spared]
    found = {process for process in others if process in known or is_marked(_environment(process))}
    if not found:
        return found  # What nearly every check leaves, and asking for parents is half the cost.
    family: dict[psutil.Process, tuple[int, int | None]] = {}
    for process in others:
        with suppress(psutil.Error, OSError):
            family[process] = (process.ppid(), _session(process.pid))
    # A session is only ever inherited, so one that began inside the tree holds nothing else.
    outside = {None, 0, *(_session(process.pid) for process in spared)}
    while True:
        pids = {process.pid for process in found}
        sessions = {family[process][1] for process in found if process in family} - outside
        more = {process for process, (parent, session) in family.items() if parent in pids or session in sessions}
        if more <= found:
            return {process for process in found if _is_alive(process)}
        found |= more


def _end(known: set[psutil.Process], is_marked: Callable[[Environment], bool], grace_s: float) -> None:
    members = _members(known, is_marked)
    if not members:
        return
    # An interactive shell ignores TERM, a daemon HUP, and a stopped process hears neither until it is continued.
    members = _signal(members, signal.SIGHUP, signal.SIGTERM, signal.SIGCONT)
    _wait(members, time.monotonic() + grace_s)
    deadline = time.monotonic() + KILL_PATIENCE_S
    # Look again each time: the tree may have grown while it was dying.
    while time.monotonic() < deadline and (members := _signal(_members(members, is_marked), signal.SIGKILL)):
        _wait(members, deadline)


def _signal(processes: set[psutil.Process], *signals: signal.Signals) -> set[psutil.Process]:
    """Returns those that are worth waiting for: not, say, what `sudo` runs."""
    reached = set(processes)
    for process in processes:
        try:
            for number in signals:
                process.send_signal(number)
        except psutil.AccessDenied:
            reached.remove(process)
        except psutil.NoSuchProcess:
            pass
    return reached


def _wait(processes: set[psutil.Process], deadline: float) -> None:
    # Not wait_procs, which would reap the root and take its exit status from its parent.
    pause_s = 0.002
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 0.05)
