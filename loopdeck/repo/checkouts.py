"""Checkouts for gates and for composing. Each is reused, and each use starts as a fresh clone would.

They live outside the repository: inside it, a parent's `node_modules` would be tested in the candidate's place.
"""

from __future__ import annotations

import fcntl
import itertools
import re
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import GATE_TMP_PREFIX, Sandbox, Sandboxed
from loopdeck.repo import junit as junit_reports
from loopdeck.repo import leftovers, letter_case, private_git, refs, submodules
from loopdeck.repo.command import CommandResult, end_marked, run_command
from loopdeck.repo.git import NO_HOOKS, Git
from loopdeck.repo.ignored import copy_included
from loopdeck.repo.junit import ReportedTest
from loopdeck.repo.leftovers import delete_tree
from loopdeck.repo.trees import listing_of
from loopdeck.repo.unedited import edited, is_untouched
from loopdeck.repo.worktrees import REGISTRY, listed, share_keys
from loopdeck.sandbox import credentials

LOCK_FILE = re.compile(
    r"(^|/)([^/]*\.lockb?|[^/]*[-.]lock\.(json|yaml|toml)|[^/]*\.lockfile|npm-shrinkwrap\.json|go\.(mod|sum)"
    r"|(requirements|constraints)[^/]*\.txt|requirements/[^/]*\.txt|package\.json|pyproject\.toml|setup\.(py|cfg))$"
)
ENVIRONMENTS_INSIDE = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}
"""Otherwise these tools keep one environment for each path, with whatever an earlier commit had installed."""
_TRUSTED_S = 5.0
"""How long a checkout that was found unedited is taken to be so. Later, somebody may have tried something in it."""


@frozen
class _CheckedOut:
    """What git last wrote into a checkout. The index holds just that commit for as long as it is the same file."""

    commit: str
    index: tuple[int, ...]
    unedited_at: float | None = None
    """When git found every tracked file untouched, if no command has run since."""


_LAST: dict[Path, _CheckedOut] = {}
"""Only in memory, so that nothing is taken for granted after a crash."""


@dataclass(frozen=True, slots=True)
class Setup:
    command: str = ""
    timeout_s: float = 1800


class SetupFailed(Refusal):
    def __init__(self, command: str, outcome: CommandResult, *, logged_out: bool = False) -> None:
        failed = f"The setup command `{command}` failed; its output is in {outcome.log}."
        if logged_out:
            failed += (
                " It runs without your logins to the forge. If it fetches a private dependency, give it a read-only"
                " token of its own, as in `GH_TOKEN=$DEPS_TOKEN npm ci`."
            )
        super().__init__(f"{failed}\n{outcome.tail}")
        self.outcome = outcome


