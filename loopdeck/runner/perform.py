"""Carries out one effect, and gives the event that answers it."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from dataclasses import field, replace
from typing import assert_never

from loopdeck.landing.forge_steps import ForgeStep
from loopdeck.landing.proposals import AllowMerge, Author, ProposeWork, ResumePull
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.state import Loop
from loopdeck.model.frozen import frozen
from loopdeck.runner import batches, checks, closing, files, workspaces
from loopdeck.runner.board import LiveBoard
from loopdeck.runner.journal import Journal
from loopdeck.runner.lanes import LaneAgents
from loopdeck.runner.pulls import authoring
from loopdeck.runner.pulls.host import PullHost
from loopdeck.runner.record import Run

TARGET_EVERY_S = 5.0
"""How often a red target is looked at. Git has too many ways to store a ref for a file to be watched."""


@frozen
class LoopEffects:
    run: Run
    journal: Journal
    lanes: LaneAgents
    board: LiveBoard
    say: Callable[[str], None]
    pulls: PullHost
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while the run directory is written, so that an older state never overwrites the last."""

    async def perform(self, effect: fx.Effect, state: Loop, stop: threading.Event) -> ev.Result:
        """`state` is the one that asked for the effect. Setting `stop` ends a command, and never a git write."""
        run, in_thread = self.run, self.run.in_thread
        if not isinstance(effect, fx.Tell | fx.Deny):
            await in_thread(self.journal.sync)
        if isinstance(effect, ForgeStep):
            raise TypeError(f"a loop has no use for {type(effect).__name__}")
        if isinstance(effect, fx.StartLane):
            effect = await authoring.with_newest_base(run, effect, stop)
        match effect:
            case fx.StartLane() | fx.StartReviewer():
                await self.lanes.start(effect, state, await self.board.task(effect.task), stop)
            case fx.StartTrial():
                await self.lanes.start_trial(effect, state, stop)
            case fx.Tell() | fx.Deny() | fx.AnswerStartUp() | fx.StopLane():
                await self.lanes.perform(effect)
            case fx.RemoveWorkspace():
                await in_thread(workspaces.remove_workspace, run, effect)
            case fx.TakeCandidate():
                ticket, description = state.works[effect.task].ticket, await self.board.description(effect.task)
                candidate = await in_thread(workspaces.take_candidate, run, effect, ticket, description)
                return ev.CandidateTaken(time.time(), effect.id, candidate)
            case fx.Rebase():
                onto = effect.onto or await in_thread(workspaces.target_tip, run)
                if conflicts := await in_thread(workspaces.rebase, run, replace(effect, onto=onto), stop):
                    return ev.Conflicted(time.time(), effect.id, conflicts)
            case fx.RunCheck():
                reds = await in_thread(checks.run_check, run, effect, stop)
                if effect.batch:
                    # The target may move next, and the watch on the board can lag behind an edit.
                    await self.board.refresh()
                return ev.Checked(time.time(), effect.id, reds)
            case fx.RunReview():
                verdict = await in_thread(checks.run_review, run, effect, stop)
                return ev.ReviewRan(time.time(), effect.id, verdict)
            case fx.WatchCi():
                passed, output = await checks.watch_ci(run, effect, stop)
                return ev.CiEnded(time.time(), effect.id, passed, output)
            case fx.Compose():
                await in_thread(files.write_batch, run, effect, state.works)
                composed, made = await in_thread(batches.compose_tasks, run, effect, state.works, stop)
                self.journal.remember_made(made)
                await self.board.refresh()
                return composed
            case fx.StageCommit():
                await in_thread(run.git.set_ref, run.staging_ref, effect.commit)
            case fx.MoveTarget():
                return await in_thread(batches.move_target, run, effect)
            case fx.WatchTarget():
                while (tip := await in_thread(workspaces.target_tip, run)) == effect.commit:
                    await asyncio.sleep(TARGET_EVERY_S)
                    await authoring.follow_forge(run, 60.0)
                return ev.TargetAt(time.time(), effect.id, tip)
            case fx.Push():
                return await in_thread(batches.push, run, effect, self.journal.made())
            case ProposeWork() | AllowMerge() | ResumePull():
                await authoring.perform(self.pulls, run, Author.TASK, effect, stop)
            case fx.MarkTask():
                await self.board.mark(effect)
            case fx.AddTask():
                await self.board.add(effect)
            case fx.WriteCloseout():
                used = self.lanes.fleet.meter.ledger.lines(owner=run.record.id)
                compared = await self.board.close()
                async with self.writing:
                    for trouble in await in_thread(closing.close, run, state, used, compared, stop):
                        self.say(trouble)
                closing.post_undone(self.lanes.fleet.inbox, run, state)
                if offer := await in_thread(closing.board_offer, run.git):
                    self.lanes.fleet.inbox.post(f"board:{run.name}", offer)
            case _:
                assert_never(effect)
        return ev.Done(time.time(), effect.id)
