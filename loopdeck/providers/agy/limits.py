"""agy's usage windows, from `agy -p /usage`."""

from __future__ import annotations

import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from loopdeck.model.usage import UsageWindow
from loopdeck.providers.common.jsonl import as_instant
from loopdeck.providers.common.program import ProgramOutput, at_least, run, version_in
from loopdeck.providers.ports import Install

FREE_USAGE_FROM = "1.1.11"
"""An older agy sends `/usage` to the model as a prompt, which costs quota and leaves a conversation behind."""

_ROW = re.compile(r"([^\t]+)\t+(Weekly|Five Hour) Limit Remaining\t+(\d+(?:\.\d+)?)%(?:\t+(\S+))?", re.I)


def poll(install: Install) -> Sequence[UsageWindow]:
    answer = run(install, "--version")
    if not (answer.ok and at_least(version_in(answer.stdout), FREE_USAGE_FROM)):
        return ()
    return windows(ask_usage(install).stdout, time.time())


def group(install: Install, model: str) -> str:
    return "Claude and GPT models" if re.search("claude|gpt|opus|sonnet", model, re.I) else "Gemini Models"


def ask_usage(install: Install) -> ProgramOutput:
    # Run in an empty folder, because with -p agy starts the folder's hooks and MCP servers even if untrusted.
    with tempfile.TemporaryDirectory() as empty:
        return run(install, "-p", "/usage", cwd=Path(empty))


def windows(table: str, read_at: float) -> list[UsageWindow]:
    rows = filter(None, map(_ROW.match, table.splitlines()))
    return [
        UsageWindow(
            provider="agy",
            group=row[1].strip(),
            kind="weekly" if row[2].lower() == "weekly" else "five_hour",
            remaining_pct=min(100.0, float(row[3])),
            resets_at=as_instant(row[4]),
            read_at=read_at,
        )
        for row in rows
    ]
