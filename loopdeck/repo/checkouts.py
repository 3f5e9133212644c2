"""Clean checkouts for gates and for composing, reused so that `setup` need not run each time.

They live outside the repository: inside it, a parent's `node_modules` would be tested in the candidate's place.
"""

from __future__ import annotations

import fcntl
import hashlib
import itertools
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import Sandbox, Sandboxed
from loopdeck.repo import junit as junit_reports
from loopdeck.repo import private_git, submodules
from loopdeck.repo.command import CommandResult, end_marked, run_command
from loopdeck.repo.git import NO_HOOKS, Git
from loopdeck.repo.ignored import copy_included
from loopdeck.repo.worktrees import REGISTRY, listed

LOCK_FILE = re.compile(
    r"(^|/)([^/]*\.lockb?|[^/]*[-.]lock\.(json|yaml|toml)|[^/]*\.lockfile|npm-shrinkwrap\.json|go\.(mod|sum)"
    r"|(requirements|constraints)[^/]*\.txt|requirements/[^/]*\.txt|package\.json|pyproject\.toml|setup\.(py|cfg))$"
)


@dataclass(frozen=True, slots=True)
class Setup:
    command: str = ""
    timeout_s: float = 1800


class SetupFailed(Refusal):
    def __init__(self, command: str, outcome: CommandResult) -> None:
        super().__init__(f"The setup command `{command}` failed; its output is in {outcome.log}.\n{outcome.tail}")
        self.outcome = outcome


@dataclass(frozen=True, slots=True)
class CheckRun:
    exit: int | None
    """None when it ran out of time."""
    seconds: float
    tail: str
    failures: tuple[str, ...] = ()
    """Failed tests, where there is a JUnit report."""
    changed: tuple[str, ...] = ()
    """Tracked files that the command changed. What passed then is not what would land."""

    @property
    def timed_out(self) -> bool:
        return self.exit is None

    @property
    def ok(self) -> bool:
        return self.exit == 0 and not self.changed


