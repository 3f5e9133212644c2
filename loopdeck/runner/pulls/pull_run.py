"""Where a pull request's things are."""

from __future__ import annotations

import hashlib
import threading
from dataclasses import replace
from pathlib import Path

from loopdeck.loop.pulls.state import Pull
from loopdeck.model.charter import Land
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.target import Target
from loopdeck.runner.known_gate import RunWithoutCharter
from loopdeck.runner.record import Run, RunRecord
from loopdeck.store.documents import Document

PULL = Document("pull", Pull)
PULL_RUN = Document("pull-run", RunRecord)


class PullRun(RunWithoutCharter):
    """It gates as its author does. Its logs are in the state folder, since a loop's run directory ends with it."""

    @property
    def name(self) -> str:
        return self.record.id

    @property
    def folder(self) -> Path:
        return self.paths.state / "pulls" / self.record.id

    def checkouts(self, stop: threading.Event, *, set_up: bool = True) -> Checkouts:
        is_loops = bool(self.charter.number)
        return (Run if is_loops else RunWithoutCharter).checkouts(self, stop, set_up=set_up)

    def branch(self, name: str) -> Target:
        return Target(name, self.record.target.remote, f"refs/heads/{name}")


def short_id(run: Run, key: str) -> str:
    """No other pull request has it, on this machine or another."""
    return hashlib.sha256(f"{run.paths.id} {run.record.id} {key}".encode(errors="replace")).hexdigest()[:6]


def record_for(author: RunRecord, id: str, target: Target) -> RunRecord:
    charter = replace(author.charter, land=Land.PR, first_wave=(), decisions=(), unhonoured=())
    return replace(author, id=id, charter=charter, target=target, notices=())
