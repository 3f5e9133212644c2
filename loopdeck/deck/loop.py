"""The deck's loop: opening or recovering one, the owner's commands, and its state to read."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, replace
from pathlib import Path

from loopdeck.agents.background import was_set
from loopdeck.deck.parts import Parts
from loopdeck.loop import events as ev
from loopdeck.loop.state import Loop
from loopdeck.loop.view import view
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, Item
from loopdeck.model.loop import LoopView
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.protocol import layout
from loopdeck.protocol.charter.keys import MAX_LANES
from loopdeck.protocol.closeout import is_closeout
from loopdeck.repo.git import Git
from loopdeck.runner import closing, opening
from loopdeck.runner.cards import SOURCE, TROUBLE
from loopdeck.runner.engine import Runner
from loopdeck.runner.journal import Entry, Journal
from loopdeck.runner.record import Record, Run
from loopdeck.runner.supervisor import LaneSupervisor
from loopdeck.store.database import StorageError

NO_LOOP = "No loop is running. `loopdeck prepare` writes a charter, and `loopdeck run` starts it."


@dataclass(frozen=True, slots=True)
class Opened:
    name: str
    how: str
    """`started`, `running` if it ran already, or `closed`."""
    closeout: Path
    notices: tuple[str, ...] = ()


class DeckLoop:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._journal = parts, Journal(parts.db)
        self._runner: Runner | None = None
        self._opening = asyncio.Lock()
        self._ending: asyncio.Task[None] | None = None
        self.next_night: ev.Overnight | None = None
        """For the next loop that opens."""
        self.finished: LoopView | None = None
        """The newest loop, once it has closed out."""
        self._unseen: list[str] = []
        parts.host.on_attach(self._show_unseen)
        parts.inbox.handle(SOURCE, self._answer)
        parts.inbox.handle("board", self._answer_board)
        parts.inbox.handle("journal", self._acknowledge)

    def listen(self) -> None:
        """Before the fleet is recovered, so that nothing which its agents announce is missed."""
        for name in self._journal.runs()[-1:]:
            try:
                record, state = self._journal.load(name)
            except StorageError as error:
                card = Card("escalation", "", f"{name} cannot go on", str(error), (Option("Understood", Role.YES),))
                for stale in [item.key for item in self._parts.inbox.items() if item.key.startswith(f"{SOURCE}:")]:
                    self._parts.inbox.withdraw(stale)
                self._parts.inbox.post(f"journal:{name}", card)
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
        shown, trouble = view(self._runner.state), self._runner.trouble
        return replace(shown, state="paused", waiting_for=trouble) if trouble else shown

    def folder(self) -> Path:
        """The run directory. Each lane's folder in it is named after its workspace."""
        return self._running().run.folder

    async def run(self, charter_path: str = "", *, overnight: bool = False) -> Opened:
        """`overnight` is for a loop that this opens, from before its first lane."""
        async with self._opening:
            return await self._open(charter_path, overnight)

    async def _open(self, charter_path: str, overnight: bool) -> Opened:
        root = self._parts.paths.root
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
            return Opened(charter.name, "closed", closeout)
        if charter.name in self._journal.runs():
            # A damaged state is refused here. A sound one has closed, and its name is free again without its closeout.
            self._journal.load(charter.name)
        settings, env = self._parts.reload_settings(), self._parts.host.environment()
        record, policy = await asyncio.to_thread(opening.open_loop, root, charter, settings, env)
        self._journal.open(record, state := Loop(policy), time.time())
        runner = self._host(record, state)
        night = self._take_next_night()
        if overnight or night:
            runner.feed(ev.Overnight(time.time(), True, night.until if night and not overnight else None))
        self._unseen = [] if self._parts.host.attached else list(record.notices)
        runner.start(recovering=False)
        await runner.begun()
        return Opened(charter.name, "started", closeout, record.notices)

    def _take_next_night(self) -> ev.Overnight | None:
        night, self.next_night = self.next_night, None
        return night if night and (night.until is None or night.until > time.time()) else None

    def _show_unseen(self, attached: bool) -> None:
        """`loopdeck run` prints a new loop's notices just before the deck covers them."""
        while attached and self._runner and self._unseen:
            self._parts.notify(self._unseen.pop(0))

    def _already(self, run: Run, unchanged: bool) -> Opened:
        frozen = f"{run.charter.path} has changed since {run.name} opened. The loop keeps to it as it was then."
        return Opened(run.name, "running", run.closeout, () if unchanged else (frozen,))

    def _host(self, record: Record, state: Loop) -> Runner:
        parts = self._parts
        runner = Runner(
            Run(record, parts.paths, self._git(), parts.settings), state, self._journal, parts.fleet, parts.notify
        )
        self._runner, self.finished = runner, None
        parts.supervisors[record.id] = LaneSupervisor(runner)
        runner.changed.add(lambda: self._follow(runner))
        return runner

    def _git(self) -> Git:
        # Not a copy: each attach refreshes what goes stale in it, such as the ssh agent.
        return Git(self._parts.paths.root)

    def _follow(self, runner: Runner) -> None:
        if runner.state.controls.closed and runner is self._runner:
            self._runner, self.finished = None, view(runner.state)
            self._parts.supervisors.pop(runner.run.record.id, None)
            self._ending = asyncio.create_task(runner.stop())
            self._parts.notify(f"{runner.run.name} has closed out: {runner.run.closeout}")
        self._parts.changed()

    async def progress(self, name: str, after: int, patience_s: float) -> tuple[list[Entry], bool]:
        """The lines since `after`, and whether the loop is over. With none, it waits for a change in the deck."""
        if self._runner and self._runner.run.name == name and not self._journal.entries(name, after):
            changed = asyncio.Event()
            unsubscribe = [self._runner.changed.add(changed.set), self._parts.inbox.subscribe(changed.set)]
            try:
                await was_set(changed, patience_s)
            finally:
                for each in unsubscribe:
                    each()
        runs = self._runner is not None and self._runner.run.name == name
        return self._journal.entries(name, after), not runs and self._journal.load(name)[1].controls.closed

    def _running(self) -> Runner:
        if self._runner is None:
            raise Refusal(NO_LOOP)
        return self._runner

    async def pause(self) -> None:
        await self._running().command(ev.Pause(time.time()))

    async def resume(self) -> None:
        await self._running().command(ev.Resume(time.time()))

    async def close_out(self) -> None:
        await self._running().command(ev.CloseOut(time.time()))

    async def emergency_stop(self) -> None:
        await self._running().command(ev.EmergencyStop(time.time()))

    async def overnight(self, on: bool, until: float | None = None) -> None:
        await self._running().command(ev.Overnight(time.time(), on, until))

    async def amend(self, text: str, lanes: int | None = None) -> None:
        if lanes is not None and not 0 < lanes <= MAX_LANES:
            raise Refusal(f"A loop has from 1 to {MAX_LANES} lanes, not {lanes}.")
        runner = self._running()
        policy = None if lanes is None else replace(runner.state.policy, lanes=lanes)
        await runner.command(ev.Amend(time.time(), text, policy))

    async def reorder(self, task: str, position: int) -> None:
        await self._running().command(ev.Reorder(time.time(), task.upper(), position))

    async def hold(self, task: str) -> None:
        await self._running().command(ev.Hold(time.time(), task.upper()))

    async def park(self, task: str, why: str = "") -> None:
        await self._running().command(ev.ParkTask(time.time(), task.upper(), why))

    async def retry(self, task: str) -> None:
        await self._running().command(ev.Retry(time.time(), task.upper()))

    async def comment(self, task: str, text: str) -> None:
        await self._running().command(ev.Commented(time.time(), task, text))

    async def _answer(self, item: Item, choice: Choice) -> None:
        runner, key = self._running(), item.key.partition(":")[2]
        if key.startswith("blocked:"):
            # What held the task may have been mended there.
            self._parts.reload_settings()
        now = time.time()
        await runner.command(
            ev.Resume(now) if key == TROUBLE else ev.Answered(now, key, choice.options[0], choice.text)
        )
        # The inbox withdraws the item next, also when the rules still want that very card.
        asyncio.get_running_loop().call_soon(runner.cards.show)

    async def _answer_board(self, item: Item, choice: Choice) -> None:
        if item.card.options[choice.options[0]].role is Role.NO:
            return
        git = self._git()
        loop, template = item.key.partition(":")[2], self._parts.reload_settings().loop.commit_subject
        committed = await asyncio.to_thread(closing.commit_board, git, item.card, loop, template)
        if committed:
            self._journal.remember_made([committed])
        elif offer := await asyncio.to_thread(closing.board_offer, git):
            self._parts.inbox.post(item.key, offer)
            raise Refusal("Other files of the board have changed since. Nothing was committed; look at the new item.")

    async def _acknowledge(self, item: Item, choice: Choice) -> None:
        """The card only informs."""