@dataclass(frozen=True)
class Checkouts:
    git: Git
    home: Path
    setup: Setup = Setup()
    mark: str = ""
    stop: threading.Event = field(default_factory=threading.Event)
    sandbox: Sandbox | None = None

    @contextmanager
    def lease(self, commit: str, log: Path) -> Iterator[Checkout]:
        """The first free checkout, holding exactly `commit` and what `setup` made. `log` takes setup's output."""
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            for number in itertools.count(1):
                with self._locked(str(number)) as checkout:
                    if checkout:
                        checkout.reclaim(commit)
                        checkout.switch(commit, log)
                        yield checkout
                        return
        except OSError as error:
            raise Refusal(f"Cannot use the checkouts in {self.home}: {error.strerror}.") from error

    def end_orphans(self) -> None:
        """End the commands that a deck which was killed left running."""
        for checkout in self._idle():
            checkout.end_orphans()

    def clear(self) -> None:
        """Remove the checkouts that are not in use."""
        for checkout in self._idle():
            checkout.remove()

    def _idle(self) -> Iterator[Checkout]:
        for lock in self.home.glob("*.lock"):
            with self._locked(lock.stem) as checkout:
                if checkout:
                    yield checkout

    @contextmanager
    def _locked(self, name: str) -> Iterator[Checkout | None]:
        with (self.home / f"{name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield None
            else:
                yield Checkout(self, self.home.resolve() / name)


class Checkout:
    def __init__(self, pool: Checkouts, path: Path) -> None:
        self.pool = pool
        self.path = path
        self.git = pool.git.at(path)
        self._record = path.with_suffix(".json")
        self._running = path.with_suffix(".running")
        self._private = path.with_suffix(".sandbox")
        self._commit = ""

    def reclaim(self, commit: str) -> None:
        """Undo what a deck that was killed left here: a running gate, git's lock files, half a checkout."""
        self.end_orphans()
        if self._is_ours():
            for stale in self.git.own_dir.glob("*.lock"):
                stale.unlink()
            return
        self.remove()
        adding = ("worktree", "add", "--quiet", "--detach", "--no-checkout")
        with REGISTRY:
            self.pool.git.write(*NO_HOOKS, *adding, "--", str(self.path), commit).checked()
        self.git = self.pool.git.at(self.path)

    def remove(self) -> None:
        self._record.unlink(missing_ok=True)
        delete_tree(self.path)
        delete_tree(self._private)
        with REGISTRY:
            if self.path in listed(self.pool.git):
                self.pool.git.write("worktree", "remove", "--force", "--force", "--", str(self.path)).checked()

    def _is_ours(self) -> bool:
        linked = (self.path / ".git").is_file() and (self.git.own_dir / "HEAD").is_file()
        return linked and self.git.common_dir == self.pool.git.common_dir

    def switch(self, commit: str, log: Path) -> None:
        self._check_out(commit)
        self._commit = commit if re.fullmatch("[0-9a-f]{40,64}", commit) else self.git.resolve("HEAD")
        _, kept = self._recorded()
        for name in self._untracked():
            if name not in kept and not any(f"{parent}/" in kept for parent in PurePosixPath(name).parents):
                delete_tree(self.path / name)
        submodules.fill(self.pool.git, self.git)
        copy_included(self.pool.git.cwd, self.path)
        self.set_up(log)

    def forget_setup(self) -> None:
        """The next switch removes what `setup` made, and runs it again."""
        self._record.unlink(missing_ok=True)
        delete_tree(self._private)

    def set_up(self, log: Path) -> None:
        """Run `setup` unless it has run for the lock files that are in the index."""
        setup = self.pool.setup
        stamp, kept = self._recorded()
        if not setup.command or (stamp == self._stamp() and all(os.path.lexists(self.path / name) for name in kept)):
            return
        self._write_record("", kept)
        tree = self.git.out("write-tree")
        before = set(self._untracked()) - kept
        outcome = self.run(setup.command, log=log, timeout_s=setup.timeout_s, what=Sandboxed.SETUP)
        if not outcome.ok:
            raise SetupFailed(setup.command, outcome)
        # An installer may rewrite a lock file, and what is gated has to be the commit.
        self.git.write("read-tree", "--reset", "-u", "--no-recurse-submodules", tree).checked()
        # Python trusts compiled files by size and whole seconds, which two candidates can share.
        made = {name for name in self._untracked() if "__pycache__" not in name and name not in before}
        self._write_record(self._stamp(), made)

    def sandbox(self, what: Sandboxed | None) -> Sandbox | None:
        return self.pool.sandbox.around(what, self._private) if self.pool.sandbox and what else None

    def run(
        self,
        command: str,
        *,
        log: Path,
        timeout_s: float,
        what: Sandboxed | None = Sandboxed.GATE,
        env: Mapping[str, str] | None = None,
    ) -> CommandResult:
        """`what` chooses the sandbox's openings. None is for a command of the owner's that runs no agent's code."""
        if sandbox := self.sandbox(what):
            # Its copy is of an earlier commit and index.
            delete_tree(private_git.folder_of(sandbox))
        self._running.touch()
        try:
            return run_command(
                command,
                self.path,
                log=log,
                timeout_s=timeout_s,
                env={**self.pool.git.environment, **(env or {})},
                mark=self.pool.mark,
                stop=self.pool.stop,
                token=str(self.path),
                sandbox=sandbox,
                who={Sandboxed.GATE: "the gate", Sandboxed.HOOKS: "a hook"}.get(what or Sandboxed.SETUP, "setup"),
            )
        finally:
            self._running.unlink(missing_ok=True)

    def end_orphans(self) -> None:
        if self._running.exists():
            end_marked(str(self.path))
            self._running.unlink()

    def check(self, command: str, *, log: Path, timeout_s: float, junit: str = "") -> CheckRun:
        before = set(self._edited())
        # A report that was there before, even a committed one, says nothing about this run.
        old = {path: path.stat().st_mtime_ns for path in junit_reports.reports(self.path, junit)}
        outcome = self.run(command, log=log, timeout_s=timeout_s)
        changed = tuple(name for name in self._edited() if name not in before)
        written = [path for path in junit_reports.reports(self.path, junit) if path.stat().st_mtime_ns != old.get(path)]
        failures = junit_reports.failures(written)
        return CheckRun(outcome.exit, outcome.seconds, outcome.tail, failures, changed)

    def _edited(self) -> list[str]:
        names = ("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=untracked")
        return self.git.names("-c", "diff.autoRefreshIndex=true", *names, self._commit, "--")

    def _check_out(self, commit: str) -> None:
        # A new worktree inherits the owner's sparse checkout, and a gate needs the whole tree.
        (self.git.own_dir / "info" / "sparse-checkout").unlink(missing_ok=True)
        plain = (*NO_HOOKS, "-c", "submodule.recurse=false")
        self.git.write(*plain, "checkout", "--quiet", "--force", "--detach", commit, "--").checked()

    def _untracked(self) -> list[str]:
        """Ignored files too; a folder with nothing tracked in it is one name, ending in a slash."""
        return self.git.names("ls-files", "-z", "--others", "--directory")

    def _stamp(self) -> str:
        entries = self.git.names("ls-files", "-z", "--stage")
        locks = [entry for entry in entries if LOCK_FILE.search(entry.partition("\t")[2])]
        return hashlib.sha256(json.dumps([self.pool.setup.command, locks]).encode()).hexdigest()

    def _recorded(self) -> tuple[str, set[str]]:
        """What `setup` last ran for, and the files that it made."""
        try:
            stamp, kept = json.loads(self._record.read_text())
        except (FileNotFoundError, ValueError):
            return "", set()
        return (stamp, set(kept)) if self.pool.setup.command else ("", set())

    def _write_record(self, stamp: str, kept: set[str]) -> None:
        self._record.write_text(json.dumps([stamp, sorted(kept)]))


def delete_tree(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Go's module cache, for one, is made of read-only folders.
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
