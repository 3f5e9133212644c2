"""After a loop: its closeout to read and settle, and the checks that were left for later."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopdeck.deck.loop import DeckLoop
from loopdeck.deck.review import DeckReview
from loopdeck.deck.services import Services
from loopdeck.deck.table import Progress, command, no_progress
from loopdeck.history.stored_loop import StoredLoop
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergePlan
from loopdeck.model.morning import CloseoutReport, Morning, Need, NeedKind, PushOffer, Verified
from loopdeck.repo.git import Git
from loopdeck.runner.closing import UNDONE
from loopdeck.runner.journal import Journal
from loopdeck.store.database import StorageError
from loopdeck.store.documents import Document
from loopdeck.text_file import one_line
from loopdeck.workflows import closeout_answers, pushing, verification
from loopdeck.workflows.morning import NOT_PUSHED, NightRecord, build_morning
from loopdeck.workflows.undoing import plan_undo

SEEN = Document("morning", str)
"""Under the key `seen`, the name of the last loop whose page the owner has had."""


class DeckMorning:
    def __init__(self, services: Services, loop: DeckLoop, review: DeckReview) -> None:
        self._services, self._loop, self._review, self._root = services, loop, review, services.paths.root
        self._journal = Journal(services.db)
        self._seen = SEEN.get(services.db, "seen")
        self._writing = asyncio.Lock()

    @property
    def is_unseen(self) -> bool:
        return self._loop.finished is not None and self._loop.finished.name != self._seen

    @command("morning.seen")
    def mark_seen(self, loop: str) -> None:
        self._seen = loop
        with suppress(StorageError):
            SEEN.put(self._services.db, "seen", loop)

    @command("morning")
    async def page(self) -> Morning:
        report, night = await self.report(), None
        if stored := self._stored(report):
            run, journal = stored.run, self._journal
            stories = {task: journal.story_entries(run.name, task) for task in stored.state.works}
            used = self._services.fleet.meter.ledger.lines(owner=run.record.id)
            reports = self._services.pulls.reports
            pulls = {task: reports[tie.key].shown for task, tie in stored.state.pulls.items() if tie.key in reports}
            night = NightRecord(run, stored.state, stories, used, journal.made(), pulls)
        return self._with_inbox(await asyncio.to_thread(build_morning, Git(self._root), report, night))

    def _stored(self, report: CloseoutReport) -> StoredLoop | None:
        closed = (each for each in self._review.loops() if each.state.controls.closed)
        return next((each for each in closed if each.run.closeout.name == Path(report.path).name), None)

    def _with_inbox(self, morning: Morning) -> Morning:
        """The page covers the inbox, so it can settle the items that the loop has left there."""
        inbox = self._services.inbox
        noted = {one_line(item.card.text): item.id for item in inbox.items() if item.key.startswith(UNDONE)}
        needs = [
            replace(need, item=noted.get(need.text, "")) if need.kind is NeedKind.FAILURE else need
            for need in morning.needs
        ]
        if item := inbox.find(f"board:{morning.name}"):
            text, files = "The board's changes are not committed", tuple(item.card.text.splitlines())
            needs.append(Need(NeedKind.COMMIT, "board", text, lines=files, item=item.id))
        return replace(morning, needs=tuple(needs))

    @command("morning.retry")
    async def retry(self, report: CloseoutReport, task: str, grants: Sequence[str] = (), note: str = "") -> str:
        """`grants` are some of those that the page offers for the task."""
        if grants and (running := self._loop.view()):
            raise Refusal(f"{running.name} would take {task} up without that. Allow it when {running.name} has ended.")
        offered = [need.grants for need in (await self.page()).needs if need.id == task]
        if not offered or not set(grants) <= set(offered[0]):
            raise Refusal(f"The last loop did not stop {one_line(task)}, or not for that. Look at its page again.")
        async with self._writing:
            return await asyncio.to_thread(closeout_answers.retry, self._root, report, task, grants, note)

    @command("morning.push_offer")
    async def push_offer(self) -> PushOffer:
        return await asyncio.to_thread(pushing.offer, (await self._pushing_loop()).run, self._journal.made())

    @command("morning.push")
    async def push(self, offer: PushOffer) -> str:
        await asyncio.to_thread(pushing.push, (await self._pushing_loop()).run, offer, self._journal.made())
        self._services.inbox.withdraw(f"{UNDONE}{NOT_PUSHED}")
        return f"Pushed {offer.where}."

    async def _pushing_loop(self) -> StoredLoop:
        stored = self._stored(await self.report())
        if stored is None or not stored.run.record.target.remote:
            raise Refusal("The last loop has no remote to push to, or this deck did not run it. Use `git push`.")
        return stored

    @command("undo.plan")
    async def undo_plan(self, task: str) -> MergePlan:
        """What an undo would run. The owner sees it before it goes to `review.merge_start`."""
        target = next((each.run.record.target for each in self._review.loops() if each.ticket(task)), None)
        return await asyncio.to_thread(plan_undo, Git(self._root), task, target, self._services.reload_settings())

    @command("closeout")
    async def report(self) -> CloseoutReport:
        return await asyncio.to_thread(closeout_answers.newest_report, self._root)

    @command("closeout.ratify")
    async def ratify(self, report: CloseoutReport, entry: str) -> str:
        """It takes the report that was shown, because a newer closeout has the same ids."""
        async with self._writing:
            return await asyncio.to_thread(closeout_answers.ratify, self._root, report, entry)

    @command("closeout.overrule")
    async def overrule(self, report: CloseoutReport, entry: str, text: str) -> str:
        async with self._writing:
            return await asyncio.to_thread(closeout_answers.overrule, self._root, report, entry, text)

    @command("verify")
    async def verify(self, progress: Progress = no_progress) -> list[Verified]:
        """Cancelling it stops the check that runs."""
        loop, stop = asyncio.get_running_loop(), threading.Event()

        def say(step: str) -> None:
            loop.call_soon_threadsafe(progress, step)

        results = verification.verify(self._services.paths, self._services.reload_settings(), (), say=say, stop=stop)
        try:
            return await asyncio.to_thread(lambda: list(results))
        finally:
            stop.set()

    @command("verify.later")
    async def defer(self, task: str, when: str, command: str) -> str:
        return await asyncio.to_thread(verification.defer, self._root, task, when, command)
