"""The owner's command that carries codex/ between machines. This blocks."""

from __future__ import annotations

from collections.abc import Mapping

from loopdeck.repo.command import run_command
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings

TIMEOUT_S = 300


def sync(paths: DeckPaths, settings: Settings, env: Mapping[str, str]) -> str:
    """What went wrong, if anything did."""
    command, log = settings.loop.sync, paths.state / "sync.log"
    if (
        command
        and not run_command(command, paths.root, log=log, timeout_s=TIMEOUT_S, env=env, mark=f"{paths.id}:sync").ok
    ):
        return f"The sync command failed, so codex/ may differ from your other machines'. Its output is in {log}."
    return ""
