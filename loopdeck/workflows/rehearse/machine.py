"""What a night needs of the machine and the accounts: room on the disk, quota, and no sleep."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from loopdeck.awake import why_not_awake
from loopdeck.loop.policy import HOUR, Policy, Route
from loopdeck.model.limits import busiest
from loopdeck.model.loop import LaneRole
from loopdeck.model.rehearsal import RehearsalStep, StepResult
from loopdeck.model.usage import UsageWindow

NIGHT_S = 8 * HOUR
MB = 1_000_000
LEAST_BYTES, ROOMY_BYTES = 100 * MB, 1000 * MB
"""Beyond the worktrees, for logs, transcripts and whatever the tasks build."""


def disk(policy: Policy, worktree: Path, state: Path) -> RehearsalStep:
    """`worktree` is a lane's, after `setup`. Proved tasks keep theirs until they land, and reviewers have their own."""
    each, copies = _size(worktree), 2 * policy.lanes + policy.gates_at_once
    places = (next(folder for folder in worktree.parents if folder.exists()), state)
    free, place = min((shutil.disk_usage(folder).free, folder) for folder in places)
    detail = f"{free // MB:,} MB are free, and {copies} checkouts take about {max(1, copies * each // MB):,} MB."
    if free >= copies * each + ROOMY_BYTES:
        return RehearsalStep("disk", StepResult.OK, detail)
    result = StepResult.FAILED if free < policy.lanes * each + LEAST_BYTES else StepResult.WARNING
    return RehearsalStep(
        "disk", result, detail, f"Make room on the disk of {place}, or prepare again with fewer --lanes."
    )


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def quota(policy: Policy, windows: Sequence[UsageWindow], now: float) -> Iterator[RehearsalStep]:
    workers = policy.routes_for(LaneRole.WORKER)
    routes = {(route.provider, route.group): route for route in workers}.values()
    tightest = [(route, busiest(_windows_of(route, windows), now)) for route in routes]
    spent = [window for _, window in tightest if window and window.remaining_pct <= policy.reserve_pct]
    morning = policy.budget or now + NIGHT_S
    stops = len(spent) == len(tightest) and all((window.resets_at or now) >= morning for window in spent)
    for route, window in tightest:
        if window is None:
            yield RehearsalStep("quota", StepResult.OK, f"There is no recent reading of {route.provider}'s limits.")
            continue
        detail = f"{route.provider} has {window.remaining_pct:.0f}% of its {window.kind.replace('_', '-')} limit left"
        if window.resets_at:
            detail += time.strftime(", until %a %H:%M", time.localtime(window.resets_at))
        if window not in spent:
            yield RehearsalStep("quota", StepResult.OK, f"{detail}.")
            continue
        fix = "It gets no work before that. Add a provider to `loop.roles.worker`, or lower `loop.reserve_pct`."
        kept = f"{detail}, and {policy.reserve_pct:g}% is kept for you."
        yield RehearsalStep("quota", StepResult.FAILED if stops else StepResult.WARNING, kept, fix)


def _windows_of(route: Route, windows: Sequence[UsageWindow]) -> list[UsageWindow]:
    groups = ("default", route.group.lower())
    return [each for each in windows if each.provider == route.provider and each.group.lower() in groups]


async def awake(env: Mapping[str, str]) -> RehearsalStep:
    if reason := await why_not_awake(env):
        fix = "If this machine sleeps by itself, switch that off for the night."
        return RehearsalStep("awake", StepResult.WARNING, f"The machine cannot be kept awake: {reason}.", fix)
    return RehearsalStep(
        "awake", StepResult.OK, "The machine will be kept awake. A laptop still needs power and an open lid."
    )
