"""Asking for a criterion's command to be run. Each runs by itself, so that each has a state of its own."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import gates
from loopdeck.landing.state import CheckResult
from loopdeck.landing.values import Candidate, CheckPurpose, RedCommand
from loopdeck.loop.effects import RunCheck
from loopdeck.loop.goal.state import Goal
from loopdeck.loop.mutable import MutableLoop


def before_work(loop: MutableLoop, goal: Goal) -> bool:
    """Have the accepted commands tried on the code as it is. True once they all have been."""
    untried = [command for command in goal.commands if command in goal.accepted and command not in goal.before]
    base = goal.place.base if goal.in_worktree else ""
    for command in untried:
        _want(loop, goal, CheckPurpose.CHECK_AT_BASE, command, base, f"before\n{base}\n{command}")
    return not untried


def of(loop: MutableLoop, goal: Goal, work: Candidate) -> list[CheckResult] | None:
    """What each command makes of a tree. None until all are known."""
    keys = {gates.key(CheckPurpose.CHECK, (command,), work.tree): command for command in goal.commands}
    missing = [key for key in keys if key not in loop.check_results]
    for key in missing:
        _want(loop, goal, CheckPurpose.CHECK, keys[key], work.commit, key)
    return None if missing else [loop.check_results[key] for key in keys]


def _want(loop: MutableLoop, goal: Goal, purpose: CheckPurpose, command: str, commit: str, key: str) -> None:
    assert command in goal.accepted
    loop.wanted.append((0.0, RunCheck("", purpose, (command,), commit, key, (goal.name,), goal.name)))


def record(loop: MutableLoop, goal: Goal, check: RunCheck, reds: tuple[RedCommand, ...]) -> Goal:
    """A red one is not run again, as a loop's is: here it is what is expected until the work is done."""
    command = check.commands[0]
    if check.purpose is CheckPurpose.CHECK_AT_BASE:
        return replace(goal, before={**goal.before, command: not reds})
    gates.on_checked(loop, check, reds)
    return replace(goal, results={**goal.results, command: not reds}) if check.purpose is CheckPurpose.CHECK else goal