@frozen
class CheckRun:
    exit: int | None
    """None when it ran out of time."""
    seconds: float
    tail: str
    tests: tuple[ReportedTest, ...] = ()
    """Those in its JUnit reports."""
    changed: tuple[str, ...] = ()
    """Tracked files that the command changed. What passed then is not what would land."""

    @property
    def failures(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(test.id for test in self.tests if test.failed))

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
    hides_logins: bool = False
    """Keeps the forge's login from `setup`, gates and hooks, even where no sandbox does."""

    @contextmanager
    def lease(self, commit: str, log: Path) -> Iterator[Checkout]:
        """The first free checkout, holding exactly `commit`. `setup` runs before its first command, into `log`."""
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            for number in itertools.count(1):
                with self._locked(str(number)) as checkout:
                    if checkout:
                        checkout.reclaim(commit)
                        try:
                            checkout.switch(commit, log)
                            yield checkout
                        finally:
                            checkout.drop_temporary()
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
        self._running = path.with_suffix(".running")
        self._private = path.with_suffix(".sandbox")
        self._commit = ""
        self._setup_log = path.with_suffix(".log")
        self._set_up_for: list[str] | None = None
        """The lock files that `setup` has run with since the last switch."""
        self._temporary = ""
        self._edited: list[str] | None = None
        """The tracked files that differ from the commit, unless a command has run since that was known."""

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
        delete_tree(self.path)
        delete_tree(self._private)
        with REGISTRY:
            if self.path in listed(self.pool.git):
                self.pool.git.write("worktree", "remove", "--force", "--force", "--", str(self.path)).checked()

    def _is_ours(self) -> bool:
        linked = (self.path / ".git").is_file() and (self.git.own_dir / "HEAD").is_file()
        return linked and self.git.common_dir == self.pool.git.common_dir

    def switch(self, commit: str, log: Path) -> None:
        """Hold `commit` and the included files. Nothing stays that an earlier command made, here or in its /tmp."""
        share_keys(self.git)
        self._commit = commit if refs.OBJECT_ID.fullmatch(commit) else self.git.resolve(commit) or commit
        self._empty_if_conversions_changed()
        if not self._sweep():
            self._check_out(self._commit)
        _LAST[self.path] = _CheckedOut(self._commit, self._index_stamp())
        # On a disk that ignores case, one of `Makefile` and `makefile` differs from the start. So may a submodule.
        may_differ = letter_case.is_ignored_in(self.path) or (self.path / ".gitmodules").exists()
        self._edited = None if may_differ else []
        submodules.fill(self.pool.git, self.git)
        copy_included(self.pool.git.cwd, self.path)
        delete_tree(self._private)
        self.drop_temporary()
        self._setup_log, self._set_up_for = log, None

    def _empty_if_conversions_changed(self) -> None:
        """Git would leave the files as the earlier settings had them written."""
        noted, now = self.git.own_dir / "loopdeck-conversions", leftovers.conversions(self.git)
        if not noted.exists() or noted.read_bytes() != now:
            leftovers.empty(self.git)
            noted.write_bytes(now)

    def _sweep(self) -> bool:
        """Delete what a checkout of the commit would not put right. Returns whether that leaves nothing to do."""
        last, is_ready = _LAST.pop(self.path, None), False
        if last and last.index == self._index_stamp() and not (self.path / ".gitmodules").exists():
            tracked = listing_of(self.git, last.commit)
            leftovers.keep_only(self.path, tracked)
            is_unedited = last.unedited_at is not None and time.monotonic() - last.unedited_at < _TRUSTED_S
            is_ready = is_unedited and last.commit == self._commit == refs.head(self.git.own_dir)
        else:
            tracked = leftovers.sweep(self.git)
        if (layout := leftovers.layout(tracked)) != leftovers.layout(listing_of(self.git, self._commit)):
            leftovers.empty(self.git)
        # A submodule's empty folder has just been deleted.
        return is_ready and not leftovers.submodules_in(layout)

    def _index_stamp(self) -> tuple[int, ...]:
        try:
            found = (self.git.own_dir / "index").stat()
            with (self.git.own_dir / "index").open("rb") as index:
                # It ends in a hash of itself, which tells two apart even where file times are coarse.
                index.seek(max(found.st_size - 20, 0))
                return found.st_ino, found.st_size, found.st_ctime_ns, *index.read()
        except FileNotFoundError:
            return ()

    def _note_edited(self, names: list[str] | None, *, untouched: bool = False) -> None:
        self._edited = names
        _LAST[self.path] = replace(_LAST[self.path], unedited_at=time.monotonic() if untouched else None)

    def drop_temporary(self) -> None:
        if self._temporary:
            delete_tree(Path(self._temporary))
        self._temporary = ""

    def set_up(self) -> None:
        """Run `setup`, once after each switch. What it changes in tracked files stays, as it would in a clone."""
        setup = self.pool.setup
        if setup.command and self._set_up_for is None:
            outcome = self.run(setup.command, log=self._setup_log, timeout_s=setup.timeout_s, what=Sandboxed.SETUP)
            if not outcome.ok:
                raise SetupFailed(setup.command, outcome, logged_out=self._hides_logins(Sandboxed.SETUP))
            self._set_up_for = self._lock_files()

    def set_up_for_commit(self) -> None:
        """Install the tools of the hooks: again if a lock file has changed, and without a trace in tracked files."""
        if self.pool.setup.command and self._set_up_for != (lock_files := self._lock_files()):
            tree, self._set_up_for = self.git.out("write-tree"), None
            self.set_up()
            self.git.write("read-tree", "--reset", "-u", "--no-recurse-submodules", tree).checked()
            self._set_up_for = lock_files

    def sandbox(self, what: Sandboxed | None) -> Sandbox | None:
        return self.pool.sandbox.around(what, self._private) if self.pool.sandbox and what else None

    def _hides_logins(self, what: Sandboxed | None) -> bool:
        # A sandbox hides them from `setup` itself, but for those that the charter opens.
        is_left_to_sandbox = what is Sandboxed.SETUP and self.sandbox(what) is not None
        return self.pool.hides_logins and what is not None and not is_left_to_sandbox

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
        if what is not Sandboxed.SETUP:
            self.set_up()
        # Not beside the checkout: tests make sockets in it, whose paths have to be short.
        self._temporary = self._temporary or tempfile.mkdtemp(prefix=GATE_TMP_PREFIX)
        if sandbox := self.sandbox(what):
            # Its copy is of an earlier commit and index.
            delete_tree(private_git.folder_of(sandbox))
        if self._hides_logins(what):
            env = credentials.logged_out({**self.pool.git.environment, **(env or {})})
        self._note_edited(None)
        self._running.touch()
        try:
            return run_command(
                command,
                self.path,
                log=log,
                timeout_s=timeout_s,
                env={**ENVIRONMENTS_INSIDE, **self.pool.git.environment, "TMPDIR": self._temporary, **(env or {})},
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
        self.set_up()
        known = self._edited if _LAST[self.path].index == self._index_stamp() else None
        before = set(edited(self.git, self._commit) if known is None else known)
        # A report that was there before, even a committed one, says nothing about this run.
        old = {path: path.stat().st_mtime_ns for path in junit_reports.reports(self.path, junit)}
        outcome = self.run(command, log=log, timeout_s=timeout_s)
        untouched = is_untouched(self.git, self._commit)
        self._note_edited(after := [] if untouched else edited(self.git, self._commit), untouched=untouched)
        changed = tuple(name for name in after if name not in before)
        written = [path for path in junit_reports.reports(self.path, junit) if path.stat().st_mtime_ns != old.get(path)]
        return CheckRun(outcome.exit, outcome.seconds, outcome.tail, junit_reports.read(written, self.path), changed)

    def _check_out(self, commit: str) -> None:
        # A new worktree inherits the owner's sparse checkout, and a gate needs the whole tree.
        (self.git.own_dir / "info" / "sparse-checkout").unlink(missing_ok=True)
        plain = (*NO_HOOKS, "-c", "submodule.recurse=false")
        self.git.write(*plain, "checkout", "--quiet", "--force", "--detach", commit, "--").checked()

    def _lock_files(self) -> list[str]:
        entries = self.git.names("ls-files", "-z", "--stage")
        return [entry for entry in entries if LOCK_FILE.search(entry.partition("\t")[2])]
