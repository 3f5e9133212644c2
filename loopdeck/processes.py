"""Ends a whole process tree and nothing else, and tells whether a process belongs to a deck's agent.

A child may leave the session, outlive its parent or clear its environment, so a tree is found by all three: session,
parent and a mark in the environment. Processes are held as psutil objects, which compare start times and so never
signal a reused pid.
"""

from __future__ import annotations

import os
import signal
import socket
import struct
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

import psutil

from loopdeck.model.agent import AGENT_MARK

TREE_MARKS = "LOOPDECK_TREES"
"""Lists the marks of all trees that a process is in. There can be several, since a gate may itself run a deck."""
DECK_MARK = "LOOPDECK_STATE"
"""The state folder of the deck that a process runs under."""

GRACE_S = 2.0
KILL_PATIENCE_S = 10.0
BRIEF_S = 2.0
"""Too short for a process to end and for the system to come round to its pid again."""
OWNER_ONLY = "Only the owner steers a deck: a hosted agent or gate may not use the owner's commands."

UNREADABLE = (psutil.Error, OSError, SystemError)
"""What asking about a process may raise. On macOS psutil also raises the last two for another user's."""

Environment = Mapping[str, str]


def new_mark() -> str:
    return os.urandom(8).hex()


def marked(env: Environment, mark: str) -> dict[str, str]:
    """The environment for the first process of a tree. `mark` must contain no white space."""
    return {**env, TREE_MARKS: " ".join([*_marks_in(env), mark])}


def _marks_in(env: Environment) -> list[str]:
    return env.get(TREE_MARKS, "").split()


class ProcessTree:
    """A process that was just started with `marked(env, mark)` in a session of its own, and all that it starts.

    Only the parent may pass `pid`, and only before reaping the process. Other callers pass just the mark.
    `pids_before` are those that ran just before it was started.
    """

    def __init__(self, mark: str, pid: int | None = None, pids_before: Iterable[int] = ()) -> None:
        self._mark, self._pid = mark, pid
        # Pids are given out upwards, so a higher one may be given to a member at once.
        self._began, self._older = time.monotonic(), {each for each in pids_before if pid and each < pid}
        self._known: set[psutil.Process] = set()
        if pid is not None:
            with suppress(psutil.Error):
                self._known.add(psutil.Process(pid))

    def note_exit(self) -> None:
        """Call this right after reaping the first process, before its pid can be reused for another session."""
        # Filter by pid first, which is much cheaper, and then check again in case a pid was reused meanwhile.
        likely = _processes(pid for pid in psutil.pids() if self._pid and _session(pid) == self._pid)
        self._known = {process for process in likely if _session(process.pid) == self._pid}

    def end(self, grace_s: float = GRACE_S) -> None:
        """Signal the tree to end, kill what is left after `grace_s`, and block until it is gone."""
        if self._older and not self._known and time.monotonic() - self._began < BRIEF_S:
            # Reading every process's environment would take longer than such a command did.
            newer = _processes(set(psutil.pids()) - self._older)
            if not any(self._mark in _marks_in(_environment(process)) for process in newer):
                return
        ProcessTree.end_all([self], grace_s)

    @staticmethod
    def end_all(trees: Collection[ProcessTree], grace_s: float = GRACE_S) -> None:
        """Like `end` for each, but all share the search through the system's processes, and the time of grace."""
        marks, known = {tree._mark for tree in trees}, {process for tree in trees for process in tree._known}
        _end(known, lambda env: not marks.isdisjoint(_marks_in(env)), grace_s)


def end_leftovers(deck_id: str, state: str) -> None:
    """End the agents and gates that an earlier deck left running. The caller must hold that deck's lock."""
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
    """A process's current folder; empty if the process is gone or the system does not say."""
    with suppress(*UNREADABLE):
        return psutil.Process(pid).cwd()
    return ""


def peer_pid(connection: socket.socket) -> int:
    if sys.platform == "darwin":
        sol_local, local_peerpid = 0, 2
        return connection.getsockopt(sol_local, local_peerpid)
    else:
        pid: int = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        return pid


