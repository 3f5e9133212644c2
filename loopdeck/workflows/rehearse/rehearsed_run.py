"""The loop that a rehearsal stands in for, with worktrees, refs and logs of its own. This blocks."""

from __future__ import annotations

import threading
from dataclasses import replace
from pathlib import Path

from loopdeck.repo import worktrees
from loopdeck.repo.candidates import drop_refs
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.command import end_marked
from loopdeck.repo.leftovers import delete_tree
from loopdeck.runner.record import Run, RunRecord
from loopdeck.store.documents import Document

NAME = "rehearsal"
"""Also its record's id, and so the owner of its agents."""
UNDER_WAY = Document(NAME, RunRecord)
"""Stored until it has been cleared away, so that the next deck can do that after a crash."""


class RehearsedRun(Run):
    @property
    def name(self) -> str:
        return NAME

    @property
    def folder(self) -> Path:
        return self.paths.state / NAME

    def checkouts(self, stop: threading.Event, *, set_up: bool = True) -> Checkouts:
        # The loop's own may still hold what an earlier `setup` made.
        return replace(super().checkouts(stop, set_up=set_up), home=self.paths.state / f"{NAME}-checkouts")

    def clear_away(self) -> None:
        """All but its logs. No model has worked here, so nothing is saved."""
        pool = self.checkouts(threading.Event())
        pool.end_orphans()
        pool.clear()
        for path in worktrees.listed(self.git):
            if path.parent == Path(self.record.worktrees) and self.git.resolve(self._base_of(path)):
                end_marked(str(self.folder / path.name.removeprefix(f"{NAME}-") / "setup.log"))
                delete_tree(path)
                worktrees.discard(self.git, path, "")
        drop_refs(self.git, self.ref())
        delete_tree(self.sandbox_home)
        delete_tree(pool.home)

    def _base_of(self, path: Path) -> str:
        """An agent of the owner's may have a worktree of a like name, but it has no such ref."""
        return self.ref(path.name.removeprefix(f"{NAME}-") if path.name.startswith(f"{NAME}-") else "none", "base")
