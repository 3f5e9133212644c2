"""Gates and checks: run once per tree, in the deck's gate slots, and twice before a red counts."""

from __future__ import annotations

import math
from dataclasses import replace

from loopdeck.landing import queue
from loopdeck.landing.effects import RunCheck
from loopdeck.landing.state import Batch, CheckResult
from loopdeck.landing.submission import Submitter
from loopdeck.landing.values import CheckPurpose, RedCommand
from loopdeck.model.text import clip, line

GREEN = CheckResult()
FIRST = -1.0
"""The place in the line of a run that other work waits for."""
STACKED = -0.5
"""The place of a batch that is thrown away if one below it fails."""
_OWN_CHECKS = (CheckPurpose.CHECK, CheckPurpose.CHECK_AT_BASE)


def key(purpose: CheckPurpose, commands: tuple[str, ...], tree: str) -> str:
    # A gate's result may hold excuses, so it never stands for a task's check, even with the same command.
    return "\n".join(("check" if purpose in _OWN_CHECKS else "gate", tree, *commands))


def result_of(by: Submitter, check: RunCheck, place: float, *, once: bool = False) -> CheckResult | None:
    """What the check's commands make of its commit. Until that is known, None, and the check stands in the line.

    With `once`, a red is not run again.
    """
    if not check.commands:
        return GREEN
    known = by.check_results.get(check.key)
    if known and known.error:
        # That says nothing of the tree, so whoever asks next has it run again.
        del by.check_results[check.key]
    if known and (known.final or once):
        return known
    by.wanted.append((place, check))
    return None


def of_batch(by: Submitter, batch: Batch, purpose: CheckPurpose, commands: tuple[str, ...]) -> CheckResult | None:
    """A red is run again only where an entry would be blamed for it: alone in the batch that is next to land."""
    composition, is_next = batch.composition, batch is by.landing.batch
    assert composition is not None
    known_as, tasks = key(purpose, commands, composition.tree), tuple(composition.commits)
    check = RunCheck("", purpose, commands, composition.commit, known_as, tasks, batch=batch.number)
    return result_of(by, check, FIRST if is_next else STACKED, once=len(tasks) > 1 or not is_next)


def of_base(
    by: Submitter,
    commands: tuple[str, ...],
    commit: str,
    tasks: tuple[str, ...],
    workspace: str = "",
    batch: int = 0,
    red_since: float = math.inf,
) -> CheckResult | None:
    """What a gate makes of a commit of the target. It goes first, like a batch: its result may spare many others.

    A commit that passed as a batch is gated again only to see whether the machine is at fault. It is not if the gate
    has passed on any tree after `red_since`, when the work failed.
    """
    known_as = key(CheckPurpose.GATE_AT_BASE, commands, commit)
    has_passed = commit in by.landing.passed and commands == by.terms.gate
    if has_passed and red_since <= by.landing.passed_at and known_as not in by.check_results:
        return GREEN
    known = result_of(
        by, RunCheck("", CheckPurpose.GATE_AT_BASE, commands, commit, known_as, tasks, workspace, batch), FIRST
    )
    if known and known.reds and not set(tasks) <= set(known.tasks):
        by.check_results[known_as] = replace(known, tasks=tuple(dict.fromkeys((*known.tasks, *tasks))))
    return known


def record_green_base(by: Submitter, commit: str, tasks: tuple[str, ...]) -> None:
    """The commit has just passed the gate, so these tasks need not have it gated again as their base."""
    by.check_results[key(CheckPurpose.GATE_AT_BASE, by.terms.gate, commit)] = CheckResult(tasks=tasks)


def has_free_slot(by: Submitter) -> bool:
    """One would be left if all the runs that are wanted so far in this step had theirs."""
    name, wanted = by.terms.name, len({check.key for _, check in by.wanted})
    return wanted < min(by.terms.gates_at_once, by.queue.gating.get(name, 0) + queue.free_slots(by.queue, name))


def launch(by: Submitter, running: set[str]) -> None:
    """Start the checks that are next in the line, as far as there are slots. `running` has the keys of those begun."""
    terms, waits = by.terms, False
    by.queue = queue.with_slots(by.queue, terms.name, len(running))
    for _, check in sorted(by.wanted, key=lambda entry: entry[0]):
        if check.key in running or len(running) >= terms.gates_at_once:
            continue
        if waits := queue.free_slots(by.queue, terms.name) <= 0:
            break
        running.add(check.key)
        by.do(replace(check, id=by.new_id()))
        # For one more slot it stands in the line again.
        by.queue = queue.with_wait_for_slot(queue.with_slots(by.queue, terms.name, len(running)), terms.name, False)
    by.queue = queue.with_wait_for_slot(by.queue, terms.name, waits)


def on_checked(by: Submitter, check: RunCheck, found: tuple[RedCommand, ...]) -> None:
    reds = tuple(replace(red, output=clip(red.output)) for red in found if not _excuse(by, check, red))
    first = by.check_results.get(check.key)
    if not reds and check.commands == by.terms.gate:
        by.landing = replace(by.landing, passed_at=by.now)
    if first and not reds:
        task = check.tasks[0] if len(check.tasks) == 1 else ""
        by.decide("flake", f"{names(first.reds)} failed, then passed on the same tree", task)
    # What the new tests make of the base is only told to a reviewer. Every other red decides something.
    final = not reds or first is not None or check.purpose is CheckPurpose.TESTS_AT_BASE or by.terms.attended
    red_since = 0.0 if not reds else first.red_since if first else by.now
    by.check_results[check.key] = CheckResult(reds, final, tasks=check.tasks, red_since=red_since)


def on_broken(by: Submitter, check: RunCheck, reason: str) -> None:
    by.check_results[check.key] = CheckResult(error=f"`{check.commands[0]}` could not be run: {line(reason)}")


def forget_reds(by: Submitter) -> None:
    """What made them red may have lain outside the tree, and been mended since."""
    by.check_results = {name: known for name, known in by.check_results.items() if not (known.reds or known.error)}


def explains(base: CheckResult, reds: tuple[RedCommand, ...]) -> bool:
    """The base has each of these failures, as far as its commands and reports can tell."""

    def covers(old: RedCommand, new: RedCommand) -> bool:
        same_tests = bool(new.tests) == bool(old.tests) and set(new.tests) <= set(old.tests)
        return old.command == new.command and same_tests and (new.excusable or not old.excusable)

    return all(any(covers(old, new) for old in base.reds) for new in reds)


def names(reds: tuple[RedCommand, ...]) -> str:
    return ", ".join(sorted({name for red in reds for name in red.tests or (red.command,)}))


def _excuse(by: Submitter, check: RunCheck, red: RedCommand) -> bool:
    """Only what the charter names is excused, so that no new failure hides behind an old one."""
    if check.purpose in _OWN_CHECKS or not red.is_excused_by(by.terms.red_at_base):
        return False
    by.note_once("excused", f"red at base, as the charter says: {names((red,))}")
    return True
