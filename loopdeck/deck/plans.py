"""Turning an idea into tasks. There is one plan at a time, which is stored until the owner accepts or discards it."""

from __future__ import annotations

import asyncio
import secrets
from dataclasses import replace

from loopdeck.agents import health
from loopdeck.background import Tasks
from loopdeck.board.sources import task_source
from loopdeck.deck.board import DeckBoard
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.plan import Plan
from loopdeck.model.states import Autonomy
from loopdeck.model.task import Task
from loopdeck.providers import registry
from loopdeck.repo.git import Git
from loopdeck.runner.known_gate import known_gate
from loopdeck.store.documents import Document
from loopdeck.workflows import planning
from loopdeck.workflows.consulting import consult, dismiss

PLAN = Document("plan", Plan)
PLANNER, OWNER = "plan-writer", "plan"
"""The name and the owner of the agent."""
NO_PLAN = "There is no plan. `loopdeck plan 'an idea'` makes one."


class DeckPlans:
    def __init__(self, services: Services, board: DeckBoard) -> None:
        self._services, self._board, self._root = services, board, services.paths.root
        self._plan = PLAN.get(services.db, "open")
        self._tasks = Tasks()
        self._planning: asyncio.Task[None] | None = None
        self._changing = asyncio.Lock()

    async def start(self) -> None:
        await dismiss(self._services.fleet, PLANNER, OWNER)
        if self._plan and self._plan.working:
            self._keep(replace(self._plan, working=False, failure="The deck stopped before the agent had answered."))

    async def stop(self) -> None:
        if self._planning:
            self._planning.cancel()
            await asyncio.wait([self._planning])

    @command("plan")
    def current(self) -> Plan | None:
        return self._plan

    @command("plan.wait", only_waits=True)
    async def wait(self) -> Plan:
        """The plan, once the agent has answered or failed."""
        if self._planning:
            await asyncio.wait([self._planning])
        if self._plan is None:
            raise Refusal(NO_PLAN)
        return self._plan

    @command("plan.begin")
    async def begin(self, idea: str, provider: str = "") -> None:
        if not 0 < len(idea.strip()) <= planning.MAX_IDEA_CHARS:
            raise Refusal(
                f"Describe the idea in 1 to {planning.MAX_IDEA_CHARS:,} characters, or name a file that does."
            )
        settings, env = self._services.reload_settings(), self._services.host.environment()
        name = registry.get(provider or await asyncio.to_thread(health.pick, settings, env)).name
        async with self._changing:
            if self._plan and (self._plan.tasks or self._plan.working):
                raise Refusal("There is a plan already. `loopdeck plan` shows it; accept or discard it first.")
            self._ask(Plan(secrets.token_hex(4), idea.strip(), provider=name), "")

    @command("plan.revise")
    async def revise(self, change: str) -> None:
        """Have an agent change the plan. If that fails, the tasks stay as they are."""
        if not change.strip():
            raise Refusal("Say what is to be different.")
        async with self._changing:
            self._ask(self._answered(), change.strip())

    @command("plan.edit")
    async def edit(self, plan: Plan) -> Plan:
        async with self._changing:
            self._answered(plan.id)
            self._keep(plan := planning.checked(plan, await self._board.read()))
        return plan

    @command("plan.accept")
    async def accept(self, plan: Plan) -> list[Task]:
        """It takes the plan that was shown, so that no other tasks or commands can be accepted in its place."""
        async with self._changing:
            if self._answered(plan.id).tasks != plan.tasks:
                raise Refusal("The plan has changed since it was shown, so nothing was added. Read it again.")
            if not plan.tasks:
                raise Refusal("The plan has no tasks.")
            added = await asyncio.to_thread(lambda: planning.accept(task_source(self._root), plan))
            self._keep(None)
        return added

    @command("plan.discard")
    async def discard(self) -> None:
        async with self._changing:
            await self.stop()
            self._keep(None)

    def _answered(self, id: str = "") -> Plan:
        if self._plan is None or id not in ("", self._plan.id):
            raise Refusal("That plan has been accepted or discarded meanwhile." if id else NO_PLAN)
        if self._plan.working:
            raise Refusal("The agent is still writing the plan. Wait for it, or discard the plan.")
        return self._plan

    def _keep(self, plan: Plan | None) -> None:
        if plan:
            PLAN.put(self._services.db, "open", plan)
        else:
            PLAN.delete(self._services.db, "open")
        self._plan = plan
        self._services.changed()

    def _ask(self, plan: Plan, change: str) -> None:
        plan = replace(plan, working=False, failure="")
        self._keep(replace(plan, working=True))
        self._planning = self._tasks.start(self._write(plan, change))

    async def _write(self, plan: Plan, change: str) -> None:
        services = self._services
        try:
            board = await self._board.read()
            gate = await asyncio.to_thread(known_gate, Git(self._root), "HEAD", services.settings())
            brief = planning.planner_brief(plan, board, gate.command, change)
            spec = AgentSpec(
                PLANNER, plan.provider, str(self._root), Autonomy.PLAN, prompt=brief, owner=OWNER, title="writes a plan"
            )
            plan = await consult(services.fleet, spec, "agent", lambda reply: planning.parse_plan(plan, reply, board))
        except Refusal as refusal:
            plan = replace(plan, failure=str(refusal))
        self._keep(plan)
        services.notify(f"No plan was made. {plan.failure}" if plan.failure else "The plan is ready for you to read.")
