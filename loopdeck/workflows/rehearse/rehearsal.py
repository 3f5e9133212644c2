"""One rehearsal, from the charter to clearing up."""

from __future__ import annotations

import asyncio
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopdeck.agents import caveats, health
from loopdeck.agents.fleet import Fleet
from loopdeck.formats import layout
from loopdeck.formats.closeout import is_closeout
from loopdeck.loop.policy import Policy, Route
from loopdeck.model.agent import AgentSpec
from loopdeck.model.charter import Charter, Land, uses_forge
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import InboxItem
from loopdeck.model.loop import LaneRole
from loopdeck.model.provider import Readiness
from loopdeck.model.rehearsal import RehearsalStep, StepResult, passes
from loopdeck.model.states import Autonomy
from loopdeck.providers import registry
from loopdeck.repo.checkouts import SetupFailed
from loopdeck.repo.git import Git
from loopdeck.repo.leftovers import delete_tree
from loopdeck.runner import sandboxes, workspaces
from loopdeck.runner.journal import Journal
from loopdeck.runner.lanes import lane_spec, trial_spec
from loopdeck.runner.record import RunRecord
from loopdeck.store.database import Database
from loopdeck.store.documents import Document
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings
from loopdeck.workflows import opening
from loopdeck.workflows.forge_check import check_needs
from loopdeck.workflows.rehearse import kept_answers, landing, machine
from loopdeck.workflows.rehearse.launches import SOURCE, RouteLauncher, name_of
from loopdeck.workflows.rehearse.rehearsed_run import NAME, UNDER_WAY, RehearsedRun

_LANE = "lane"
_NEEDED = (LaneRole.WORKER, LaneRole.REVIEWER)
RehearsalProgress = str | RehearsalStep | InboxItem
"""What it begins to do, how a step went, or a card that waits for the owner."""


@frozen
class PassedRehearsal:
    charter_sha256: str
    at: float


PASSED = Document("passed_rehearsal", PassedRehearsal)


def _has_closed(charter: Charter) -> bool:
    return is_closeout(layout.closeout_path(Path(charter.path)), charter.number)


@dataclass(frozen=True)
class Rehearser:
    paths: DeckPaths
    db: Database
    fleet: Fleet
    settings: Callable[[], Settings]

    async def rehearse(
        self, charter: str, env: Mapping[str, str], tell: Callable[[RehearsalProgress], None], *, ask: bool
    ) -> None:
        """Without `ask`, a dialog is reported and nobody is waited for. Cancelling it ends its commands."""
        await self.clear_away()
        try:
            record, policy = await asyncio.to_thread(self._open, charter, env)
        except Refusal as refusal:
            tell(RehearsalStep("charter", StepResult.FAILED, str(refusal), "Put that right, then rehearse again."))
            return
        UNDER_WAY.put(self.db, NAME, record)
        steps = RehearsalSteps(self, self._run(record), policy, env, tell, ask)
        try:
            await steps.take()
            if passes(steps.tried):
                PASSED.put(self.db, NAME, PassedRehearsal(record.charter.sha256, time.time()))
        finally:
            steps.stop.set()
            await asyncio.to_thread(steps.run.threads.shutdown, cancel_futures=True)
            await self.clear_away()

    async def is_due(self, path: str) -> bool:
        charter, last = await asyncio.to_thread(opening.find_charter, self.paths.root, path), PASSED.get(self.db, NAME)
        has_passed = last and last.charter_sha256 == charter.sha256 and time.time() - last.at < kept_answers.KEPT_S
        return not (has_passed or await asyncio.to_thread(_has_closed, charter))

    def _open(self, path: str, env: Mapping[str, str]) -> tuple[RunRecord, Policy]:
        root = self.paths.root
        record, policy = opening.open_loop(root, opening.find_charter(root, path), self.settings(), env)
        delete_tree(self._run(record).folder)
        return replace(record, id=NAME), policy

    def _run(self, record: RunRecord) -> RehearsedRun:
        return RehearsedRun(record, self.paths, Git(self.paths.root), self.settings)

    async def clear_away(self) -> None:
        """What the last rehearsal has left, also if its deck was killed."""
        for view in self.fleet.views():
            if view.spec.owner == NAME:
                await self.fleet.close(view.spec.name)
        for item in self.fleet.inbox.items():
            if item.key.startswith(f"{SOURCE}:"):
                self.fleet.inbox.withdraw(item.key)
        if record := UNDER_WAY.get(self.db, NAME):
            await asyncio.to_thread(self._run(record).clear_away)
            UNDER_WAY.delete(self.db, NAME)


