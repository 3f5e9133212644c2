"""The effects that run the owner's commands: gates, tasks' checks, review commands and `ci-status`."""

from __future__ import annotations

import asyncio
import errno
import os
import re
import shlex
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from loopdeck.landing.values import CheckPurpose, RedCommand
from loopdeck.loop import effects as fx
from loopdeck.loop.verdicts import from_commands
from loopdeck.model.runfiles import Verdict
from loopdeck.repo.checkouts import CheckRun, SetupFailed
from loopdeck.repo.route import check_through
from loopdeck.runner.excuses import Tests, with_excuses
from loopdeck.runner.record import Run, safe_name

MIN_FREE_BYTES = 5_000_000
"""With less room than this, a red gate says nothing about the code."""
_GATES = (CheckPurpose.GATE, CheckPurpose.GATE_AT_BASE, CheckPurpose.LANE_GATE)
CI_EVERY_S = 60
CI_RESULT = re.compile(r"\W*(success|failure)\b", re.IGNORECASE)


def log_of(run: Run, effect: fx.RunCheck, number: int = 0) -> Path:
    """Where the output of one of the effect's commands goes, as it comes."""
    folder = run.folder / (effect.workspace or f"batch{effect.batch}")
    return folder / f"{effect.purpose}-{safe_name(effect.id)}{f'-{number + 1}' if number else ''}.log"


def run_check(
    run: Run, effect: fx.RunCheck, stop: threading.Event, one_log: Path | None = None
) -> tuple[RedCommand, ...]:
    logs = [one_log or log_of(run, effect, number) for number in range(len(effect.commands))]

    @cache
    def gate_at(base: str) -> dict[str, CheckRun]:
        at_base = replace(effect, commit=base)
        with suppress(SetupFailed):
            results = _run_each(run, at_base, [log.with_suffix(".base.log") for log in logs], stop)
            return dict(zip(effect.commands, results, strict=True))
        return {}

    def tests_at(command: str, base: str) -> Tests:
        return found.tests if (found := gate_at(base).get(command)) else ()

    try:
        results = _run_each(run, effect, logs, stop)
    except SetupFailed as failure:
        return (RedCommand(run.setup, failure.outcome.tail, excusable=False),)
    reds = []
    for command, checked, log in zip(effect.commands, results, logs, strict=True):
        if not checked.ok:
            if shutil.disk_usage(run.paths.state).free < MIN_FREE_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(run.paths.state))
            red = _red(command, checked)
            if effect.purpose in _GATES:
                red = with_excuses(run, red, effect.commit, checked.tests, log, partial(tests_at, command))
            reds.append(red)
    return tuple(reds)


def _run_each(run: Run, effect: fx.RunCheck, logs: list[Path], stop: threading.Event) -> list[CheckRun]:
    """A gate's commands follow one `setup` in one checkout, as they would in a clone. Each check gets its own."""
    junit = run.charter.junit or run.settings().loop.junit
    # A base is gated where the work was, or a fault of that machine would pass for the work's.
    is_full = effect.purpose in (CheckPurpose.GATE, CheckPurpose.GATE_AT_BASE) and effect.commands == run.charter.gate
    route = run.charter.runner_command if is_full else ""
    results, local = [], None
    with ExitStack() as leases:
        for command, log in zip(effect.commands, logs, strict=True):
            setup_log, checked = log.with_suffix(".setup.log"), None
            if route:
                with run.checkouts(stop, set_up=False).lease(effect.commit, setup_log) as checkout:
                    checked = check_through(
                        route, checkout, command, setup=run.setup, log=log, timeout_s=run.timeout_s, junit=junit
                    )
                if checked is None:
                    log.replace(log.with_suffix(".unreachable.log"))
                    route = ""
            if checked is None:
                if local is None:
                    local = leases.enter_context(run.checkouts(stop).lease(effect.commit, setup_log))
                elif effect.purpose not in _GATES:
                    local.switch(effect.commit, setup_log)
                checked = local.check(command, log=log, timeout_s=run.timeout_s, junit=junit)
            results.append(checked)
    return results


def _red(command: str, checked: CheckRun) -> RedCommand:
    output, how = checked.tail, "runs out of time" if checked.timed_out else f"fails with exit status {checked.exit}"
    if checked.exit == 0:
        how = f"changes tracked files ({', '.join(checked.changed[:20])})"
    if checked.changed:
        output += f"\nIt changed tracked files, which a check must not do: {', '.join(checked.changed[:20])}"
    return RedCommand(
        command, output.strip(), checked.failures, excusable=not (checked.timed_out or checked.changed), how=how
    )


def run_review(run: Run, effect: fx.RunReview, stop: threading.Event) -> Verdict | None:
    folder, candidate = run.folder / effect.workspace, effect.candidate
    values = {"base": candidate.base, "commit": candidate.commit, "patch": str(folder / "candidate.patch")}
    results = []
    with run.checkouts(stop).lease(candidate.commit, folder / "review.setup.log") as checkout:
        for number, command in enumerate(effect.commands, 1):
            log = folder / f"review-{safe_name(effect.id)}-{number}.log"
            outcome = checkout.run(filled(command, values), log=log, timeout_s=run.timeout_s, what=None)
            results.append((outcome.exit, log.read_text(errors="replace")))
    return from_commands(results)


def filled(command: str, values: dict[str, str]) -> str:
    """Other braces are the shell's, so `str.format` will not do."""
    return re.sub(
        r"\{(\w+)\}", lambda found: shlex.quote(values[found[1]]) if found[1] in values else found[0], command
    )


async def watch_ci(run: Run, effect: fx.WatchCi, stop: threading.Event) -> tuple[bool | None, str]:
    facts = run.record.facts
    command, log = filled(facts.ci_status, {"sha": effect.commit}), run.folder / f"ci-{effect.commit[:10]}.log"
    # The monotonic clock leaves a suspend out, so CI is still asked after one.
    deadline = time.monotonic() + facts.ci_max_minutes * 60
    while True:
        outcome = await run.in_thread(run.command, command, run.root, log, stop)
        if found := CI_RESULT.match(outcome.tail.rpartition("\n")[2]):
            return found[1].lower() == "success", outcome.tail
        if time.monotonic() >= deadline:
            return None, outcome.tail
        await asyncio.sleep(CI_EVERY_S)
