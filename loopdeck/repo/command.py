"""Runs one of the owner's commands, such as `setup` or a gate, with no terminal and a time limit."""

from __future__ import annotations

import hashlib
import os
import re
import select
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import Sandbox
from loopdeck.processes import ProcessTree, marked, new_mark
from loopdeck.repo.admission import secrets
from loopdeck.repo.git import NO_PROMPTS, Git, undirected
from loopdeck.repo.private_git import in_sandbox
from loopdeck.sandbox import refusals
from loopdeck.sandbox.launcher import NOT_STARTED, NOT_STARTED_WORDS

LOG_HEAD_BYTES = 4_000_000
LOG_TAIL_BYTES = 1_000_000
TAIL_LINES = 40
TAIL_CHARACTERS = 4_000
CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Stopped(Refusal):
    """The command was ended from outside, so it says nothing about the code."""


@frozen
class CommandResult:
    exit: int | None
    """None when the command ran out of time."""
    seconds: float
    tail: str
    log: Path

    @property
    def timed_out(self) -> bool:
        return self.exit is None

    @property
    def ok(self) -> bool:
        return self.exit == 0


class _CappedLog:
    """Writes the start of a command's output as it arrives, and the end when it finishes, to bound the log's size."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.size = 0
        self.end = bytearray()

    def add(self, data: bytes) -> None:
        self.file.write(secrets.hidden_in_bytes(data[: max(0, LOG_HEAD_BYTES - self.size)]))
        self.file.flush()
        self.size += len(data)
        self.end += data
        del self.end[:-LOG_TAIL_BYTES]

    def finish(self) -> str:
        if (unwritten := self.size - LOG_HEAD_BYTES) > 0:
            if unwritten > LOG_TAIL_BYTES:
                self.file.write(f"\n[{unwritten - LOG_TAIL_BYTES} bytes left out]\n".encode())
            self.file.write(secrets.hidden_in_bytes(self.end[-unwritten:]))
        return last_lines(self.end)


def last_lines(output: bytes | bytearray) -> str:
    """The end of a command's output, as plain text."""
    text = secrets.hidden(CONTROLS.sub("", output[-8 * TAIL_CHARACTERS :].decode(errors="replace")))
    return "\n".join(text.rstrip().split("\n")[-TAIL_LINES:])[-TAIL_CHARACTERS:]


def run_command(
    command: str,
    cwd: Path,
    *,
    log: Path,
    timeout_s: float,
    env: Mapping[str, str],
    mark: str,
    stop: threading.Event | None = None,
    token: str = "",
    sandbox: Sandbox | None = None,
    who: str = "",
) -> CommandResult:
    """Run a shell command, and end every process that it started. `token` lets `end_marked` find them after a crash.

    With a `sandbox`, `cwd` must be a worktree, and whatever the sandbox refuses is logged under the name `who`.
    """
    argv = ["/bin/sh", "-c", "--", command]
    env = {**undirected(env), **NO_PROMPTS, "PWD": str(cwd), AGENT_MARK: mark}
    if sandbox is None:
        return _run(argv, cwd, log, timeout_s, env, stop, token)
    argv, inside = in_sandbox(sandbox, Git(cwd.parent, env).at(cwd), argv, env, who)
    outcome = _run(argv, cwd, log, timeout_s, inside, stop, token)
    if outcome.exit == NOT_STARTED and outcome.tail.endswith(NOT_STARTED_WORDS):
        # A sandbox that did not start says nothing about the code, so it must not look like a failed gate.
        raise Refusal(f"{outcome.tail} `loopdeck doctor` says what it needs.")
    if not outcome.ok:
        refusals.record(sandbox, who, [log.read_text(errors="replace")])
    return outcome


def _run(
    argv: list[str],
    cwd: Path,
    log: Path,
    timeout_s: float,
    env: Mapping[str, str],
    stop: threading.Event | None,
    token: str,
) -> CommandResult:
    tree_mark = _mark(token) if token else new_mark()
    started, pids_before = time.monotonic(), psutil.pids()
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with (
            log.open("wb") as file,
            subprocess.Popen(
                argv,
                cwd=cwd,
                env=marked(env, tree_mark),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            ) as process,
        ):
            output, tree = _CappedLog(file), ProcessTree(tree_mark, process.pid, pids_before)
            try:
                status = _follow(process, output, started + timeout_s, stop or threading.Event())
            finally:
                if process.returncode is not None:
                    tree.note_exit()
                tree.end()
            if status is None:
                output.add(f"\nloopdeck ended this command at its time limit of {timeout_s:g} s.\n".encode())
            return CommandResult(status, time.monotonic() - started, output.finish(), log)
    except OSError as error:
        raise Refusal(f"Cannot run `{argv[-1]}`: {error.strerror}: {error.filename or log}.") from error


def _follow(process: subprocess.Popen[bytes], output: _CappedLog, deadline: float, stop: threading.Event) -> int | None:
    assert process.stdout
    pipe = process.stdout.fileno()
    readable = select.poll()
    readable.register(pipe, select.POLLIN)
    is_open = True
    # Wait for the process and not for the end of its output: a child may keep the pipe open, or it may close early.
    while process.poll() is None:
        if stop.is_set():
            raise Stopped("The command was stopped before it finished.")
        if time.monotonic() > deadline:
            return None
        if not is_open:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        elif readable.poll(200):
            output.add(data := os.read(pipe, 1 << 16))
            is_open = bool(data)
    if is_open and readable.poll(0):
        output.add(os.read(pipe, 1 << 20))
    return process.returncode


def end_marked(token: str) -> None:
    """End every process that a command with this token started."""
    ProcessTree(_mark(token)).end()


def _mark(token: str) -> str:
    return hashlib.sha256(os.fsencode(token)).hexdigest()[:16]
