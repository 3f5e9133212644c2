"""The effects with which a loop, a goal or a merge works through a pull request."""

from __future__ import annotations

import asyncio
import threading
from contextlib import suppress
from dataclasses import replace

from loopdeck.landing.proposals import AllowMerge, Author, ProposeWork, ResumePull
from loopdeck.loop import effects as fx
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import LaneRole
from loopdeck.repo.pull_branch import fetch_tip
from loopdeck.runner.pulls import branch
from loopdeck.runner.pulls.host import PullHost
from loopdeck.runner.record import Run

FETCH_PATIENCE_S = 15.0


async def perform(
    host: PullHost, run: Run, author: Author, effect: ProposeWork | AllowMerge | ResumePull, stop: threading.Event
) -> None:
    if isinstance(effect, ResumePull):
        await run.in_thread(branch.resume, run, effect, stop)
    else:
        await host.perform(effect, author, run)


async def follow_forge(run: Run, max_age_s: float) -> None:
    """Fetch a target that is on the forge. While that cannot be reached, work goes on from the last fetch."""
    if run.record.target.on_forge:
        with suppress(Refusal, TimeoutError):
            fetching = run.in_thread(fetch_tip, run.git, run.record.target, max_age_s=max_age_s)
            await asyncio.wait_for(fetching, FETCH_PATIENCE_S)


async def with_newest_base(run: Run, effect: fx.StartLane, stop: threading.Event) -> fx.StartLane:
    """What a task depends on may have merged a moment ago."""
    is_new = effect.lane == effect.workspace
    if not (run.record.target.on_forge and is_new):
        return effect
    await follow_forge(run, 0.0)
    is_stacked = bool(effect.at) and effect.role is not LaneRole.SCOUT
    return replace(effect, at=await run.in_thread(branch.stacked_base, run, effect.at, stop)) if is_stacked else effect
