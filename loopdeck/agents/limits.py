"""The deck's one list of usage windows, and how it is shared with the owner's other decks."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter

from loopdeck.agents.background import Listeners, Tasks, was_set
from loopdeck.model.limits import figures_of, key_of, newest
from loopdeck.model.usage import Window
from loopdeck.store.paths import state_home

log = logging.getLogger(__name__)

UNWATCHED_S = 60.0
"""How often the other decks' readings are read where the system has no file watcher to spare."""
_LAST_RESET = 32_503_680_000
_WINDOWS = TypeAdapter(tuple[Window, ...])


class Limits:
    def __init__(self) -> None:
        self.windows: tuple[Window, ...] = ()
        """The newest reading of each, expired ones included."""
        self.changed: Listeners[[]] = Listeners()
        self._due = False

    def note(self, reading: Window, *, repeated: bool = False) -> None:
        """A status line repeats what its agent was last told, which must not undo what another has heard since."""
        known = next((each for each in self.windows if key_of(each) == key_of(reading)), reading)
        if not repeated or figures_of(known) == figures_of(reading):
            self.merge([reading])

    def merge(self, readings: Iterable[Window]) -> None:
        merged = newest([*self.windows, *filter(_is_sound, readings)], time.time())
        if merged != self.windows:
            self.windows = merged
            if not self._due:
                # Once for a whole transcript: a loop must not steer by the readings on the way to the newest.
                self._due = True
                asyncio.get_running_loop().call_soon(self._tell)

    def _tell(self) -> None:
        self._due = False
        self.changed()


def _is_sound(window: Window) -> bool:
    return 0 <= window.remaining_pct <= 100 and 0 <= (window.resets_at or 0) < _LAST_RESET


def shared_folder() -> Path:
    return state_home() / "limits"


def read_shared(folder: Path) -> tuple[Window, ...]:
    readings: list[Window] = []
    for path in folder.glob("*.json"):
        try:
            readings += _WINDOWS.validate_json(path.read_bytes())
        except (OSError, ValueError):
            log.info("skipped the unreadable %s", path)
    return newest(filter(_is_sound, readings), time.time())


class Sharing:
    """Each deck replaces a file of its own and reads them all, so no writer waits for another or undoes its work."""

    def __init__(self, limits: Limits, deck_id: str) -> None:
        self._limits, self._folder = limits, shared_folder()
        self._file = self._folder / f"{deck_id}.json"
        self._shared: tuple[Window, ...] = ()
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
            # This runs once the watcher stands, and finds what was written before.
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
            if last:
                return

    def _write(self, windows: tuple[Window, ...]) -> None:
        draft = self._file.with_suffix(".new")
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            draft.write_bytes(_WINDOWS.dump_json(windows))
            draft.replace(self._file)
        except OSError as error:
            log.warning("cannot share the limits: %s", error)
