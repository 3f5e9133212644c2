"""Keeps the deck's pull requests running, and passes news between them and their authors."""

from __future__ import annotations

import asyncio
import shutil
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from loopdeck.agents.fleet import Fleet
from loopdeck.background import Listeners, Tasks
from loopdeck.board.sources import task_source
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.landing.proposals import AllowMerge, Author, ProposeWork, PullReport, PullSeen
from loopdeck.loop import effects as fx
from loopdeck.loop.policy import HOUR, MINUTE
from loopdeck.loop.pulls.rules import new_pull
from loopdeck.loop.pulls.state import MergeAllowed, ProposalMade, Pull
from loopdeck.loop.pulls.view import report
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo.candidates import drop_refs
from loopdeck.repo.git import Git
from loopdeck.repo.target import find_target
from loopdeck.runner.board import write_mark
from loopdeck.runner.goal.goal_run import slug
from loopdeck.runner.landing_queue import StoredQueue
from loopdeck.runner.pulls.pull_run import PULL, PULL_RUN, PullRun, record_for, short_id
from loopdeck.runner.record import Run, RunRecord
from loopdeck.store.database import Database
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings

if TYPE_CHECKING:
    from loopdeck.runner.pulls.engine import PullRunner

KEPT_S = 30 * 24 * HOUR
"""How long one that has ended is remembered."""


@frozen
class PullAuthor:
    """A running loop, goal or merge, as the pull requests know it."""

    wants: Callable[[PullReport], bool]
    feed: Callable[[PullSeen], None]
    attends: Callable[[PullReport], bool]
    """It will see to a repair."""
    marks: Callable[[PullReport], Awaitable[bool]] | None = None
    """Whether it tells the board itself that this one has ended."""


def branch_words(git: Git, remote: str, subject: str, title: str) -> str:
    """For the name of a branch, which is as public as the title."""
    from loopdeck.forge.forge import open_forge  # Imported late: it brings an HTTP client with it.

    try:
        return slug(open_forge(git, remote).safe(f"{subject} {title}"))
    except Refusal:
        # The pull request itself tells the owner why the forge is not found.
        return slug(subject)


