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
from loopdeck.model.task import Board, BoardConfig, BoardProblem, Task, id_key, id_order
from loopdeck.text_file import FileFault, TextFile

# A file changed this recently is not cached, since it could change again with the same timestamp.
_SETTLED_NS = 2_000_000_000
_LOOKS_LIKE_A_TASK = re.compile(r"[A-Za-z]+-\d")
_Cache = dict[str, tuple[tuple[int, ...], Task]]


@lru_cache(maxsize=8)
def _cache(folder: Path, config: BoardConfig) -> _Cache:
    return {}


def read_board(root: Path) -> Board:
    place = require(root)
    faults: list[tuple[str, str]] = []
    try:
        config = place.read_config()
    except FileFault as fault:
        config = BoardConfig()
        faults.append((str(place.config_file), f"{fault} The default settings are used meanwhile."))
    tasks = _read_folder(place.folder / "tasks", config, faults)
    completed = [replace(task, done=True) for task in _read_folder(place.folder / "completed", config, faults)]

    claims: dict[str, list[Task]] = {}
    for task in (*tasks, *completed):
        claims.setdefault(id_key(task.id), []).append(task)
    ambiguous = frozenset(key for key, claimants in claims.items() if len(claimants) > 1)
    for key in ambiguous:
        first, second, *_ = claims[key]
        for task in claims[key]:
            other = os.path.relpath((second if task is first else first).path, root)
            faults.append((task.path, f"the id {task.id} is a duplicate: {other} has it too. Give one a new id."))

    return Board(
        folder=str(place.folder),
        config=config,
        tasks=tuple(_linked(task, claims) for task in tasks),
        completed=tuple(_linked(task, claims) for task in completed),
        problems=tuple(BoardProblem(os.path.relpath(path, root), message) for path, message in sorted(faults)),
        ambiguous=ambiguous,
        milestones=tuple(_milestones(place.folder / "milestones")),
    )


def _linked(task: Task, claims: dict[str, list[Task]]) -> Task:
    if not (task.dependencies or task.parent):
        return task

    def only(name: str) -> Task | None:
        claimants = claims.get(id_key(name), [])
        return claimants[0] if len(claimants) == 1 else None

    needed = {found.id if (found := only(name)) else name: found for name in task.dependencies}
    return replace(
        task,
        dependencies=tuple(needed),
        blockers=tuple(name for name, found in needed.items() if not (found and found.done)),
        parent=parent.id if (parent := only(task.parent)) else task.parent,
    )


def _read_folder(folder: Path, config: BoardConfig, faults: list[tuple[str, str]]) -> list[Task]:
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError:
        return []
    except OSError as error:
        faults.append((str(folder), f"the folder cannot be read: {error.strerror}."))
        return []
    cache, tasks = _cache(folder, config), []
    for entry in entries:
        if entry.name.startswith(f"{config.prefix}-") and entry.name.endswith(".md"):
            try:
                tasks.append(_read_file(entry, config, cache))
            except FileFault as fault:
                faults.append((entry.path, str(fault)))
        elif _LOOKS_LIKE_A_TASK.match(entry.name) and entry.name.lower().endswith(".md"):
            faults.append((entry.path, f"it is not on the board: only `{config.prefix}-*.md` files are. Rename it."))
    return sorted(tasks, key=lambda task: (id_order(task.id), task.path))


def _read_file(entry: os.DirEntry[str], config: BoardConfig, cache: _Cache) -> Task:
    try:
        found = entry.stat()
    except OSError as error:
        raise FileFault(f"it cannot be read: {error.strerror}.") from None
    stamp = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    if (known := cache.get(entry.name)) and known[0] == stamp:
        return known[1]
    settled = time.time_ns() - found.st_ctime_ns > _SETTLED_NS
    task = parse_task(TextFile.read(entry.path).lines(), config, entry.path)
    if settled:
        cache[entry.name] = (stamp, task)
    return task


def _milestones(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.glob("m-*.md")):
        try:
            fields, _ = front_matter(TextFile.read(path).lines())
            yield fields.text("id"), fields.text("title")
        except FileFault:
            # Skip an unreadable milestone. Its tasks can still be selected by its id.
            continue
