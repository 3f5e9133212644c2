"""Preparing a loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Sequence

from loopdeck.board.sources import find_tracker, task_source
from loopdeck.deck.services import Services
from loopdeck.deck.table import Progress, command, no_progress
from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, Form, OfferedTask, Prepared
from loopdeck.store.settings.loop import RouteSettings
from loopdeck.workflows.prepare import Survey, build_form, finish, take_survey
from loopdeck.workflows.prepare.draft import offered_tasks, tasks_to_scout
from loopdeck.workflows.prepare.scout import Triage
from loopdeck.workflows.prepare.scouting import dismiss_scout, run_scout


class DeckPrepare:
    """`open` gives the form, `scout` may give a better one, and `write` ends it. Cancelling a call stops its work."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._root = services.paths.root
        self._survey: Survey | None = None
        self._triage: tuple[Triage, ...] = ()
        self._writing = asyncio.Lock()

    async def start(self) -> None:
        # A scout left by the previous app is closed, since nobody waits for its answer any more.
        await dismiss_scout(self._services.fleet)

    @command("prepare.open")
    async def open(self) -> Form:
        self._survey = await asyncio.to_thread(take_survey, self._services.paths, self._services.host.environment())
        self._triage = ()
        return await asyncio.to_thread(build_form, self._survey)

    @command("prepare.tasks")
    async def tasks(self, priorities: str, exclude: str) -> list[OfferedTask]:
        return await asyncio.to_thread(offered_tasks, self._opened(), priorities, exclude)

    @command("prepare.scout")
    async def scout(self, answers: Answers) -> Form:
        """The form again, with the scout's questions, and its advice in the recommendation for `exclude`."""
        survey = self._opened()
        aim, provider, tasks = await asyncio.to_thread(tasks_to_scout, survey, answers)
        self._triage = await self.triage(aim, provider, tasks)
        return await asyncio.to_thread(build_form, survey, self._triage)

    @command("scout")
    async def triage(self, aim: str, provider: str, tasks: Sequence[str], tracker: str = "") -> tuple[Triage, ...]:
        """Run only the scout, for `loopdeck prepare`, which asks the form in its own terminal."""
        found = await asyncio.to_thread(lambda: task_source(self._root, find_tracker(self._root, tracker)).read())
        known = [task for task in map(found.find, tasks) if task]
        route = next(iter(self._services.reload_settings().loop.roles.scout), RouteSettings())
        route = route.model_copy(update={"provider": route.provider or provider})
        return await run_scout(self._services.fleet, self._root, route, aim, known)

    @command("prepare.write")
    async def write(self, answers: Answers, progress: Progress = no_progress) -> Prepared:
        """Write the charter, which first runs the gate. After a `Refusal` the form is still open, to be corrected."""
        loop, stop = asyncio.get_running_loop(), threading.Event()

        def say(step: str) -> None:
            if not stop.is_set():
                loop.call_soon_threadsafe(progress, step)

        async with self._writing:
            try:
                prepared = await asyncio.to_thread(finish, self._opened(), answers, self._triage, say=say, stop=stop)
            finally:
                stop.set()
            self._survey = None
        self._services.changed()
        return prepared

    def _opened(self) -> Survey:
        if self._survey is None:
            raise Refusal("This form has been written already, or was never opened. Open it again.")
        return self._survey
