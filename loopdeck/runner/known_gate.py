"""Finds the gate that the owner has written down, in their checkout and never in an agent's. This blocks."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopdeck.board.sources import find_tracker
from loopdeck.formats import layout
from loopdeck.formats.charter import read_charter
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.model.charter import Charter
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import KnownGate
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.git import Git
from loopdeck.repo.suggest import Suggestion, suggest
from loopdeck.runner import sandboxes
from loopdeck.runner.record import Run, safe_name
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings


class RunWithoutCharter(Run):
    """A goal's or a merge's. Its gates, checks and hooks get the sandbox that the last loop's had."""

    @property
    def hides_logins(self) -> bool:
        return super().hides_logins or find_tracker(self.root).is_forge

    def checkouts(self, stop: threading.Event, *, set_up: bool = True) -> Checkouts:
        sandbox = sandboxes.outside_a_loop(self.paths, self.settings(), _last_charter(self.root))
        return replace(super().checkouts(stop, set_up=set_up), sandbox=sandbox)


def known_gate(git: Git, ref: str, settings: Settings) -> KnownGate:
    """Without commands if there is none. `ref` is the branch that it is to guard."""
    charter = _last_charter(git.cwd)
    setup = settings.setup or (charter.setup if charter else " && ".join(suggested(git, ref).setup))
    junit = (charter.junit if charter else "") or settings.loop.junit
    excused = (*charter.red_commands, *charter.red_tests) if charter else ()
    if settings.gate:
        return KnownGate((settings.gate,), "the settings", setup, junit, excused)
    if gate := read_loopmd(git.cwd).gate:
        return KnownGate((gate,), "LOOP.md", setup, junit, excused)
    if charter and charter.gate:
        return KnownGate(charter.gate, f"the charter of {charter.name}", setup, junit, excused)
    return KnownGate(setup=setup)


def charter_for(root: Path, gate: KnownGate) -> Charter:
    """What a run needs to run that gate outside a loop."""
    return Charter(root.name, 0, gate.commands, setup=gate.setup, junit=gate.junit, red_tests=gate.red_at_base)


def _last_charter(root: Path) -> Charter | None:
    if newest := layout.newest_charter(root):
        with suppress(Refusal):
            return read_charter(newest)
    return None


def suggested(git: Git, ref: str) -> Suggestion:
    return suggest(git.cwd, frozenset(git.names("ls-tree", "-r", "-z", "--name-only", ref)))


def merge_log(paths: DeckPaths, agent: str) -> Path:
    """Where the gate of a single agent's work prints."""
    return paths.state / "merges" / f"{safe_name(agent)}.log"
