"""Keeps the machine from going to sleep while a loop runs."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import shutil
import signal
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable, Mapping

from loopdeck.background import Tasks
from loopdeck.model.text import line

log = logging.getLogger(__name__)

_COMMANDS = (
    ("caffeinate", "-i", "-s"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=loopdeck", "--why=A loop is running", "--mode=block"),
)
_REFUSED_WITHIN_S = 1.0


class KeepingAwake:
    def __init__(self, environment: Callable[[], Mapping[str, str]]) -> None:
        self._environment, self._tasks = environment, Tasks()
        self._keeping: asyncio.Task[None] | None = None
        self._stopped = False

    def want(self, wanted: bool) -> None:
        if wanted and self._keeping is None and not self._stopped:
            self._keeping = self._tasks.start(self._keep())
        elif self._keeping and not wanted:
            self._keeping.cancel()
            self._keeping = None

    async def _keep(self) -> None:
        log.warning("the machine is not kept awake: %s", await _keep_awake(self._environment()))

    async def stop(self) -> None:
        self._stopped = True
        await self._tasks.cancel()


async def _keep_awake(env: Mapping[str, str]) -> str:
    """Until it is cancelled. It returns only if the machine cannot be kept awake, with the reason."""
    command = next((each for each in _COMMANDS if shutil.which(each[0], path=env.get("PATH"))), None)
    if command is None:
        return "there is neither `caffeinate` nor `systemd-inhibit`"
    # Both last as long as the program that they run. `cat` ends when its pipe closes, also if this process is killed.
    try:
        process = await asyncio.create_subprocess_exec(
            *command, "cat", stdin=PIPE, stdout=DEVNULL, stderr=PIPE, env=env, cwd="/", start_new_session=True
        )
    except OSError as error:
        return f"`{command[0]}` cannot start ({error.strerror})"
    assert process.stdin and process.stderr
    try:
        said = line((await process.stderr.read()).decode(errors="replace"))
        status = await process.wait()
        return f"`{command[0]}` ended ({said or f'exit status {status}'})"
    finally:
        process.stdin.close()
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGTERM)
            await process.wait()


async def why_not_awake(env: Mapping[str, str]) -> str:
    """Tries it for a moment. Empty if it works."""
    with contextlib.suppress(TimeoutError):
        return await asyncio.wait_for(_keep_awake(env), _REFUSED_WITHIN_S)
    return ""