@dataclass(frozen=True)
class RehearsalSteps:
    deck: Rehearser
    run: RehearsedRun
    policy: Policy
    env: Mapping[str, str]
    tell: Callable[[RehearsalProgress], None]
    ask: bool
    stop: threading.Event = field(default_factory=threading.Event)
    tried: list[RehearsalStep] = field(default_factory=list)
    trials: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def _report(self, tried: RehearsalStep) -> None:
        self.tried.append(tried)
        self.tell(tried)

    async def take(self) -> None:
        """Those that may need the owner come as early as they can. One that fails does not end the rehearsal."""
        run, policy = self.run, self.policy
        await self._step("charter", "", lambda: [self._charter()])
        await self._step("sandbox", "", lambda: [self._sandbox()])
        making = "Making a lane's worktree" + (f", and running `{run.setup}`" if run.setup else "")
        is_set_up = await self._step("setup", making, lambda: [self._set_up()])
        await self._routes()
        if is_set_up:
            await self._step("gate", "Running the gate", lambda: list(landing.gates(run, policy, self.stop)))
            await self._step("commit", "", lambda: [landing.commit(run, self.stop)])
        await self._step("sandbox", "", lambda: list(self._refused()))
        if policy.land in (Land.PUSH, Land.PR):
            made = Journal(self.deck.db).made()
            await self._step("push", "Trying the push", lambda: [landing.push(run, made)])
        if uses_forge(run.charter, run.record.facts):
            facts = run.record.facts
            await self._step("forge", "Asking the forge", lambda: check_needs(run.git, run.charter, facts, run.tracker))
        await self._quota()
        await self._step("disk", "", lambda: [machine.disk(policy, run.worktree(_LANE), run.paths.state)])
        self._report(await machine.awake(self.env))

    async def _step(self, name: str, doing: str, work: Callable[[], Sequence[RehearsalStep]]) -> bool:
        """False if it has failed."""
        if doing:
            self.tell(doing)
        try:
            results = await self.run.in_thread(work)
        except (Refusal, OSError) as error:
            results = [RehearsalStep(name, StepResult.FAILED, str(error), "Put that right, then rehearse again.")]
        for tried in results:
            self._report(tried)
        return passes(results)

    def _charter(self) -> RehearsalStep:
        charter, again = self.run.charter, "Write the next one with `loopdeck prepare`."
        if _has_closed(charter):
            return RehearsalStep(
                "charter", StepResult.FAILED, f"{charter.name} has closed out, and does not run again.", again
            )
        if charter.budget is not None and charter.budget <= time.time():
            return RehearsalStep(
                "charter", StepResult.FAILED, f"The time budget of {charter.name} is over already.", again
            )
        return RehearsalStep("charter", StepResult.OK, f"{charter.name}: {self.run.record.notices[0]}")

    def _sandbox(self) -> RehearsalStep:
        found = sandboxes.availability(self.run.settings(), self.env, self.run.charter)
        if found.tool is None:
            return RehearsalStep(
                "sandbox", StepResult.WARNING, found.warning.removesuffix(found.fix).strip(), found.fix
            )
        return RehearsalStep("sandbox", StepResult.OK, f"Lanes and gates run in a sandbox ({found.tool}).")

    def _refused(self) -> Iterator[RehearsalStep]:
        for note in sandboxes.refusal_notes(self.run):
            refused, joint, setting = note.rpartition(". `")
            yield RehearsalStep(
                "sandbox", StepResult.WARNING, f"{refused}." if joint else note, f"`{setting}" if joint else ""
            )

    def _set_up(self) -> RehearsalStep:
        run = self.run
        try:
            workspaces.open_workspace(run, _LANE, "", self.stop, set_up=True)
        except SetupFailed as failure:
            detail = f"`{run.setup}` fails in a lane's worktree.\n{landing.last_lines(failure.outcome.tail)}"
            fix = f"Correct it with `loopdeck prepare --setup`, or allow what it needs. See {failure.outcome.log}."
            return RehearsalStep("setup", StepResult.FAILED, detail.strip(), fix)
        works = f"`{run.setup}` works in a lane's worktree." if run.setup else "A lane's worktree can be made."
        return RehearsalStep("setup", StepResult.OK, works)

    async def _routes(self) -> None:
        """A route that fails stops the night only if its role is needed, and has no other that works."""
        launches = RouteLauncher(
            self.deck.fleet, self.deck.db, self._lane, self._trial, self.tell if self.ask else None
        )
        tried: dict[str, RehearsalStep] = {}
        for route in (route for routes in self.policy.routes.values() for route in routes):
            if (name := name_of(route)) not in tried:
                self.tell(f"Starting {name}")
                tried[name] = await self._not_ready(route) or await launches.try_route(route)
        roles = ([name_of(route) for route in self.policy.routes_for(role)] for role in _NEEDED)
        stopping = {
            name for names in roles if all(tried[each].result is StepResult.FAILED for each in names) for name in names
        }
        first_with: dict[tuple[str, str], str] = {}
        for name, each in sorted(tried.items()):
            if each.result is StepResult.FAILED:
                first = first_with.setdefault((each.detail, each.fix), name)
                detail = each.detail if first == name else f"The same as {first}."
                each = replace(
                    each, result=StepResult.FAILED if name in stopping else StepResult.WARNING, detail=detail
                )
            self._report(each)
        for provider in sorted({route.provider for routes in self.policy.routes.values() for route in routes}):
            run = self.run
            for setting in await run.in_thread(caveats.costly, run.settings(), self.env, provider, run.paths.root):
                self._report(RehearsalStep(f"{provider} setting", StepResult.WARNING, setting.words))
        for provider, why in self.policy.not_ready.items():
            if not any(name.startswith(f"{provider} ") for name in tried):
                self._report(
                    RehearsalStep(provider, StepResult.WARNING, "It is not ready, so the loop would leave it out.", why)
                )

    async def _not_ready(self, route: Route) -> RehearsalStep | None:
        found = await self.run.in_thread(health.check, self.run.settings(), self.env, route.provider)
        if found.state is Readiness.READY:
            return None
        return RehearsalStep(name_of(route), StepResult.FAILED, f"{route.provider}: {found.state.words}.", found.fix)

    async def _lane(self, name: str, route: Route) -> AgentSpec:
        def prepare() -> AgentSpec:
            workspaces.open_workspace(self.run, _LANE, "", self.stop, set_up=False)
            return lane_spec(self.run, self.policy, name, route, _LANE, writes=route.autonomy is not Autonomy.PLAN)

        return await self.run.in_thread(prepare)

    async def _trial(self, name: str, route: Route) -> AgentSpec:
        workspace = f"t{next(self.trials)}"
        spec = await self.run.in_thread(trial_spec, self.run, self.policy, workspace, route, self.stop)
        return replace(spec, name=name)

    async def _quota(self) -> None:
        limits = self.deck.fleet.meter.limits
        for name in dict.fromkeys(route.provider for route in self.policy.routes_for(LaneRole.WORKER)):
            provider = registry.get(name)
            if provider.limits.poll and not await self._not_ready(Route(name)):
                install = health.install(self.run.settings(), self.env, provider)
                limits.merge(await self.run.in_thread(provider.limits.poll, install))
        for tried in machine.quota(self.policy, limits.windows, time.time()):
            self._report(tried)
