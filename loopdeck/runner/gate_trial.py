"""Runs the gate on an agent's files only to see the result. Nothing is merged. This blocks."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from pathlib import Path

from loopdeck.landing.effects import RunCheck
from loopdeck.landing.values import CheckPurpose
from loopdeck.model.charter import LoopFacts
from loopdeck.model.comparison import GateTrial, TrialState
from loopdeck.model.merge import KnownGate
from loopdeck.repo.command import last_lines
from loopdeck.repo.git import Git
from loopdeck.repo.snapshot import commit_tree
from loopdeck.repo.target import find_target
from loopdeck.runner.checks import run_check
from loopdeck.runner.known_gate import RunWithoutCharter, charter_for
from loopdeck.runner.record import RunRecord, safe_name
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings


class _TrialRun(RunWithoutCharter):
    @property
    def folder(self) -> Path:
        return self.paths.state / "trials"


def try_gate(
    paths: DeckPaths, settings: Callable[[], Settings], gate: KnownGate, folder: Path, tree: str, stop: threading.Event
) -> GateTrial:
    """In a clean checkout, with the sandbox and the excused failures that a merge would have."""
    git, began = Git(paths.root), time.monotonic()
    record = RunRecord("trial", charter_for(paths.root, gate), LoopFacts(), find_target(git), "")
    run = _TrialRun(record, paths, git, settings)
    log = run.folder / f"{safe_name(folder.name)}.log"
    log.unlink(missing_ok=True)
    commit = commit_tree(git, tree, [git.at(folder).resolve("HEAD")], f"Work in {folder.name}")
    found = run_check(run, RunCheck("", CheckPurpose.GATE, gate.commands, commit, ""), stop, log)
    reds = [red for red in found if not red.is_excused_by(gate.red_at_base)]
    output = "\n".join(f"$ {red.command}\n{red.output or red.how}" for red in reds) or last_lines(log.read_bytes())
    state = TrialState.FAILED if reds else TrialState.PASSED
    return GateTrial(state, tree, gate.command, time.monotonic() - began, output)