class PullHost:
    def __init__(
        self,
        paths: DeckPaths,
        settings: Callable[[], Settings],
        db: Database,
        queue: StoredQueue,
        fleet: Fleet,
        notify: Callable[[str], None],
    ) -> None:
        self._paths, self._settings, self._db = paths, settings, db
        self._queue, self._fleet, self._notify = queue, fleet, notify
        self.reports: dict[str, PullReport] = {}
        """By key, oldest first."""
        self.changed: Listeners[[]] = Listeners()
        self._runners: dict[str, PullRunner] = {}
        self._authors: list[PullAuthor] = []
        self._old: list[tuple[str, PullRun]] = []
        self._ending: set[asyncio.Task[None]] = set()
        self._tasks = Tasks()

    def listen(self) -> None:
        """Call it before any author joins."""
        for key, pull in PULL.all(self._db).items():
            if (record := PULL_RUN.get(self._db, key)) is None:
                continue
            if pull.closed and pull.loop.now < time.time() - KEPT_S:
                self._old.append((key, self._run(record)))
                continue
            self.reports[key] = report(pull)
            if not pull.closed:
                self._host(pull, record)

    def start(self) -> None:
        for runner in self._runners.values():
            self._tell_of_below(runner)
            runner.recover()
        if self._old:
            self._tasks.start(self._forget_old())

    async def stop(self) -> None:
        await asyncio.gather(*self._ending, *(runner.stop() for runner in self._runners.values()))
        await self._tasks.cancel()

    def join(self, author: PullAuthor) -> Callable[[], None]:
        """Tells it how its pull requests stand now, and of each change. Returns how to leave."""

        def leave() -> None:
            if author in self._authors:
                self._authors.remove(author)
                self.changed()

        self._authors.append(author)
        for each in filter(author.wants, list(self.reports.values())):
            author.feed(PullSeen(time.time(), each))
        return leave

    def is_attended(self, report: PullReport) -> bool:
        return any(author.wants(report) and author.attends(report) for author in self._authors)

    def runner(self, key: str) -> PullRunner:
        if key not in self._runners:
            raise Refusal("That pull request has ended, or what was stored of it cannot be read.")
        return self._runners[key]

    async def perform(self, effect: ProposeWork | AllowMerge, author: Author, run: Run) -> None:
        """`run` is the author's. What comes too late for a pull request that has ended is dropped."""
        if effect.key in self.reports and not self.reports[effect.key].is_open:
            return
        if isinstance(effect, AllowMerge):
            await self.runner(effect.key).command(MergeAllowed(time.time(), effect.allowed))
            return
        record = await run.in_thread(self._prepare, effect, run)
        name = await run.in_thread(branch_words, run.git, record.target.remote, effect.subject, effect.proposal.title)
        if effect.key in self.reports and not self.reports[effect.key].is_open:
            return
        PULL_RUN.put(self._db, effect.key, record)
        below = self.reports.get(effect.proposal.below)
        if runner := self._runners.get(effect.key):
            runner.use(record)
            await runner.command(ProposalMade(time.time(), effect.proposal, below))
            self._tell_of_below(runner)
            return
        branch = f"loopdeck/{name}-{record.id.rpartition('-')[2]}"
        ci_max_s = record.facts.ci_max_minutes * MINUTE
        runner = self._host(
            new_pull(time.time(), effect, author, branch, record.target.branch, ci_max_s, below), record
        )
        try:
            runner.begin()
        except Refusal:
            self._let_go(runner)
            raise

    def _prepare(self, effect: ProposeWork, author: Run) -> RunRecord:
        """The pull request keeps the candidate under a ref of its own, as the author's refs may go first."""
        if runner := self._runners.get(effect.key):
            id, target = runner.run.record.id, runner.run.record.target
        else:
            id = f"pull-{short_id(author, effect.key)}"
            target = replace(find_target(author.git, author.record.target.branch), on_forge=True)
        facts = author.record.facts if author.charter.number else read_loopmd(author.root)
        record = replace(record_for(author.record, id, target), facts=facts)
        author.git.set_ref(self._run(record).ref("candidate"), effect.proposal.candidate.commit)
        return record

    def _run(self, record: RunRecord) -> PullRun:
        return PullRun(record, self._paths, Git(self._paths.root), self._settings)

    def _host(self, pull: Pull, record: RunRecord) -> PullRunner:
        # It brings an HTTP client with it, which a deck without pull requests should not wait for.
        from loopdeck.runner.pulls.engine import PullRunner

        runner = PullRunner(pull, self._run(record), self._db, self._queue, self._fleet, self._notify, self._mark)
        self._runners[pull.key] = runner
        runner.changed.add(lambda: self._follow(runner))
        return runner

    def _tell_of_below(self, runner: PullRunner) -> None:
        if (below := self.reports.get(runner.state.proposal.below)) and below != runner.state.below:
            runner.feed(PullSeen(time.time(), below))

    def _follow(self, runner: PullRunner) -> None:
        now = report(runner.state)
        if runner.state.closed and self._runners.get(now.key) is runner:
            self._let_go(runner)
        if now == self.reports.get(now.key):
            return
        self.reports[now.key] = now
        # Those above it hear first, so that a loop never sees all of a stack at rest when one is about to move.
        for other in list(self._runners.values()):
            self._tell_of_below(other)
        for author in list(self._authors):
            if author.wants(now):
                author.feed(PullSeen(time.time(), now))
        self.changed()

    def _let_go(self, runner: PullRunner) -> None:
        del self._runners[runner.state.key]
        ending = self._tasks.start(runner.stop())
        self._ending.add(ending)
        ending.add_done_callback(self._ending.discard)

    async def _mark(self, run: Run, pull: Pull, effect: fx.MarkTask) -> None:
        ended = report(pull)
        for author in list(self._authors):
            if author.marks and author.wants(ended) and await author.marks(ended):
                return
        await run.in_thread(lambda: write_mark(task_source(run.root, run.tracker), effect, pull.proposal.done.loop))

    async def _forget_old(self) -> None:
        for key, run in self._old:
            with suppress(Refusal):
                await asyncio.to_thread(drop_refs, run.git, run.ref())
                await asyncio.to_thread(shutil.rmtree, run.folder, ignore_errors=True)
                PULL.delete(self._db, key)
                PULL_RUN.delete(self._db, key)
