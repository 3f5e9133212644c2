"""Runs git so that it never prompts, cannot be pointed at another repository, and finishes a write that it began."""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo import refs

# What a hook, `rebase --exec` or a dotfiles alias leaves in the environment of a deck that it starts.
MISDIRECTING = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "COMMON_DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "INDEX_FILE", "PREFIX", "NAMESPACE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "GRAFT_FILE", "SHALLOW_FILE"),
        *("CONFIG", "CONFIG_PARAMETERS", "EXTERNAL_DIFF", "DIFF_OPTS", "AUTHOR_DATE", "COMMITTER_DATE"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS", "REFLOG_ACTION"),
    )
)
NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GIT_EDITOR": "true",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
NO_HOOKS = ("-c", "core.hooksPath=/dev/null")
_RUN_HOOKS = frozenset(("commit", "merge", "push", "worktree", "update-ref", "branch", "hook", "config", "rev-parse"))
"""Or ask where they are. Any other command would start a hook only in passing, and in a lane's worktree that hook may
be the lane's own file."""
_IN_PASSING = (*NO_HOOKS, "-c", "core.fsmonitor=false")
_MAX_PATHSPECS = 100
HOOK_TIMEOUT_S = 900
"""For a write whose hook runs after the work is done, and might otherwise hold up a whole night."""
FALLBACK_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "loopdeck"), ("EMAIL", "loopdeck@localhost"))
}
# The shell holds the lock, as its standard input, for exactly as long as git runs. Given to git itself, the lock would
# be inherited by whatever daemon git or a hook starts, and held for ever.
HOLDING_THE_LOCK = ("/bin/sh", "-c", 'input=$1; shift; git "$@" <"$input"; exit $?', "git")


class GitError(Refusal):
    pass


@frozen
class GitResult:
    command: str
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return os.fsdecode(self.stdout).removesuffix("\n")

    @property
    def reason(self) -> str:
        """What git and its hooks said, for a person to read."""
        said = (self.stdout + self.stderr).decode(errors="replace").splitlines()
        return "\n".join([line for line in said if not line.startswith("hint:")][-40:]).strip() or f"exit {self.code}"

    def checked(self) -> GitResult:
        if self.code:
            raise GitError(f"git {self.command} failed: {self.reason}")
        return self


def undirected(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in MISDIRECTING}


def literal(path: str) -> str:
    return f":(top,literal){path}"


def near(paths: Sequence[str]) -> list[str]:
    """Ends a command so that git looks only at these paths. With none, or too many for that, it looks at all."""
    return ["--", *(map(literal, paths) if len(paths) <= _MAX_PATHSPECS else ())]