def is_hosted(pid: int, decks: str | os.PathLike[str]) -> bool:
    """Whether a process, its session's leader or an ancestor of either is an agent or gate of any deck in `decks`.

    That is the folder of all the owner's decks. An agent may still try out a deck in a state folder of its own.
    """
    try:
        line = _with_ancestors(psutil.Process(pid))
    except UNREADABLE:
        line = []
    if not (line and psutil.pid_exists(pid)):
        # Count it as hosted, or an agent could avoid the check by exiting right after sending a command.
        return True
    with suppress(*UNREADABLE):
        line += _with_ancestors(psutil.Process(_session(pid) or pid))
    marks = {_environment(member).get(AGENT_MARK, "").partition(":")[0] for member in set(line)}
    return any(deck_id and os.path.isdir(os.path.join(decks, deck_id)) for deck_id in marks)


def peer_is_hosted(connection: socket.socket, decks: str | os.PathLike[str]) -> bool:
    try:
        pid = peer_pid(connection)
    except OSError:
        return True
    # 0 is a process outside our pid namespace, which we cannot have started.
    return pid != 0 and is_hosted(pid, decks)


def _is_of_deck(env: Environment, deck_id: str) -> bool:
    return env.get(AGENT_MARK, "").startswith(f"{deck_id}:")


def ancestors_environments() -> list[Environment]:
    """Nearest first. That of a process which cannot be read is empty."""
    return [_environment(process) for process in _with_ancestors(psutil.Process())[1:]]


def _environment(process: psutil.Process) -> Environment:
    try:
        return process.environ()
    except UNREADABLE:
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
        with suppress(*UNREADABLE):
            found.append(psutil.Process(pid))
    return found


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except UNREADABLE:
        return False


def _with_ancestors(process: psutil.Process) -> list[psutil.Process]:
    """As far up as they can be read."""
    line = [process]
    # An ancestor may end during the walk, as the process that forks the keeper does just when the keeper starts.
    with suppress(*UNREADABLE):
        while parent := line[-1].parent():
            line.append(parent)
    return line


def _members(known: set[psutil.Process], is_marked: Callable[[Environment], bool]) -> set[psutil.Process]:
    spared = set(_with_ancestors(psutil.Process()))
    others = [process for process in _processes(psutil.pids()) if process not in spared]
    found = {process for process in others if process in known or is_marked(_environment(process))}
    if not found:
        return found  # The usual case. Returning now skips looking up parents, which is half the cost.
    family: dict[psutil.Process, tuple[int, int | None]] = {}
    for process in others:
        with suppress(*UNREADABLE):
            family[process] = (process.ppid(), _session(process.pid))
    # A process cannot join an existing session, so a session that began inside the tree has only its members.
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
    # Three signals: an interactive shell ignores TERM, a daemon ignores HUP, and a stopped process needs CONT.
    members = _signal(members, signal.SIGHUP, signal.SIGTERM, signal.SIGCONT)
    _wait(members, time.monotonic() + grace_s)
    deadline = time.monotonic() + KILL_PATIENCE_S
    # Look again each time: the tree may have grown while it was dying.
    while time.monotonic() < deadline and (members := _signal(_members(members, is_marked), signal.SIGKILL)):
        _wait(members, deadline)


def _signal(processes: set[psutil.Process], *signals: signal.Signals) -> set[psutil.Process]:
    """Return the processes that could be signalled. Others, such as those run by `sudo`, are not waited for."""
    reached = set(processes)
    for process in processes:
        try:
            for number in signals:
                process.send_signal(number)
        except psutil.NoSuchProcess:
            pass
        except UNREADABLE:
            reached.remove(process)
    return reached


def _wait(processes: set[psutil.Process], deadline: float) -> None:
    # Not psutil's wait_procs, which would reap the first process and so hide its exit status from its parent.
    pause_s = 0.002
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, 0.05)
