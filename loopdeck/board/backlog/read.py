"""The whole board: its files, and what depends on what."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from loopdeck.board.backlog.config import require
from loopdeck.board.backlog.taskfile import front_matter, parse_task
from loopdeck.model.reuse import Reused
from loopdeck.model.task import Board, BoardConfig, BoardProblem, Task, id_key, id_order
from loopdeck.text_file import FileFault, TextFile

# A file changed this recently is not cached, since it could change again with the same timestamp.
_SETTLED_NS = 2_000_000_000
_LOOKS_LIKE_A_TASK = re.compile(r"[A-Za-z]+-\d")


class _LastReading:
    """Threads may share it: each attribute is replaced whole, and whichever they leave is true of some reading."""

    def __init__(self) -> None:
        self.files: dict[str, dict[str, tuple[tuple[int, ...], Task]]] = {}
        """By folder and name: each file's stamp, and its task."""
        self.linked = Reused(_with_links)
        self.board: tuple[object, Board] | None = None
        """With all that it was made from."""


@lru_cache(maxsize=4)
def _last_reading(root: Path, folder: Path, config: BoardConfig) -> _LastReading:
    return _LastReading()


def read_board(root: Path) -> Board:
    """While no file changes, this gives the same object."""
    place = require(root)
    faults: list[tuple[str, str]] = []
    try:
        config = place.read_config()
    except FileFault as fault:
        config = BoardConfig()
        faults.append((str(place.config_file), f"{fault} The default settings are used meanwhile."))
    last = _last_reading(root, place.folder, config)
    tasks, completed = (_read_folder(place.folder / name, config, faults, last) for name in ("tasks", "completed"))
    milestones = tuple(_milestones(place.folder / "milestones"))
    found = tasks, completed, sorted(faults), milestones
    if (known := last.board) and known[0] == found:
        return known[1]

    tasks, completed = (sorted(each, key=lambda task: (id_order(task.id), task.path)) for each in (tasks, completed))
    claims: dict[str, list[Task]] = {}
    for task in (*tasks, *completed):
        claims.setdefault(id_key(task.id), []).append(task)
    ambiguous = frozenset(key for key, claimants in claims.items() if len(claimants) > 1)
    for key in ambiguous:
        first, second, *_ = claims[key]
        for task in claims[key]:
            other = os.path.relpath((second if task is first else first).path, root)
            faults.append((task.path, f"the id {task.id} is a duplicate: {other} has it too. Give one a new id."))

    related = [task for task in (*tasks, *completed) if task.dependencies or task.parent]
    linked = {task.path: task for task in last.linked.each((task.path, _links(task, claims)) for task in related)}
    board = Board(
        folder=str(place.folder),
        config=config,
        tasks=tuple([linked.get(task.path, task) for task in tasks]),
        completed=tuple([linked.get(task.path, task) for task in completed]),
        problems=tuple(BoardProblem(os.path.relpath(path, root), message) for path, message in sorted(faults)),
        ambiguous=ambiguous,
        milestones=milestones,
    )
    last.board = found, board
    return board


def board_with(root: Path, task_id: str) -> Board:
    """The last reading, if that has the task in a file that is still there. Otherwise a new one."""
    place = require(root)
    known = _last_reading(root, place.folder, place.require_config()).board
    task = known[1].find(task_id) if known else None
    return known[1] if known and task and os.path.exists(task.path) else read_board(root)


def _links(task: Task, claims: dict[str, list[Task]]) -> tuple[Task, tuple[str, ...], tuple[str, ...], str]:
    def only(name: str) -> Task | None:
        claimants = claims.get(id_key(name), [])
        return claimants[0] if len(claimants) == 1 else None

    needed = {found.id if (found := only(name)) else name: found for name in task.dependencies}
    blockers = tuple([name for name, found in needed.items() if not (found and found.done)])
    return task, tuple(needed), blockers, parent.id if (parent := only(task.parent)) else task.parent


def _with_links(task: Task, dependencies: tuple[str, ...], blockers: tuple[str, ...], parent: str) -> Task:
    return replace(task, dependencies=dependencies, blockers=blockers, parent=parent)


def _read_folder(folder: Path, config: BoardConfig, faults: list[tuple[str, str]], last: _LastReading) -> list[Task]:
    try:
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return []
    except OSError as error:
        faults.append((str(folder), f"the folder cannot be read: {error.strerror}."))
        return []
    before, files, tasks, prefix = last.files.get(folder.name, {}), {}, [], f"{config.prefix}-"
    settled_ns = time.time_ns() - _SETTLED_NS
    try:
        for name in os.listdir(handle):
            if not (name.startswith(prefix) and name.endswith(".md")):
                if _LOOKS_LIKE_A_TASK.match(name) and name.lower().endswith(".md"):
                    why = f"it is not on the board: only `{prefix}*.md` files are. Rename it."
                    faults.append((f"{folder}/{name}", why))
                continue
            try:
                found = os.stat(name, dir_fd=handle)
                stamp = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
                if not ((known := before.get(name)) and known[0] == stamp):
                    known = stamp, _read_file(folder / name, config)
            except OSError as error:
                faults.append((f"{folder}/{name}", f"it cannot be read: {error.strerror}."))
            except FileFault as fault:
                faults.append((f"{folder}/{name}", str(fault)))
            else:
                tasks.append(known[1])
                if stamp[3] < settled_ns:
                    files[name] = known
    except OSError as error:
        faults.append((str(folder), f"the folder cannot be read: {error.strerror}."))
    finally:
        os.close(handle)
    last.files[folder.name] = files
    return tasks


def _read_file(path: Path, config: BoardConfig) -> Task:
    return _parsed(TextFile.read(path), config, path)


@lru_cache(maxsize=64)
def _parsed(document: TextFile, config: BoardConfig, path: Path) -> Task:
    """A file that has just changed is read again at every reading, until it has settled."""
    task = parse_task(document.lines(), config, str(path))
    return replace(task, done=True) if path.parent.name == "completed" else task


def _milestones(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.glob("m-*.md")):
        try:
            fields, _ = front_matter(TextFile.read(path).lines())
            yield fields.text("id"), fields.text("title")
        except FileFault:
            # Skip an unreadable milestone. Its tasks can still be selected by its id.
            continue
