"""Gating and merging the work of single agents."""

from __future__ import annotations

import asyncio
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopdeck.background import Tasks
from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.model.agent import AgentEvent, Closed
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, Item
from loopdeck.model.merge import MergePlan, MergeView, Outcome
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.repo.checkouts import Checkouts, Setup
from loopdeck.repo.git import Git
from loopdeck.repo.merging import Faulty, Merge
from loopdeck.runner.merge_plan import plan_merge
from loopdeck.runner.record import word
from loopdeck.runner.stories import tail

SOURCE = "unmerged"
LAST_GATE = ("merge", "gate")


@dataclass(slots=True)
class _Attempt:
    view: MergeView
    log: Path
    stop: threading.Event = field(default_factory=threading.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class DeckMerges:
    def __init__(self, services: Services, agents: DeckAgents) -> None:
        self._services, self._agents, self._git = services, agents, Git(services.paths.root)
        self._attempts: dict[str, _Attempt] = {}
        self._tasks = Tasks()
        # One at a time, or each would move the target under the others' gates.
        self._turn = asyncio.Lock()
        services.inbox.handle(SOURCE, self._answer)
        services.fleet.subscribe(self._drop_card)

    async def stop(self) -> None:
        for attempt in self._attempts.values():
            attempt.stop.set()
        await asyncio.gather(*(attempt.ended.wait() for attempt in self._attempts.values()))

    def views(self) -> list[MergeView]:
        """The newest merge of each agent."""
        return [attempt.view for attempt in self._attempts.values()]

    def is_running(self, name: str) -> bool:
        return name in self._attempts and self._attempts[name].view.outcome is Outcome.RUNNING

    @command("review.merge_plan")
    async def plan(self, name: str) -> MergePlan:
        """What a merge would run. The owner sees and may change it before it goes to `start`."""
        spec, last = self._agents.view(name).spec, self._services.db.get(*LAST_GATE) or ""
        return await asyncio.to_thread(plan_merge, self._git, spec, last, self._services.reload_settings().setup)

    @command("review.merge_start")
    def start(self, plan: MergePlan) -> Path:
        """Returns the file that its commands print to."""
        worktree = Path(self._agents.view(plan.agent).spec.cwd)
        if self.is_running(plan.agent):
            raise Refusal(f"The work of {plan.agent} is being gated already.")
        if not plan.gate.strip():
            raise Refusal("Only gated work is merged, and no test command is known. Give one, such as `make test`.")
        self._services.db.put(*LAST_GATE, plan.gate)
        self._services.inbox.withdraw(f"{SOURCE}:{plan.agent}")
        log = self._services.paths.state / "merges" / f"{word(plan.agent)}.log"
        log.unlink(missing_ok=True)
        attempt = _Attempt(MergeView(plan, Outcome.RUNNING, "Waiting for another merge", time.time()), log)
        self._attempts[plan.agent] = attempt
        self._tasks.start(self._merge(attempt, worktree))
        self._services.changed()
        return log

    @command("review.merge_cancel")
    def cancel(self, name: str) -> None:
        self._attempt(name).stop.set()

    @command("review.merge_output")
    async def progress(self, name: str) -> tuple[MergeView, str]:
        """How it stands, and the end of its output."""
        attempt = self._attempt(name)
        return attempt.view, await asyncio.to_thread(tail, attempt.log)

    @command("review.merge_send_back")
    async def send_back(self, name: str) -> None:
        if (item := self._services.inbox.find(f"{SOURCE}:{name}")) is None:
            raise Refusal(f"There is no failure that waits to be sent to {name}.")
        await self._services.inbox.answer(item.id, Choice((0,)))

    def _attempt(self, name: str) -> _Attempt:
        if name not in self._attempts:
            raise Refusal(f"No merge of {name} has been started since the app did. Nothing ungated has landed.")
        return self._attempts[name]

    async def _merge(self, attempt: _Attempt, worktree: Path) -> None:
        services, plan, loop = self._services, attempt.view.plan, asyncio.get_running_loop()
        timeout_s = services.settings().loop.gate_minutes * 60
        home, mark = services.paths.state / "checkouts", f"{services.paths.id}:gate"

        def step(said: str) -> None:
            attempt.view = replace(attempt.view, said=said)
            services.changed()

        def say(said: str) -> None:
            loop.call_soon_threadsafe(step, said)

        checkouts = Checkouts(self._git, home, Setup(plan.setup, timeout_s), mark, attempt.stop)
        outcome, said, evidence = Outcome.HELD, f"loopdeck has a bug here. The details are in {services.paths.log}.", ""
        try:
            async with self._turn:
                commit = await asyncio.to_thread(Merge(plan, worktree, checkouts, attempt.log, timeout_s, say).run)
            outcome, said = (
                Outcome.MERGED,
                f"The work of {plan.agent} passed the gate. {plan.target} is at {commit[:10]}.",
            )
        except Faulty as fault:
            outcome, said, evidence = Outcome.FAULTY, str(fault), fault.evidence
        except (Refusal, OSError) as refusal:
            said = str(refusal)
        finally:
            attempt.view = MergeView(plan, outcome, said, time.time(), evidence)
            attempt.ended.set()
            self._announce(attempt.view)

    def _announce(self, view: MergeView) -> None:
        name = view.plan.agent
        if view.outcome is Outcome.FAULTY and self._services.fleet.view(name):
            options = (Option(f"Send this to {name}", Role.YES), Option("Leave it", Role.NO))
            text = f"{view.said}\n{view.evidence}".strip()
            card = Card("escalation", name, "Its work is not merged", text, options, note="Nothing has changed.")
            self._services.inbox.post(f"{SOURCE}:{name}", card)
        else:
            self._services.notify(view.said if view.outcome is Outcome.MERGED else f"{name} is not merged. {view.said}")
        self._services.changed()

    async def _answer(self, item: Item, choice: Choice) -> None:
        if item.card.options[choice.options[0]].role is Role.YES:
            self._agents.send(item.card.agent, f"Your work could not be merged. {item.card.text}\n\nPut that right.")

    def _drop_card(self, event: AgentEvent) -> None:
        if isinstance(event, Closed):
            self._services.inbox.withdraw(f"{SOURCE}:{event.name}")
