"""The deck's goals: setting and recovering them, the owner's commands, and their state to read."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.agents.background import Tasks, was_set
from loopdeck.deck.parts import Parts
from loopdeck.loop import events as ev
from loopdeck.loop.codec import adapter
from loopdeck.loop.goal.state import Goal, Reopen, Stop
from loopdeck.loop.goal.view import view
from loopdeck.model.errors import Refusal
from loopdeck.model.goal import GoalView, Stage
from loopdeck.model.inbox import Item
from loopdeck.model.reading import Choice
from loopdeck.runner.goal.engine import KIND, GoalRunner
from loopdeck.runner.goal.site import Site, set_goal
from loopdeck.runner.goal.supervisor import GoalSupervisor

ENDED_SHOWN = 10


class DeckGoals:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._runners: dict[str, GoalRunner] = {}
        self._views: dict[str, GoalView] = {}
        self._setting = asyncio.Lock()
        self._ending: set[asyncio.Task[None]] = set()
        self._tasks = Tasks()
        parts.inbox.handle(KIND, self._answer)

    def listen(self) -> None:
        """Before the fleet is recovered, so that nothing which its agents announce is missed."""
        for name, stored in self._parts.db.all(KIND).items():
            try:
                goal = adapter(Goal).validate_json(stored)
            except ValueError:
                self._parts.notify(f"The state of {name} is damaged. Its worktree and branch are where they were.")
                continue
            self._views[name] = view(goal)
            if not goal.closed:
                self._host(goal)
        for item in self._parts.inbox.items():
            if item.key.startswith(f"{KIND}:") and item.key.split(":")[1] not in self._runners:
                self._parts.inbox.withdraw(item.key)

    def start(self) -> None:
        for runner in self._runners.values():
            runner.recover()

    async def stop(self) -> None:
        await asyncio.gather(*self._ending, *(runner.stop() for runner in self._runners.values()))

    def views(self) -> list[GoalView]:
        """Those that run and the last few that have ended, oldest first."""
        old = [name for name in self._views if name not in self._runners][:-ENDED_SHOWN]
        return [shown for name, shown in self._views.items() if name not in old]

    def view(self, name: str) -> GoalView:
        if name not in self._views:
            raise Refusal(f'No goal is named "{name}". `loopdeck goals` lists them.')
        return self._views[name]

    async def new(self, text: str, checks: Sequence[str] = (), *, provider: str = "", yes: bool = False) -> GoalView:
        """`yes` confirms the given checks. Criteria that an agent proposes always go to the owner."""
        parts = self._parts
        async with self._setting:
            name = f"goal{len(parts.db.all(KIND)) + 1}"
            where = parts.paths.root, parts.reload_settings(), parts.host.environment()
            runner = self._host(await asyncio.to_thread(set_goal, name, text, checks, provider, yes, *where))
            try:
                runner.begin()
            except Refusal:
                self._let_go(runner)
                raise
        return self._views[name]

    async def under_way(self, name: str, patience_s: float) -> GoalView:
        """Wait a while for it to have an agent, or something to ask."""
        there = asyncio.Event()

        def look() -> None:
            shown = self.view(name)
            if shown.agent or shown.stage not in (Stage.PROPOSING, Stage.STARTING, Stage.WORKING):
                there.set()

        look()
        unsubscribe = self._parts.changed.add(look)
        try:
            await was_set(there, patience_s)
        finally:
            unsubscribe()
        return self.view(name)

    async def end(self, name: str) -> None:
        """Its agent is closed. Its worktree and branch stay."""
        await self._running(name).command(Stop(time.time()))

    async def ask_again(self, name: str) -> None:
        await self._running(name).command(Reopen(time.time()))

    async def steer(self, name: str, event: ev.Event) -> None:
        """A pause, a resume, overnight or an emergency stop."""
        await self._running(name).command(event)

    def _running(self, name: str) -> GoalRunner:
        if name not in self._runners:
            raise Refusal(f"{name} has ended: it is {self.view(name).stage}.")
        return self._runners[name]

    def _host(self, goal: Goal) -> GoalRunner:
        parts = self._parts
        runner = GoalRunner(goal, Site.of(goal, parts.paths, parts.settings), parts.db, parts.fleet, parts.notify)
        self._runners[goal.name] = runner
        parts.supervisors[runner.run.record.id] = GoalSupervisor(runner)
        runner.changed.add(lambda: self._follow(runner))
        return runner

    def _let_go(self, runner: GoalRunner) -> None:
        del self._runners[runner.state.name]
        del self._parts.supervisors[runner.run.record.id]
        ending = self._tasks.start(runner.stop())
        self._ending.add(ending)
        ending.add_done_callback(self._ending.discard)

    def _follow(self, runner: GoalRunner) -> None:
        goal, shown = runner.state, view(runner.state)
        before = self._views.get(goal.name)
        agent = runner.lanes.agent(shown.agent) if shown.agent else None
        self._views[goal.name] = replace(shown, agent=agent or "", note=runner.trouble or shown.note)
        warned = [each.command for each in before.criteria if each.passed_before] if before else []
        for command in goal.passing_before if goal.unasked else ():
            if command not in warned:
                self._parts.notify(f"{goal.name}: `{command}` already passes, so it cannot show that the work is done.")
        if goal.end and before and before.stage is not goal.end:
            self._parts.notify(f"{goal.name} is {goal.end}{f' into {shown.target}' * (goal.end is Stage.MERGED)}.")
        if goal.closed and goal.name in self._runners:
            self._let_go(runner)
        self._parts.changed()

    async def _answer(self, item: Item, choice: Choice) -> None:
        _, name, key = item.key.split(":", 2)
        runner = self._running(name)
        await runner.command(ev.Answered(time.time(), key, choice.options[0], choice.text))
        # The inbox withdraws the item next, also when the rules still want that very card.
        asyncio.get_running_loop().call_soon(runner.cards.show)
