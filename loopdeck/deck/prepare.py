"""Preparing a loop and adding to the board, for the interface."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence

from loopdeck.deck.parts import Parts
from loopdeck.model.errors import Refusal
from loopdeck.model.form import Answers, Form, Prepared
from loopdeck.model.task import Board, NewTask, Task
from loopdeck.protocol import board
from loopdeck.runner.prepare import Survey, build_form, finish, take_survey
from loopdeck.runner.prepare.draft import tasks_to_scout
from loopdeck.runner.prepare.scout import Triage
from loopdeck.runner.prepare.scouting import dismiss_scout, run_scout
from loopdeck.store.settings.loop import RouteSettings


class DeckPrepare:
    """`open` gives the form, `scout` may give a better one, and `write` ends it. Cancelling a call stops its work."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._root = parts.paths.root
        self._survey: Survey | None = None
        self._triage: tuple[Triage, ...] = ()
        self._writing = asyncio.Lock()

    async def start(self) -> None:
        # Whoever waited for a scout of the last app is gone.
        await dismiss_scout(self._parts.fleet)

    async def open(self) -> Form:
        self._survey = await asyncio.to_thread(take_survey, self._parts.paths, self._parts.host.environment())
        self._triage = ()
        return await asyncio.to_thread(build_form, self._survey)

    async def scout(self, answers: Answers) -> Form:
        """The form again, with the scout's questions, and its advice in the recommendation for `exclude`."""
        survey = self._opened()
        aim, provider, tasks = await asyncio.to_thread(tasks_to_scout, survey, answers)
        self._triage = await self.triage(aim, provider, tasks)
        return await asyncio.to_thread(build_form, survey, self._triage)

    async def triage(self, aim: str, provider: str, task_ids: Sequence[str]) -> tuple[Triage, ...]:
        """The scout alone, for a form that is asked elsewhere."""
        found = await asyncio.to_thread(board.read_board, self._root)
        tasks = [task for task in map(found.find, task_ids) if task]
        route = next(iter(self._parts.reload_settings().loop.roles.scout), RouteSettings())
        route = route.model_copy(update={"provider": route.provider or provider})
        return await run_scout(self._parts.fleet, self._root, route, aim, tasks)

    async def write(self, answers: Answers, progress: Callable[[str], object]) -> Prepared:
        """Runs the gate, so it takes as long. After a `Refusal` the form is still open, to be corrected."""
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
        self._parts.changed()
        return prepared

    def _opened(self) -> Survey:
        if self._survey is None:
            raise Refusal("This form has been written already, or was never opened. Open it again.")
        return self._survey

    async def board(self) -> Board | None:
        """None when the repository has none yet."""
        return await asyncio.to_thread(lambda: board.read_board(self._root) if board.find_board(self._root) else None)

    async def create_board(self, prefix: str = "") -> str:
        folder = await asyncio.to_thread(board.create_board, self._root, prefix=prefix)
        self._parts.changed()
        return str(folder)

    async def add_task(self, new: NewTask) -> Task:
        task = await asyncio.to_thread(board.create_task, self._root, new, by_owner=True)
        self._parts.changed()
        return task
