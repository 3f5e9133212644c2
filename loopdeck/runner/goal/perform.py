"""Carries out one of a goal's effects, and gives the event that answers it."""

from __future__ import annotations

import threading
import time
from dataclasses import replace
from functools import partial

from loopdeck.landing.proposals import AllowMerge, Author, ProposeWork, ResumePull
from loopdeck.landing.values import RedCommand
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal import wording
from loopdeck.loop.goal.state import Goal
from loopdeck.loop.wording import line
from loopdeck.model.agent import AgentSpec
from loopdeck.model.frozen import frozen
from loopdeck.model.states import Autonomy
from loopdeck.repo.target import no_push_environment
from loopdeck.runner import batches, checks
from loopdeck.runner.goal import branch
from loopdeck.runner.goal.goal_run import GoalRun
from loopdeck.runner.journal import Journal
from loopdeck.runner.lanes import LaneAgents, on_this_machine
from loopdeck.runner.pulls import authoring
from loopdeck.runner.pulls.host import PullHost


@frozen
class GoalEffects:
    goal_run: GoalRun
    journal: Journal
    lanes: LaneAgents
    pulls: PullHost

    async def perform(self, effect: fx.Effect, goal: Goal, stop: threading.Event) -> ev.Result:
        """`goal` is the state that asked for the effect. Setting `stop` ends a command, and never a git write."""
        goal_run, in_thread = self.goal_run, self.goal_run.in_thread
        if not isinstance(effect, fx.Tell | fx.Deny):
            await in_thread(self.journal.sync)
        match effect:
            case fx.StartLane():
                if not self.lanes.agent(effect.lane):
                    await self.lanes.fleet.start(await in_thread(self._prepare, effect, goal, stop))
            case fx.Tell() | fx.Deny() | fx.StopLane():
                await self.lanes.perform(effect)
            case fx.TakeCandidate():
                candidate = await in_thread(branch.take_candidate, goal_run, goal, effect)
                return ev.CandidateTaken(time.time(), effect.id, candidate)
            case fx.RunCheck():
                if effect.batch:
                    goal_run, effect = goal_run.gated(goal), replace(effect, workspace=goal.name)
                reds = await in_thread(checks.run_check if effect.commit else _check_in_place, goal_run, effect, stop)
                return ev.Checked(time.time(), effect.id, reds)
            case fx.Compose():
                goal_run, candidate = goal_run.gated(goal), effect.candidates[goal.name]
                return await in_thread(
                    batches.compose,
                    goal_run,
                    effect,
                    lambda base, _: branch.build(goal_run, goal, candidate, base, stop),
                )
            case fx.MoveTarget():
                return await in_thread(batches.move_target, goal_run, effect)
            case fx.Rebase():
                await in_thread(branch.merge_target_in, goal_run, goal, effect)
            case ProposeWork() | AllowMerge() | ResumePull():
                await authoring.perform(self.pulls, goal_run.gated(goal), Author.GOAL, effect, stop)
            case fx.RemoveWorkspace():
                await in_thread(branch.remove, goal_run, goal, effect)
            case _:
                raise TypeError(f"a goal has no use for {type(effect).__name__}")
        return ev.Done(time.time(), effect.id)

    def _prepare(self, effect: fx.StartLane, goal: Goal, stop: threading.Event) -> AgentSpec:
        goal_run, route = self.goal_run, effect.route
        tool = partial(self.lanes.fleet.tool_name, route.provider)
        spec = AgentSpec(
            name=goal.agent(effect.lane),
            provider=route.provider,
            cwd=str(goal_run.root),
            owner=goal_run.record.id,
            title=line(goal.text, 60),
            env=no_push_environment(goal_run.git, hides_logins=goal_run.hides_logins) if goal.place.branch else {},
        )
        if effect.task == goal.study:
            study = goal.loop.works.get(goal.study)
            brief = wording.study_brief(goal, tool, study.prompt if study else "")
            return replace(spec, autonomy=Autonomy.PLAN, prompt=brief)
        if goal.in_worktree:
            with on_this_machine():
                spec = replace(spec, base=branch.open_worktree(goal_run, goal, stop), cwd=goal.place.worktree)
        brief = wording.brief(goal, tool, effect.note)
        return replace(spec, autonomy=route.autonomy, prompt=brief, allow=goal.commands)


def _check_in_place(goal_run: GoalRun, effect: fx.RunCheck, stop: threading.Event) -> tuple[RedCommand, ...]:
    (command,) = effect.commands
    outcome = goal_run.command(command, goal_run.root, checks.log_of(goal_run, effect), stop)
    return () if outcome.ok else (RedCommand(command, outcome.tail),)