def listing(names: Sequence[str]) -> bytes:
    """The input of a command that is given `-z --stdin`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] | None = None
    """The owner's environment; this process's when None."""
    extra: Mapping[str, str] = field(default_factory=dict)

    def at(self, cwd: Path) -> Git:
        """Git in a worktree of ours. If that has lost its `.git`, git fails and does not find the owner's above it."""
        return Git(cwd, self.env, {**self.extra, "GIT_CEILING_DIRECTORIES": str(cwd.parent)})

    def using(self, **variables: str) -> Git:
        return Git(self.cwd, self.env, {**self.extra, **variables})

    def identified(self) -> Git:
        """Git that can commit: as the owner, or as loopdeck where no identity is set."""
        known = all(self.ok("var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER"))
        return self if known else self.using(**FALLBACK_IDENTITY)

    @property
    def environment(self) -> dict[str, str]:
        return undirected(os.environ if self.env is None else self.env)

    @cached_property
    def own_dir(self) -> Path:
        """The git folder of this worktree alone. It is read, not asked for: nearly every step needs it."""
        link = self.cwd / ".git"
        if not link.exists():
            return Path(self.out("rev-parse", "--absolute-git-dir"))
        return followed(link, "gitdir: ") if link.is_file() else link.resolve()

    @cached_property
    def common_dir(self) -> Path:
        link = self.own_dir / "commondir"
        return followed(link) if link.is_file() else self.own_dir

    def run(self, *args: str, stdin: bytes = b"") -> GitResult:
        """For commands that change nothing, or only a private index and the object store."""
        with self._start(["git", *_guarded(args)], subprocess.PIPE, subprocess.PIPE, subprocess.PIPE) as process:
            stdout, stderr = process.communicate(stdin)
        return GitResult(_name(args), process.returncode, stdout, stderr)

    def out(self, *args: str, stdin: bytes = b"") -> str:
        return self.run(*args, stdin=stdin).checked().text

    def ok(self, *args: str) -> bool:
        return self.run(*args).code == 0

    def names(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [os.fsdecode(name) for name in self.run(*args).checked().stdout.split(b"\0") if name]

    def resolve(self, revision: str) -> str:
        """The commit that a revision names, or an empty string."""
        named = self._read_ref(revision)
        if named is None:
            return self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}").text
        try:
            # After a power cut, a ref may name a commit that never reached the disk.
            return named and self._commit_and_tree(named)[0]
        except GitError:
            return ""

    def _read_ref(self, name: str) -> str | None:
        try:
            is_checkout = "common_dir" in vars(self) or (self.cwd / ".git").exists()
            return refs.read(self.own_dir, self.common_dir, name) if is_checkout else None
        except OSError:
            return None

    def tree(self, commit: str) -> str:
        if refs.OBJECT_ID.fullmatch(commit):
            with suppress(GitError):
                return self._commit_and_tree(commit)[1]
        return self.out("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}")

    def _commit_and_tree(self, commit: str) -> list[str]:
        return self._lasting("rev-parse", f"{commit}^{{commit}}", f"{commit}^{{tree}}").split()

    def contains(self, tip: str, commit: str) -> bool:
        asking = ("merge-base", "--is-ancestor", "--end-of-options", commit, tip)
        if not (refs.OBJECT_ID.fullmatch(tip) and refs.OBJECT_ID.fullmatch(commit)):
            return self.ok(*asking)
        try:
            # Only a yes lasts: a fetch may bring the commits between the two.
            return bool(self._commit_and_tree(tip)) if tip == commit else not self._lasting(*asking)
        except GitError:
            return False

    def _lasting(self, *args: str) -> str:
        """`out`, for a short answer about objects that are given by their ids, which never changes."""
        answer = _remembered(self.common_dir, args)
        if not answer:
            answer.append(self.out(*args))
        return answer[0]

    def hooks_folder(self) -> Path:
        return self.cwd / self.out("rev-parse", "--git-path", "hooks")

    def has_hook(self, name: str) -> bool:
        return os.access(self.hooks_folder() / name, os.X_OK)

    def touched(self, before: str, after: str) -> list[str]:
        return self.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, after, "--")

    def write(self, *args: str, stdin: IO[bytes] | None = None, timeout_s: float | None = None) -> GitResult:
        """For commands that change refs or a checkout. They run to their end even if this process is killed.

        Only a command that waits on a remote or on hooks may be given a time limit.
        """
        try:
            # Files, not pipes: with its reader gone, a pipe would kill git at its next line of output.
            with (
                (self.common_dir / "loopdeck-writing").open("a+b") as lock,
                tempfile.TemporaryFile() as stdout,
                tempfile.TemporaryFile() as stderr,
            ):
                fcntl.flock(lock, fcntl.LOCK_SH)
                shared = [stdin.fileno()] if stdin else []
                argv = [*HOLDING_THE_LOCK, f"/dev/fd/{shared[0]}" if shared else os.devnull, *_guarded(args)]
                process = self._start(argv, lock.fileno(), stdout.fileno(), stderr.fileno(), shared)
                late = b"" if _finishes(process, timeout_s) else f"\nNo end after {timeout_s:g} s.".encode()
                stdout.seek(0)
                stderr.seek(0)
                return GitResult(_name(args), process.returncode, stdout.read(), stderr.read() + late)
        except OSError as error:
            raise GitError(f"git {_name(args)} cannot write in {self.cwd}: {error.strerror}.") from error

    def set_ref(self, ref: str, commit: str) -> None:
        """For loopdeck's own refs. They hold work that is not gated, which a hook might publish."""
        self.write(*NO_HOOKS, "update-ref", "--", ref, commit).checked()

    def delete_refs(self, names: Sequence[str]) -> None:
        """For loopdeck's own refs."""
        if names:
            with tempfile.TemporaryFile() as orders:
                orders.write(b"".join(b"delete %s\n" % os.fsencode(name) for name in names))
                orders.seek(0)
                self.write(*NO_HOOKS, "update-ref", "--stdin", stdin=orders).checked()

    def settle(self) -> None:
        """Wait for the writes of a deck that was killed, then clear the locks that a power cut left on our refs."""
        with (self.common_dir / "loopdeck-writing").open("a+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for stale in (self.common_dir / "refs" / "loopdeck").rglob("*.lock"):
                stale.unlink()

    def _start(
        self, argv: Sequence[str], stdin: int, stdout: int, stderr: int, shared: Sequence[int] = ()
    ) -> subprocess.Popen[bytes]:
        env = {**self.environment, **NO_PROMPTS, "GIT_OPTIONAL_LOCKS": "0", **self.extra}
        try:
            # A session of its own has no terminal to prompt on, and gets no signal that is meant for the deck.
            return subprocess.Popen(
                argv,
                cwd=self.cwd,
                env=env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=shared,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"Cannot run git in {self.cwd}: {error.strerror}: {error.filename}.") from error


@lru_cache(maxsize=256)
def _remembered(repository: Path, args: tuple[str, ...]) -> list[str]:
    """The place for git's answer, which is empty until it has given one."""
    return []


def followed(link: Path, prefix: str = "") -> Path:
    return (link.parent / os.fsdecode(link.read_bytes()).removeprefix(prefix).rstrip("\r\n")).resolve()


def _finishes(process: subprocess.Popen[bytes], timeout_s: float | None) -> bool:
    try:
        process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        # On SIGTERM git removes its lock files. macOS refuses a signal to a group that has just ended.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()
        return False
    return True


def _guarded(args: Sequence[str]) -> Sequence[str]:
    return args if _name(args) in _RUN_HOOKS else (*_IN_PASSING, *args)


def _name(args: Sequence[str]) -> str:
    return _name(args[2:]) if args[0] == "-c" else args[0]


def is_repository(root: Path) -> bool:
    return (root / ".git").exists() and Git(root).ok("rev-parse", "--git-dir")
