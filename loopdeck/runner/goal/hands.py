"""Carries out one of a goal's effects, and gives the event that answers it."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass, replace
from functools import partial

from loopdeck.landing.values import Red
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal import wording
from loopdeck.loop.goal.state import Goal
from loopdeck.loop.wording import line
from loopdeck.model.agent import AgentSpec
from loopdeck.model.states import Autonomy
from loopdeck.repo.target import no_push_environment
from loopdeck.runner import batches, checks
from loopdeck.runner.goal import branch
from loopdeck.runner.goal.site import Site
from loopdeck.runner.journal import Journal
from loopdeck.runner.lanes import Lanes, on_this_machine


@dataclass(frozen=True, slots=True)
class Hands:
    site: Site
    journal: Journal
    lanes: Lanes

    async def perform(self, effect: fx.Effect, goal: Goal, stop: threading.Event) -> ev.Result:
        """`goal` is the state that asked for the effect. Setting `stop` ends a command, and never a git write."""
        site, off_loop = self.site, self.site.off_loop
        if not isinstance(effect, fx.Tell | fx.Deny):
            await off_loop(self.journal.sync)
        match effect:
            case fx.StartLane():
                if not self.lanes.agent(effect.lane):
                    await self.lanes.fleet.start(await off_loop(self._prepare, effect, goal, stop))
            case fx.Tell() | fx.Deny() | fx.StopLane():
                await self.lanes.perform(effect)
            case fx.TakeCandidate():
                candidate = await off_loop(branch.take_candidate, site, goal, effect)
                return ev.CandidateTaken(time.time(), effect.id, candidate)
            case fx.RunCheck():
                if effect.batch:
                    site, effect = site.gated(goal), replace(effect, workspace=goal.name)
                reds = await off_loop(checks.run_check if effect.commit else _check_in_place, site, effect, stop)
                return ev.Checked(time.time(), effect.id, reds)
            case fx.Compose():
                site, candidate = site.gated(goal), effect.candidates[goal.name]
                return await off_loop(
                    batches.compose, site, effect, lambda base, _: branch.build(site, goal, candidate, base, stop)
                )
            case fx.MoveTarget():
                return await off_loop(batches.move_target, site, effect)
            case fx.Rebase():
                await off_loop(branch.merge_target_in, site, goal, effect)
            case fx.RemoveWorkspace():
                await off_loop(branch.remove, site, goal, effect)
            case _:
                raise TypeError(f"a goal has no use for {type(effect).__name__}")
        return ev.Done(time.time(), effect.id)

    def _prepare(self, effect: fx.StartLane, goal: Goal, stop: threading.Event) -> AgentSpec:
        site, route = self.site, effect.route
        tool = partial(self.lanes.fleet.tool_name, route.provider)
        spec = AgentSpec(
            name=goal.agent(effect.lane),
            provider=route.provider,
            cwd=str(site.root),
            owner=site.record.id,
            title=line(goal.text, 60),
            env=no_push_environment(site.git) if goal.place.branch else {},
        )
        if effect.task == goal.study:
            study = goal.loop.works.get(goal.study)
            brief = wording.study_brief(goal, tool, study.prompt if study else "")
            return replace(spec, autonomy=Autonomy.PLAN, prompt=brief)
        if goal.in_worktree:
            with on_this_machine():
                spec = replace(spec, base=branch.open_worktree(site, goal, stop), cwd=goal.place.worktree)
        brief = wording.brief(goal, tool, effect.note)
        return replace(spec, autonomy=route.autonomy, prompt=brief, allow=goal.commands)


def _check_in_place(site: Site, effect: fx.RunCheck, stop: threading.Event) -> tuple[Red, ...]:
    (command,) = effect.commands
    outcome = site.command(command, site.root, checks.log_of(site, effect), stop)
    return () if outcome.ok else (Red(command, outcome.tail),)
