"""What is fixed when a loop opens, and where its things are."""

from __future__ import annotations

import asyncio
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import ParamSpec, TypeVar

from loopdeck.formats import layout
from loopdeck.model.charter import Charter, LoopFacts, Tracker, uses_forge
from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import Opening, OpeningKind, Sandbox, Sandboxed, SandboxTool
from loopdeck.repo.checkouts import Checkouts, Setup
from loopdeck.repo.command import CommandResult, end_marked, run_command
from loopdeck.repo.git import Git
from loopdeck.repo.spares import Spares
from loopdeck.repo.target import Target
from loopdeck.sandbox import credentials
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
MAX_THREADS = 256


@frozen
class RunRecord:
    """It is stored, so that neither an edit to the charter nor one that lands changes a running loop."""

    id: str
    """The loop's name and a random part: no ref or message key is shared with an earlier loop of that name."""
    charter: Charter
    facts: LoopFacts
    target: Target
    worktrees: str
    allow: tuple[str, ...] = ()
    """The Standing file's command prefixes."""
    notices: tuple[str, ...] = ()
    sandbox: SandboxTool | None = None


@dataclass(frozen=True)
class Run:
    record: RunRecord
    paths: DeckPaths
    git: Git
    settings: Callable[[], Settings]
    threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(MAX_THREADS, "loop"))
    """Its own, so that the deck can wait for its git writes when it stops."""
    spares: Spares | None = None
    """Only a loop makes enough worktrees to reuse their files, and clears them away when it closes."""

    async def in_thread(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self.threads.submit(work, *args, **kwargs))

    @property
    def charter(self) -> Charter:
        return self.record.charter

    @property
    def name(self) -> str:
        return self.charter.name

    @property
    def tracker(self) -> Tracker:
        return self.record.facts.tracker_for(self.charter)

    @property
    def hides_logins(self) -> bool:
        """Whether lanes and gates go without the forge's login even where no sandbox hides it."""
        return uses_forge(self.charter, self.record.facts)

    @property
    def root(self) -> Path:
        return self.paths.root

    @property
    def folder(self) -> Path:
        return layout.run_dir(self.root, self.charter.number)

    @property
    def closeout(self) -> Path:
        return layout.closeout_path(Path(self.charter.path))

    @property
    def staging_ref(self) -> str:
        return f"refs/loopdeck/staging/{self.name}"

    @property
    def mark(self) -> str:
        return f"{self.paths.id}:gate"

    @property
    def timeout_s(self) -> float:
        return self.settings().loop.gate_minutes * 60

    @property
    def setup(self) -> str:
        return self.charter.setup or self.settings().setup

    def worktree(self, workspace: str) -> Path:
        return Path(self.record.worktrees) / f"{self.name}-{workspace}"

    def ref(self, *parts: str) -> str:
        return "/".join(["refs/loopdeck", self.record.id, *map(safe_name, parts)])

    @property
    def sandbox_home(self) -> Path:
        return self.paths.state / "sandboxes" / self.record.id

    @property
    def sandbox(self) -> Sandbox | None:
        tool, log = self.record.sandbox, self.sandbox_home / "refused.jsonl"
        return make_sandbox(tool, self.paths, self.settings(), self.charter, log) if tool else None

    def sandbox_of(self, workspace: str, what: Sandboxed = Sandboxed.LANES) -> Sandbox | None:
        sandbox = self.sandbox
        return sandbox.around(what, self.sandbox_home / safe_name(workspace)) if sandbox else None

    def in_worktree(
        self, command: str, workspace: str, what: Sandboxed, log: str, stop: threading.Event
    ) -> CommandResult:
        sandbox = self.sandbox_of(workspace, what)
        return self.command(command, self.worktree(workspace), self.folder / workspace / log, stop, sandbox, what)

    def command(
        self, command: str, cwd: Path, log: Path, stop: threading.Event, sandbox: Sandbox | None = None, who: str = ""
    ) -> CommandResult:
        """Run one of the owner's commands outside the checkouts, once what a crash left of it has ended."""
        token, env = str(log), self.git.environment
        if who == Sandboxed.SETUP and self.hides_logins and sandbox is None:
            env = credentials.logged_out(env)
        end_marked(token)
        return run_command(
            command,
            cwd,
            log=log,
            timeout_s=self.timeout_s,
            env=env,
            mark=self.mark,
            stop=stop,
            token=token,
            sandbox=sandbox,
            who=who,
        )

    def checkouts(self, stop: threading.Event, *, set_up: bool = True) -> Checkouts:
        setup = Setup(self.setup if set_up else "", self.timeout_s)
        home = self.paths.state / "checkouts"
        return Checkouts(self.git, home, setup, self.mark, stop, self.sandbox, hides_logins=self.hides_logins)


def make_sandbox(tool: SandboxTool, paths: DeckPaths, settings: Settings, charter: Charter, log: Path) -> Sandbox:
    # Gates keep a loopback of their own, and reach the network through the proxy.
    granted = (Opening(OpeningKind.NETWORK, only=Sandboxed.LANES), Opening(OpeningKind.HOST, "*"))
    openings = (*charter.openings, *settings.sandbox.openings, *(granted if charter.network else ()))
    set_ups = (own.environment(os.environ) for own in settings.providers.values() if own.env)
    sign_ins = tuple(path for env in set_ups for path in credentials.moved_by(env, os.environ))
    return Sandbox(tool, str(paths.root), str(paths.state), openings, str(log), sign_ins=sign_ins)


def safe_name(text: str) -> str:
    """Text as one part of a ref or of a file's name."""
    return re.sub(r"[^\w-]+", "-", text)
