"""Hosts a loop that loopdeck's own rules run: opening or recovering it, and the answers to its cards."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from loopdeck.deck.services import Services
from loopdeck.formats import layout
from loopdeck.formats.closeout import is_closeout
from loopdeck.loop import events as ev
from loopdeck.loop.state import Loop
from loopdeck.loop.view import view
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.loop import LoopView
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.repo.git import Git
from loopdeck.runner import closing
from loopdeck.runner.cards import SOURCE, TROUBLE
from loopdeck.runner.engine import LoopRunner
from loopdeck.runner.journal import Journal
from loopdeck.runner.record import Run, RunRecord
from loopdeck.runner.supervisor import LaneSupervisor
from loopdeck.store.database import StorageError
from loopdeck.workflows import opening
from loopdeck.workflows.rehearse import kept_answers

NO_LOOP = "No loop is running. `loopdeck prepare` writes a charter, and `loopdeck run` starts it."


@frozen
class OpenedLoop:
    name: str
    how: str
    """`started`, `running` if it ran already, or `closed`."""
    closeout: Path
    notices: tuple[str, ...] = ()
    agent: str = ""
    """The model's pane, when a model runs it."""


class CodeRoot:
    def __init__(self, services: Services) -> None:
        self._services, self._journal = services, Journal(services.db)
        self._runner: LoopRunner | None = None
        self._ending: asyncio.Task[None] | None = None
        self.finished: LoopView | None = None
        """The newest loop, once it has closed out."""
        services.inbox.handle(SOURCE, self._answer)
        services.inbox.handle("board", self._answer_board)
        services.inbox.handle("journal", self._acknowledge)

    def listen(self) -> None:
        for name in self._journal.runs()[-1:]:
            try:
                record, state = self._journal.load(name)
            except StorageError as error:
                card = Card("escalation", "", f"{name} cannot go on", str(error), (Option("Understood", Role.YES),))
                for stale in [item.key for item in self._services.inbox.items() if item.key.startswith(f"{SOURCE}:")]:
                    self._services.inbox.withdraw(stale)
                self._services.inbox.post(f"journal:{name}", card)
                return
            if state.controls.closed:
                self.finished = view(state)
            else:
                self._host(record, state)

    def start(self) -> None:
        if self._runner:
            self._runner.start(recovering=True)

    async def stop(self) -> None:
        if self._ending:
            await self._ending
        if self._runner:
            await self._runner.stop()

    def view(self) -> LoopView | None:
        if self._runner is None:
            return None
        shown, trouble = self._runner.view(), self._runner.trouble
        return replace(shown, state="paused", waiting_for=trouble) if trouble else shown

    @property
    def name(self) -> str:
        """Of the loop that runs or has just closed; empty when there is none."""
        return self._runner.run.name if self._runner else self.finished.name if self.finished else ""

    async def open(self, charter_path: str, begin: Callable[[tuple[str, ...]], ev.Event | None]) -> OpenedLoop:
        """If the loop is new, `begin` is told its notices, and may give an event that comes before its first lane."""
        root = self._services.paths.root
        if self._runner and not charter_path:
            return self._already(
                self._runner.run, await asyncio.to_thread(opening.is_unchanged, self._runner.run.charter)
            )
        charter = await asyncio.to_thread(opening.find_charter, root, charter_path)
        if self._runner and self._runner.run.name == charter.name:
            return self._already(self._runner.run, charter.sha256 == self._runner.run.charter.sha256)
        if self._runner:
            raise Refusal(f"{self._runner.run.name} is still running. End it first with `loopdeck close-out`.")
        closeout = layout.closeout_path(Path(charter.path))
        if await asyncio.to_thread(is_closeout, closeout, charter.number):
            return OpenedLoop(charter.name, "closed", closeout)
        if charter.name in self._journal.runs():
            # Loading refuses a damaged state. A readable one has closed and lost its closeout, so it may run anew.
            self._journal.load(charter.name)
        settings, env = self._services.reload_settings(), self._services.host.environment()
        record, policy = await asyncio.to_thread(opening.open_loop, root, charter, settings, env)
        self._journal.open(record, state := Loop(policy, answers=kept_answers.answers(self._services.db)), time.time())
        runner = self._host(record, state)
        if first := begin(record.notices):
            runner.feed(first)
        runner.start(recovering=False)
        await runner.begun()
        return OpenedLoop(charter.name, "started", closeout, record.notices)

    def _already(self, run: Run, unchanged: bool) -> OpenedLoop:
        frozen = f"{run.charter.path} has changed since {run.name} opened. The loop keeps to it as it was then."
        return OpenedLoop(run.name, "running", run.closeout, () if unchanged else (frozen,))

    def _host(self, record: RunRecord, state: Loop) -> LoopRunner:
        services = self._services
        runner = LoopRunner(
            Run(record, services.paths, self._git(), services.settings),
            state,
            self._journal,
            services.landing,
            services.fleet,
            services.notify,
            services.pulls,
        )
        self._runner, self.finished = runner, None
        services.supervisors[record.id] = LaneSupervisor(runner)
        runner.changed.add(lambda: self._follow(runner))
        return runner

    def _git(self) -> Git:
        # Git gets no copy of the environment, because each attach updates it, for example with a new ssh agent.
        return Git(self._services.paths.root)

    def _follow(self, runner: LoopRunner) -> None:
        if runner.state.controls.closed and runner is self._runner:
            self._runner, self.finished = None, view(runner.state)
            self._services.supervisors.pop(runner.run.record.id, None)
            self._ending = asyncio.create_task(runner.stop())
            self._services.notify(f"{runner.run.name} has ended. Its report is {runner.run.closeout}")
        self._services.changed()

    def running(self) -> LoopRunner:
        if self._runner is None:
            raise Refusal(NO_LOOP)
        return self._runner

    async def _answer(self, item: InboxItem, choice: Choice) -> None:
        runner, key = self.running(), item.key.partition(":")[2]
        if key.startswith("blocked:"):
            # The owner may have fixed what blocked the task in the settings.
            self._services.reload_settings()
        now = time.time()
        await runner.command(
            ev.Resume(now) if key == TROUBLE else ev.Answered(now, key, choice.options[0], choice.text)
        )
        # The inbox removes an answered item next, so a card that is still needed is posted again afterwards.
        asyncio.get_running_loop().call_soon(runner.cards.show)

    async def _answer_board(self, item: InboxItem, choice: Choice) -> None:
        if item.card.options[choice.options[0]].role is Role.NO:
            return
        git = self._git()
        loop, template = item.key.partition(":")[2], self._services.reload_settings().loop.commit_subject
        committed = await asyncio.to_thread(closing.commit_board, git, item.card, loop, template)
        if committed:
            self._journal.remember_made([committed])
        elif offer := await asyncio.to_thread(closing.board_offer, git):
            self._services.inbox.post(item.key, offer)
            raise Refusal("Other files of the board have changed since. Nothing was committed; look at the new item.")

    async def _acknowledge(self, item: InboxItem, choice: Choice) -> None:
        """The card only informs."""
