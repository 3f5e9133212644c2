"""The effects on the loop's agents."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from loopdeck.agents.fleet import Fleet
from loopdeck.loop import effects as fx
from loopdeck.loop.policy import Policy, Route
from loopdeck.loop.state import Loop
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.loop import LaneRole
from loopdeck.model.states import Autonomy, State
from loopdeck.model.task import Task
from loopdeck.repo.checkouts import SetupFailed
from loopdeck.repo.target import no_push_environment
from loopdeck.runner import briefs, workspaces
from loopdeck.runner.record import Run
from loopdeck.runner.workspaces import MachineFault


@contextmanager
def on_this_machine() -> Iterator[None]:
    """Marks what fails within as the same for every provider."""
    try:
        yield
    except (Refusal, OSError) as error:
        raise MachineFault(str(error)) from error


def lane_spec(
    run: Run, policy: Policy, name: str, route: Route, workspace: str, *, writes: bool, check: str = ""
) -> AgentSpec:
    """How the route's CLI is launched in a worktree, whatever its task."""
    commands = (*run.record.allow, *policy.gate, *policy.lane_gate, check)
    return AgentSpec(
        name=name,
        provider=route.provider,
        cwd=str(run.worktree(workspace)),
        autonomy=route.autonomy,
        model=route.model,
        effort=route.effort,
        owner=run.record.id,
        allow=tuple(dict.fromkeys(filter(None, commands))) if writes else (),
        network=run.charter.network and writes,
        env=no_push_environment(run.git, hides_logins=run.hides_logins),
        sandbox=run.sandbox_of(workspace),
        shares_start_up=True,
    )


def trial_spec(run: Run, policy: Policy, name: str, route: Route, stop: threading.Event) -> AgentSpec:
    """Makes its worktree. It has no sandbox, in which the CLI could not record the owner's answer."""
    base = workspaces.open_workspace(run, name, "", stop, set_up=False)
    spec = lane_spec(run, policy, name, route, name, writes=route.autonomy is not Autonomy.PLAN)
    return replace(spec, base=base, sandbox=None, title="asks before it starts")


@frozen
class LaneAgents:
    run: Run
    fleet: Fleet

    def agent(self, lane: str) -> str | None:
        """The name of a lane's agent, if it has one."""
        views = (self.fleet.view(name) for name in (lane, f"{self.run.name}-{lane}"))
        return next((view.spec.name for view in views if view and view.spec.owner == self.run.record.id), None)

    def lane(self, agent: str) -> str:
        return agent.removeprefix(f"{self.run.name}-")

    async def start(
        self, effect: fx.StartLane | fx.StartReviewer, state: Loop, task: Task, stop: threading.Event
    ) -> None:
        if self.agent(effect.lane):
            return
        self.fleet.installed(effect.route.provider)
        with on_this_machine():
            spec = await self.run.in_thread(self._prepare, effect, state, task, stop)
        await self._launch(spec)

    async def start_trial(self, effect: fx.StartTrial, state: Loop, stop: threading.Event) -> None:
        if not self.agent(effect.lane):
            await self._launch(
                await self.run.in_thread(trial_spec, self.run, state.policy, effect.lane, effect.route, stop)
            )

    async def _launch(self, spec: AgentSpec) -> None:
        # The owner may have an agent of their own named `w1`.
        taken = self.fleet.view(spec.name) is not None
        await self.fleet.start(replace(spec, name=f"{self.run.name}-{spec.name}") if taken else spec)

    def _prepare(
        self, effect: fx.StartLane | fx.StartReviewer, state: Loop, task: Task, stop: threading.Event
    ) -> AgentSpec:
        run, route = self.run, effect.route
        if isinstance(effect, fx.StartReviewer):
            workspace, writes, base = effect.lane, False, effect.candidate.base
            # In a sandbox it may run the tests. If they cannot be set up, it can still read.
            with suppress(SetupFailed):
                workspaces.open_workspace(run, workspace, effect.candidate.commit, stop, set_up=bool(run.sandbox))
            prompt = briefs.for_reviewer(run, state, task, effect)
        else:
            workspace, writes = effect.workspace, effect.role is not LaneRole.SCOUT
            if writes and (candidate := state.works[task.id].candidate):
                workspaces.restore_workspace(run, workspace, candidate)
            base = workspaces.open_workspace(run, workspace, effect.at, stop, set_up=writes)
            prompt = briefs.for_lane(run, state, task, effect, self.fleet.tool_name(route.provider, "check_done"))
        spec = lane_spec(run, state.policy, effect.lane, route, workspace, writes=writes, check=task.check)
        return replace(spec, prompt=prompt, base=base, task=task.id, title=task.title)

    async def perform(self, effect: fx.Tell | fx.Deny | fx.AnswerStartUp | fx.StopLane) -> None:
        if isinstance(effect, fx.Tell):
            await self._tell(effect)
        elif isinstance(effect, fx.Deny):
            await self._deny(effect)
        elif isinstance(effect, fx.AnswerStartUp):
            if name := self.agent(effect.lane):
                await self.fleet.get(name).dialogs.answer_start_up(effect.wording, effect.option)
        elif name := self.agent(effect.lane):
            await self.fleet.close(name)

    async def _tell(self, effect: fx.Tell) -> None:
        name = self.agent(effect.lane)
        if name is None:
            raise Refusal(f"{effect.lane} is gone.")
        if effect.revive:
            await self.fleet.resume(name)
        elif self.fleet.pane(name).is_in(State.SIGNIN):
            # It would show its failure for ever, and take no message, however long ago the owner signed in.
            await self.fleet.restart(name)
        elif self.fleet.pane(name).is_in(State.LIMITED):
            await self.fleet.get(name).leave_limit_menu()
        self.fleet.send(name, effect.text, key=effect.id)

    async def _deny(self, effect: fx.Deny) -> None:
        item = self.fleet.inbox.find(f"dialog:{self.agent(effect.lane) or ''}")
        if item and item.card.text == effect.subject:
            await self.fleet.get(item.card.agent).refuse(item, effect.reason)
