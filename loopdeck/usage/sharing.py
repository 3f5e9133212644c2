"""Shares the readings of the usage limits between the owner's decks."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import json
import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path

from loopdeck.background import Tasks, was_set
from loopdeck.model.limits import newest
from loopdeck.model.usage import UsageWindow
from loopdeck.providers import registry
from loopdeck.store.documents import Document, UnreadableDocument
from loopdeck.store.paths import state_home
from loopdeck.store.settings import Settings
from loopdeck.usage.limits import UsageLimits, is_sound

log = logging.getLogger(__name__)

UNWATCHED_S = 60.0
"""How often the other decks' files are read when no file watcher is available."""
WRITE_EVERY_S = 1.0
"""Each reply of each agent brings a newer reading, and each write wakes all the other decks."""
WINDOW = Document("limit", UsageWindow)
"""Each deck's file is a JSON list of these. Decks of other versions read it too, so the format must stay."""


def shared_folder(env: Mapping[str, str], settings: Settings | None = None) -> Path:
    """The folder of shared readings. Readings name no account, so it differs with the providers' sign-in folders."""
    variables = sorted(registry.SIGN_IN_FOLDERS)
    moved = "\0".join(f"{name}={os.path.realpath(env[name])}" for name in variables if env.get(name))
    # One name may stand for another account in another repository's settings.
    for name, own in sorted(settings.providers.items()) if settings else ():
        moved += json.dumps([name, own.like, own.env], sort_keys=True) if own.env else ""
    return state_home() / (f"limits-{hashlib.sha256(os.fsencode(moved)).hexdigest()[:10]}" if moved else "limits")


def read_shared(folder: Path) -> tuple[UsageWindow, ...]:
    readings: list[UsageWindow] = []
    for path in folder.glob("*.json"):
        try:
            readings += [WINDOW.load(json.dumps(each)) for each in json.loads(path.read_bytes())]
        except (OSError, ValueError, TypeError, UnreadableDocument):
            log.info("skipped the unreadable %s", path)
    return newest(filter(is_sound, readings), time.time())


class LimitSharing:
    """Each deck writes only its own file and reads all of them, so no lock is needed."""

    def __init__(self, limits: UsageLimits, deck_id: str, folder: Path) -> None:
        self._limits, self._folder = limits, folder
        self._file = self._folder / f"{deck_id}.json"
        self._shared: tuple[UsageWindow, ...] = ()
        self._news, self._stopping = asyncio.Event(), asyncio.Event()
        self._tasks = Tasks()
        self._writer: asyncio.Task[None] | None = None
        limits.changed.add(self._news.set)

    async def start(self) -> None:
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, exist_ok=True)
        await self._read()
        self._writer = self._tasks.start(self._keep_writing())
        self._tasks.start(self._watch())

    async def stop(self) -> None:
        if self._writer:
            self._stopping.set()
            self._news.set()
            await self._writer
            await self._tasks.cancel()

    async def _read(self) -> None:
        self._shared = await asyncio.to_thread(read_shared, self._folder)
        self._limits.merge(self._shared)

    async def _watch(self) -> None:
        from watchfiles import awatch

        while not self._stopping.is_set():
            # This task runs once the watcher has started, and picks up what was written before that.
            self._tasks.start(self._read())
            try:
                async for _ in awatch(
                    self._folder,
                    watch_filter=lambda _, path: path.endswith(".json") and path != str(self._file),
                    stop_event=self._stopping,
                    step=100,
                ):
                    await self._read()
            except (OSError, RuntimeError) as error:
                log.info("cannot watch %s: %s", self._folder, error)
                await was_set(self._stopping, UNWATCHED_S)

    async def _keep_writing(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            last, windows = self._stopping.is_set(), self._limits.windows
            if windows != self._shared:
                self._shared = windows
                await asyncio.to_thread(self._write, windows)
                await was_set(self._stopping, WRITE_EVERY_S)
            if last:
                return

    def _write(self, windows: tuple[UsageWindow, ...]) -> None:
        draft = self._file.with_suffix(".new")
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            draft.write_text(f"[{','.join(map(WINDOW.dump, windows))}]", encoding="utf-8")
            draft.replace(self._file)
        except OSError as error:
            log.warning("cannot share the limits: %s", error)
