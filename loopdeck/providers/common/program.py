"""Runs a CLI for a short query with a time limit, and says what fits in a command-line argument."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from loopdeck.model.frozen import frozen
from loopdeck.providers.ports import Install

_LONGEST_ARGUMENT_BYTES = 100_000
"""Linux refuses one argument of more than 128 KiB."""


@frozen
class ProgramOutput:
    status: int | None
    """None when the program could not start or ran out of time; `stderr` then says which."""
    stdout: str = ""
    stderr: str = ""

    @property
    def ok(self) -> bool:
        return self.status == 0


def run(install: Install, *args: str, timeout_s: float = 20.0, cwd: Path | None = None) -> ProgramOutput:
    """Runs the program with no terminal and no input, and ends its process group when the time is up."""
    # Files, not pipes: a helper that the CLI leaves running would hold a pipe open after the CLI has answered.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            child = subprocess.Popen(
                [install.program, *args],
                env=install.env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            return ProgramOutput(None, stderr=f"{install.program} cannot start: {error.strerror}")
        try:
            status = child.wait(timeout_s)
        except subprocess.TimeoutExpired:
            # macOS refuses a signal to a group that has just ended.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            return ProgramOutput(None, stderr=f"{install.program} did not answer within {timeout_s:g} s")
        out.seek(0)
        err.seek(0)
        return ProgramOutput(status, out.read().decode(errors="replace"), err.read().decode(errors="replace"))


def version_in(text: str) -> str:
    """The first dotted number in the text, or nothing."""
    found = re.search(r"\d+(?:\.\d+)+", text)
    return found[0] if found else ""


def at_least(version: str, minimum: str) -> bool:
    return _numbers(version) >= _numbers(minimum)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def fits_an_argument(text: str) -> bool:
    return "\0" not in text and len(text.encode(errors="replace")) <= _LONGEST_ARGUMENT_BYTES
