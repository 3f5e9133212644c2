"""The deck's goals: setting and recovering them, the owner's commands, and their state to read."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.background import Tasks
from loopdeck.deck.services import Services
from loopdeck.deck.status import GoalStatus
from loopdeck.deck.table import command
from loopdeck.loop import events as ev
from loopdeck.loop.goal.state import Goal, PullAsked, ReopenGoal, StopGoal
from loopdeck.loop.goal.view import view
from loopdeck.model.errors import Refusal
from loopdeck.model.goal import GoalStage, GoalView
from loopdeck.model.inbox import InboxItem
from loopdeck.model.reading import Choice
from loopdeck.repo.git import Git
from loopdeck.repo.target import find_target
from loopdeck.runner.goal.engine import GOAL, KIND, GoalRunner
from loopdeck.runner.goal.goal_run import GoalRun, set_goal
from loopdeck.runner.goal.supervisor import GoalSupervisor
from loopdeck.workflows.forge_target import on_forge, refuse_owners_commits

ENDED_SHOWN = 10


class DeckGoals:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._runners: dict[str, GoalRunner] = {}
        self._views: dict[str, GoalView] = {}
        self._setting = asyncio.Lock()
        self._ending: set[asyncio.Task[None]] = set()
        self._tasks = Tasks()
        services.inbox.handle(KIND, self._answer)

    def listen(self) -> None:
        """Call it before the fleet is recovered, so that nothing which the agents announce is missed."""
        for name, goal in GOAL.all(self._services.db).items():
            self._views[name] = view(goal)
            if not goal.closed:
                self._host(goal)
        for item in self._services.inbox.items():
            if item.key.startswith(f"{KIND}:") and item.key.split(":")[1] not in self._runners:
                self._services.inbox.withdraw(item.key)

    def start(self) -> None:
        for runner in self._runners.values():
            runner.recover()

    async def stop(self) -> None:
        await asyncio.gather(*self._ending, *(runner.stop() for runner in self._runners.values()))

    def views(self) -> list[GoalView]:
        """Those that run and the last few that have ended, oldest first."""
        old = [name for name in self._views if name not in self._runners][:-ENDED_SHOWN]
        return [shown for name, shown in self._views.items() if name not in old]

    def running(self) -> list[str]:
        return [goal.name for goal in self.views() if goal.ended_at is None]

    def view(self, name: str) -> GoalView:
        if name not in self._views:
            raise Refusal(f'No goal is named "{name}". `loopdeck goals` lists them.')
        return self._views[name]

    @command("goal.new")
    async def new(self, text: str, checks: Sequence[str] = (), *, provider: str = "", yes: bool = False) -> GoalStatus:
        """`yes` confirms the given checks. Criteria that an agent proposes always go to the owner."""
        services = self._services
        async with self._setting:
            name = f"goal{len(GOAL.stored_keys(services.db)) + 1}"
            where = services.paths.root, services.reload_settings(), services.host.environment()
            runner = self._host(await asyncio.to_thread(set_goal, name, text, checks, provider, yes, *where))
            try:
                runner.begin()
            except Refusal:
                self._let_go(runner)
                raise
        return GoalStatus.of(self._views[name])

    @command("goal.stop")
    async def end(self, name: str) -> GoalStatus:
        """Its agent is closed. Its worktree and branch stay."""
        await self.control(name, StopGoal(time.time()))
        return GoalStatus.of(self.view(name))

    @command("goal.ask")
    async def ask_again(self, name: str) -> GoalStatus:
        await self.control(name, ReopenGoal(time.time()))
        return GoalStatus.of(self.view(name))

    @command("goal.pull")
    async def open_pull(self, name: str) -> GoalStatus:
        """Open a pull request in the place of the merge."""
        place, git = self._runner(name).state.place, Git(self._services.paths.root)

        def check() -> None:
            local = find_target(git, place.target)
            refuse_owners_commits(git, place.branch, local, on_forge(git, local)[0])

        if place.branch:
            await asyncio.to_thread(check)
        self._services.reload_settings()
        await self.control(name, PullAsked(time.time()))
        return GoalStatus.of(self.view(name))

    async def control(self, name: str, event: ev.Event) -> None:
        await self._runner(name).command(event)

    def _runner(self, name: str) -> GoalRunner:
        if name not in self._runners:
            raise Refusal(f"{name} has ended: it is {self.view(name).stage}.")
        return self._runners[name]

    def _host(self, goal: Goal) -> GoalRunner:
        services = self._services
        runner = GoalRunner(
            goal,
            GoalRun.of(goal, services.paths, services.settings),
            services.db,
            services.landing,
            services.fleet,
            services.notify,
            services.pulls,
        )
        self._runners[goal.name] = runner
        services.supervisors[runner.run.record.id] = GoalSupervisor(runner)
        runner.changed.add(lambda: self._follow(runner))
        return runner

    def _let_go(self, runner: GoalRunner) -> None:
        del self._runners[runner.state.name]
        del self._services.supervisors[runner.run.record.id]
        ending = self._tasks.start(runner.stop())
        self._ending.add(ending)
        ending.add_done_callback(self._ending.discard)

    def _follow(self, runner: GoalRunner) -> None:
        goal, shown = runner.state, view(runner.state)
        before = self._views.get(goal.name)
        agent = runner.lanes.agent(shown.agent) if shown.agent else None
        self._views[goal.name] = replace(shown, agent=agent or "", note=runner.trouble or shown.note)
        warned = [each.command for each in before.criteria if each.passed_before] if before else []
        for check in goal.passing_before if goal.unasked else ():
            if check not in warned:
                self._services.notify(
                    f"{goal.name}: `{check}` already passes, so it cannot show that the work is done."
                )
        if goal.end and before and before.stage is not goal.end:
            where = f" into {shown.target}" if goal.end is GoalStage.MERGED else ""
            self._services.notify(f"{goal.name} is {goal.end}{where}.")
        if goal.closed and goal.name in self._runners:
            self._let_go(runner)
        self._services.changed()

    async def _answer(self, item: InboxItem, choice: Choice) -> None:
        _, name, key = item.key.split(":", 2)
        runner = self._runner(name)
        if key.startswith("merge:"):
            # A gate may have been set there since the card was shown.
            self._services.reload_settings()
        await runner.command(ev.Answered(time.time(), key, choice.options[0], choice.text))
        # The inbox removes an answered item next, so a card that is still needed is posted again afterwards.
        asyncio.get_running_loop().call_soon(runner.cards.show)
