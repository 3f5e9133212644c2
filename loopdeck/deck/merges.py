"""Gating and merging the work of single agents."""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace
from pathlib import Path

from loopdeck.background import Tasks
from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.history.stories import tail
from loopdeck.landing.concerns import ADVICE
from loopdeck.loop.events import EmergencyStop
from loopdeck.loop.pulls.state import GivenUp
from loopdeck.loop.single_merge import SingleMerge, new_merge
from loopdeck.model.agent import AgentEvent, Closed
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.merge import MergeOutcome, MergePlan, MergeView
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.repo.git import Git
from loopdeck.repo.target import Target
from loopdeck.runner.known_gate import known_gate
from loopdeck.runner.single_merge import SINGLE_MERGE, MergeRunner, SingleMergeRun
from loopdeck.store.documents import Document
from loopdeck.workflows.merge_plan import is_pull_of, plan_merge, plan_pull

SOURCE = "unmerged"
LAST_GATE = Document("merge", str)
WITHOUT, ALLOW = Option("Merge without these"), Option("Let these land too")


class DeckMerges:
    def __init__(self, services: Services, agents: DeckAgents) -> None:
        self._services, self._agents, self._git = services, agents, Git(services.paths.root)
        self._runners: dict[str, MergeRunner] = {}
        """Each agent's newest."""
        self._stopping: dict[MergeRunner, asyncio.Task[None]] = {}
        self._tasks = Tasks()
        services.inbox.handle(SOURCE, self._answer)
        services.fleet.subscribe(self._drop_card)

    def listen(self) -> None:
        for merge in SINGLE_MERGE.all(self._services.db).values():
            self._host(merge)

    def recover(self) -> None:
        for runner in self._runners.values():
            runner.recover()

    async def stop(self) -> None:
        """A merge that has not ended goes on when the deck starts again."""
        running = [runner.stop() for runner in self._runners.values() if not runner.state.closed]
        await asyncio.gather(*running, *self._stopping.values())

    def views(self) -> list[MergeView]:
        """Each agent's newest."""
        return [runner.state.shown for runner in self._runners.values()]

    def is_running(self, name: str) -> bool:
        return name in self._runners and not self._runners[name].state.closed

    @command("review.merge_plan")
    async def plan(self, name: str) -> MergePlan:
        """What a merge would run. The owner sees and may change it before it goes to `start`."""
        spec, last = self._agents.view(name).spec, LAST_GATE.get(self._services.db, "gate") or ""
        return await asyncio.to_thread(plan_merge, self._git, spec, last, self._services.reload_settings())

    @command("review.pull_plan")
    async def pull_plan(self, name: str) -> MergePlan:
        """The same for a pull request: a new one, or one more commit on the agent's open one."""
        spec, last = self._agents.view(name).spec, LAST_GATE.get(self._services.db, "gate") or ""
        reports = self._services.pulls.reports.values()
        its = next((each for each in reports if each.is_open and is_pull_of(each.key, spec)), None)
        return await asyncio.to_thread(plan_pull, self._git, spec, last, self._services.reload_settings(), its)

    @command("review.merge_start")
    async def start(self, plan: MergePlan) -> Path:
        """Returns the file that its commands print to."""
        worktree = self._git.cwd if plan.undo else Path(self._agents.view(plan.agent).spec.cwd)
        target = Target(plan.target, on_forge=bool(plan.pull))
        known = await asyncio.to_thread(known_gate, self._git, target.ref, self._services.settings())
        # An earlier merge of this agent may still be deleting its refs.
        await asyncio.gather(*self._stopping.values())
        if self.is_running(plan.agent):
            raise Refusal(f"The work of {plan.agent} is being tested already.")
        if not plan.gate.strip():
            raise Refusal("Only tested work is merged, and no test command is known. Give one, such as `make test`.")
        LAST_GATE.put(self._services.db, "gate", plan.gate)
        self._services.inbox.withdraw(f"{SOURCE}:{plan.agent}")
        runner = self._host(new_merge(time.time(), plan, str(worktree), known))
        try:
            runner.begin()
        except Refusal:
            await self._runners.pop(plan.agent).stop()
            raise
        return runner.log

    @command("review.merge_cancel")
    def cancel(self, name: str) -> None:
        runner = self._runner(name)
        runner.feed(EmergencyStop(time.time()))
        if runner.state.proposal and not runner.state.ended and runner.state.plan.pull in self._services.pulls.reports:
            self._services.pulls.runner(runner.state.plan.pull).feed(GivenUp(time.time()))

    @command("review.merge_output")
    async def progress(self, name: str) -> tuple[MergeView, str]:
        """How it stands, and the end of its output."""
        runner = self._runner(name)
        return runner.state.shown, await asyncio.to_thread(tail, runner.log)

    @command("review.merge_send_back")
    async def send_back(self, name: str) -> None:
        inbox, pull = self._services.inbox, self._runners[name].state.plan.pull if name in self._runners else ""
        if (item := inbox.find(f"{SOURCE}:{name}") or inbox.find(f"pull:{pull}")) is None:
            raise Refusal(f"There is no failure that waits to be sent to {name}.")
        await self._services.inbox.answer(item.id, Choice((0,)))

    def _runner(self, name: str) -> MergeRunner:
        if name not in self._runners:
            raise Refusal(f"No merge of {name} has been started since the app did. Nothing untested has landed.")
        return self._runners[name]

    def _host(self, merge: SingleMerge) -> MergeRunner:
        services = self._services
        run = SingleMergeRun.of(merge, services.paths, services.settings)
        runner = MergeRunner(merge, run, services.db, services.landing, services.fleet, services.notify, services.pulls)
        self._runners[merge.plan.agent] = runner
        runner.changed.add(lambda: self._follow(runner))
        return runner

    def _follow(self, runner: MergeRunner) -> None:
        if runner.state.closed and runner not in self._stopping:
            self._stopping[runner] = stopping = self._tasks.start(runner.stop())
            stopping.add_done_callback(lambda _: self._stopping.pop(runner))
            # A pull request tells the owner of itself.
            if runner.state.plan.pull not in self._services.pulls.reports or not runner.state.proposal:
                self._announce(runner.state)
        self._services.changed()

    def _announce(self, merge: SingleMerge) -> None:
        view, name = merge.shown, merge.plan.agent
        if undo := view.plan.undo:
            done = view.outcome is MergeOutcome.MERGED
            self._services.notify(view.said if done else f"{undo.task} is not undone. {view.said}")
        elif view.outcome is MergeOutcome.FAULTY and self._services.fleet.view(name):
            options = [Option(f"Send this to {name}", Role.YES), Option("Leave it", Role.NO)]
            if merge.withheld:
                options += [WITHOUT, ALLOW] if all(each.can_land for each in merge.withheld) else [WITHOUT]
            text = f"{view.said}\n{view.evidence}".strip()
            card = Card("escalation", name, "Its work is not merged", text, tuple(options), note="Nothing has changed.")
            self._services.inbox.post(f"{SOURCE}:{name}", card)
        else:
            self._services.notify(
                view.said if view.outcome is MergeOutcome.MERGED else f"{name} is not merged. {view.said}"
            )
        self._services.changed()

    async def _answer(self, item: InboxItem, choice: Choice) -> None:
        name, option = item.card.agent, item.card.options[choice.options[0]]
        if option.role is Role.YES:
            advice = ADVICE if WITHOUT in item.card.options else "Put that right."
            self._agents.send(name, f"Your work could not be merged. {item.card.text}\n\n{advice}")
        elif option in (WITHOUT, ALLOW):
            merge = self._runner(name).state
            plan, paths = merge.plan, tuple(each.path for each in merge.withheld)
            if option == ALLOW:
                await self.start(replace(plan, allow=(*plan.allow, *paths)))
            else:
                await self.start(replace(plan, leave_out=(*plan.leave_out, *paths)))

    def _drop_card(self, event: AgentEvent) -> None:
        if isinstance(event, Closed):
            self._services.inbox.withdraw(f"{SOURCE}:{event.name}")
