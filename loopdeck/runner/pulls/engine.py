"""Runs one pull request, which is stored whole after each event."""

from __future__ import annotations

import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from loopdeck.agents.fleet import Fleet
from loopdeck.agents.inbox import NOTE
from loopdeck.landing.forge_steps import ForgeStep, TellOwner
from loopdeck.landing.proposals import Author
from loopdeck.landing.state import LandingQueue
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.pulls.rules import step
from loopdeck.loop.pulls.state import Pull
from loopdeck.loop.state import Loop
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.runner import batches, checks
from loopdeck.runner.driver import Driver
from loopdeck.runner.journal import Journal
from loopdeck.runner.known_gate import merge_log
from loopdeck.runner.landing_queue import StoredQueue
from loopdeck.runner.pulls import branch
from loopdeck.runner.pulls.pull_run import PULL, PullRun
from loopdeck.runner.pulls.steps import ForgeSteps
from loopdeck.runner.record import Run, RunRecord
from loopdeck.store.database import Database

BoardMarker = Callable[[Run, Pull, fx.MarkTask], Awaitable[None]]


class PullRunner(Driver[Pull]):
    def __init__(
        self,
        pull: Pull,
        run: PullRun,
        db: Database,
        queue: StoredQueue,
        fleet: Fleet,
        notify: Callable[[str], None],
        mark: BoardMarker,
    ) -> None:
        super().__init__(run, pull, queue, fleet, notify, run.name)
        self._db, self._mark, self._forge = db, mark, ForgeSteps(run)

    @property
    def loop(self) -> Loop:
        return self.state.loop

    @property
    def halted(self) -> bool:
        return self.state.end is not None

    def begin(self) -> None:
        """For a new pull request. Raises `StorageError` if it cannot be stored."""
        self._step(ev.Tick(time.time()))
        self._go_live()

    def recover(self) -> None:
        self._tasks.start(self._recover())

    async def _recover(self) -> None:
        await self._recover_repository()
        self._report_restart()
        self._go_live()

    def use(self, record: RunRecord) -> None:
        """A later loop's charter takes the place of an earlier one's."""
        self.run = self._forge.run = replace(self._forge.run, record=record)

    def _rules(self, event: ev.Event, queue: LandingQueue) -> tuple[Pull, LandingQueue, list[fx.Effect]]:
        return step(self.state, queue, event)

    def _store(self, event: ev.Event, state: Pull) -> None:
        PULL.put(self._db, state.key, state)

    def _show_cards(self) -> None:
        """The deck posts them, as it knows whether the author is there."""

    async def _wait_for_disk_space(self, reason: str) -> bool:
        """Whatever fails is shown, and tried again."""
        return False

    async def _perform(self, effect: fx.Effect, state: Pull, stop: threading.Event) -> ev.Result:
        if isinstance(effect, fx.MarkTask):
            await self._mark(self.run, state, effect)
        elif isinstance(effect, TellOwner):
            key, text = f"{NOTE}:{self.run.name}", effect.text
            if effect.keep:
                ref = f"refs/loopdeck/kept/{self.run.name}"
                await self.run.in_thread(self.run.git.set_ref, ref, effect.keep)
                key, text = f"{key}:kept", f"{text}\n\nIt is kept as {ref}."
            self.lanes.fleet.inbox.post(key, Card("escalation", "", effect.title, text, (Option("Noted", Role.YES),)))
        else:
            return await self.run.in_thread(self._do, effect, state, stop)
        return ev.Done(time.time(), effect.id)

    def _do(self, effect: fx.Effect, pull: Pull, stop: threading.Event) -> ev.Result:
        run = self.run
        Journal(self._db).sync()
        if isinstance(effect, ForgeStep):
            return self._forge.perform(effect, pull)
        match effect:
            case fx.Compose():
                message, effect = self._forge.commit_message(pull), replace(effect, onto=pull.composing_from.base)
                return batches.compose(run, effect, lambda base, _: branch.build_head(run, pull, base, message, stop))
            case fx.RunCheck():
                # The owner watches a single agent's first gate where they would watch its merge.
                one_log = merge_log(run.paths, pull.subject) if pull.author is Author.AGENT else None
                reds = checks.run_check(run, effect, stop, one_log)
                return ev.Checked(time.time(), effect.id, reds)
            case fx.StageCommit():
                run.git.set_ref(run.ref("head"), effect.commit)
                return ev.Done(time.time(), effect.id)
        raise TypeError(f"a pull request has no use for {type(effect).__name__}")
