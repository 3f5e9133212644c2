"""Another machine's decks, reached through one lasting `ssh` to `loopdeck relay` there."""

from __future__ import annotations

import asyncio
import itertools
import json
import os
import shlex
import signal
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from subprocess import PIPE
from typing import IO, Any

from loopdeck.hub.local import LocalMachine
from loopdeck.hub.machine import GARBLED, MAX_LINE_BYTES, LinkLost, Machine, NeedsFixing
from loopdeck.hub.relay import CODES, GREETING
from loopdeck.model.errors import Refusal
from loopdeck.model.text import line
from loopdeck.model.version import PROTOCOL
from loopdeck.store.settings.hub import HostSettings, HubSettings

OPTIONS = (
    "ConnectTimeout=5",
    # Without these, a machine that has gone to sleep would look connected for hours.
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    # What the owner's configuration does for a login would clash with this second connection.
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
)
GREETING_PATIENCE_S = 30
EXIT_PATIENCE_S = 2
SSH_FAILED, NOT_FOUND = 255, 127


def machines(settings: HubSettings) -> list[Machine]:
    return [LocalMachine(), *(SshMachine(host, settings.ssh) for host in settings.hosts)]


class SshMachine:
    def __init__(self, settings: HostSettings, ssh: str) -> None:
        self.host, self.same_accounts, self._program = settings.name, settings.same_accounts, settings.program
        # The owner's options come first, and ssh takes the first value that it is given.
        self._ssh = [*map(os.path.expanduser, shlex.split(ssh)), *(f"-o{option}" for option in OPTIONS)]
        self._requests: asyncio.StreamWriter | None = None
        self._waiting: dict[int, asyncio.Queue[dict[str, Any] | Refusal]] = {}
        self._ids = itertools.count(1)

    def opening(self, repo: str) -> list[str]:
        return self._command("-t", script=f'cd -- "$0" && exec {self._program}', argument=repo)

    def _command(self, *options: str, script: str, argument: str = "sh") -> list[str]:
        # A command that ssh runs gets a bare PATH. A login shell has the owner's, and pipx installs to ~/.local/bin.
        far = ["sh", "-lc", f'PATH="$PATH:$HOME/.local/bin"; {script}', argument]
        return [*self._ssh, *options, "--", self.host, shlex.join(far)]

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        command = self._command("-T", "-oBatchMode=yes", script=f"exec {self._program} relay")
        # A file and not a pipe, which an ssh master that stays behind would keep open.
        with tempfile.TemporaryFile() as errors:
            try:
                ssh = await asyncio.create_subprocess_exec(
                    *command, stdin=PIPE, stdout=PIPE, stderr=errors, limit=MAX_LINE_BYTES, start_new_session=True
                )
            except OSError as error:
                raise NeedsFixing(f"Cannot run {command[0]}: {error.strerror}. Install OpenSSH's client.") from error
            reading = None
            try:
                await self._await_greeting(ssh, errors)
                self._requests, reading = ssh.stdin, asyncio.create_task(self._read(ssh, errors))
                yield
            finally:
                self._hang_up(LinkLost("The link was closed."))
                if reading:
                    reading.cancel()
                await _end(ssh)

    async def replies(
        self, deck: str, method: str, params: Mapping[str, Any], deadline: float | None = None
    ) -> AsyncGenerator[Any, None]:
        # Nothing waits for the next link: a request goes out on this one, or not at all.
        if self._requests is None:
            raise LinkLost("The link is down.")
        id = next(self._ids)
        replies = self._waiting[id] = asyncio.Queue()
        self._send(id=id, deck=deck, method=method, params=params, deadline=deadline)
        try:
            while isinstance(reply := await replies.get(), dict) and "result" in reply:
                yield reply["result"]
        finally:
            if self._waiting.pop(id, None):
                self._send(id=id)
        if isinstance(reply, Refusal):
            raise reply
        if "error" in reply:
            raise CODES.get(str(reply.get("code")), Refusal)(line(str(reply["error"]), 2000))

    def _send(self, **request: object) -> None:
        if self._requests and not self._requests.is_closing():
            self._requests.write(json.dumps(request).encode() + b"\n")

    async def _await_greeting(self, ssh: asyncio.subprocess.Process, errors: IO[bytes]) -> None:
        assert ssh.stdout
        try:
            async with asyncio.timeout(GREETING_PATIENCE_S):
                # A login script may print before it.
                while (said := await ssh.stdout.readline()) and not said.startswith(GREETING.encode()):
                    pass
        except (TimeoutError, ValueError) as error:
            raise LinkLost(f"loopdeck did not start there within {GREETING_PATIENCE_S} s.") from error
        if not said:
            raise await self._why_it_ended(ssh, errors)
        if said.strip() != f"{GREETING}{PROTOCOL}".encode():
            raise NeedsFixing("It has another version of loopdeck. Install the same one on both machines.")

    async def _read(self, ssh: asyncio.subprocess.Process, errors: IO[bytes]) -> None:
        assert ssh.stdout
        try:
            while (said := await ssh.stdout.readline()).endswith(b"\n"):
                reply = json.loads(said)
                if replies := self._waiting.get(reply["id"]):
                    replies.put_nowait(reply)
        except (ValueError, TypeError, KeyError, RecursionError):
            self._hang_up(LinkLost(GARBLED))
        else:
            self._requests = None
            self._hang_up(await self._why_it_ended(ssh, errors))

    def _hang_up(self, why: Refusal) -> None:
        self._requests = None
        while self._waiting:
            self._waiting.popitem()[1].put_nowait(why)

    async def _why_it_ended(self, ssh: asyncio.subprocess.Process, errors: IO[bytes]) -> LinkLost:
        with suppress(TimeoutError):
            await asyncio.wait_for(ssh.wait(), EXIT_PATIENCE_S)
        said = last_words(errors)
        if ssh.returncode == NOT_FOUND:
            return NeedsFixing("loopdeck was not found there. Install it, or give its path as this host's `program`.")
        if "No such command 'relay'" in said:
            return NeedsFixing("It has an older loopdeck. Install the same version on both machines.")
        if ssh.returncode == SSH_FAILED and ("Permission denied" in said or "Host key verification" in said):
            # Trying again and again would get this machine banned there.
            return NeedsFixing(f"{said} Make `ssh {self.host}` work without a question.")
        return LinkLost(said or "The link has dropped.")


def last_words(errors: IO[bytes]) -> str:
    """The last line that a program has written to this file."""
    errors.seek(max(errors.seek(0, os.SEEK_END) - 4096, 0))
    return line(errors.read().decode(errors="replace").strip().rpartition("\n")[2], 400)


async def _end(ssh: asyncio.subprocess.Process) -> None:
    assert ssh.stdin
    ssh.stdin.close()
    if ssh.returncode is None:
        # The whole group, which has any ProxyCommand.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(ssh.pid, signal.SIGKILL)
    with suppress(TimeoutError):
        await asyncio.wait_for(ssh.wait(), EXIT_PATIENCE_S)
