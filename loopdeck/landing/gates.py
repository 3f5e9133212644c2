"""Gates and checks: run once per tree and base, in the deck's gate slots, and twice before a red counts."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import queue
from loopdeck.landing.effects import RunCheck
from loopdeck.landing.state import Batch, Measure
from loopdeck.landing.submission import Submitter
from loopdeck.landing.values import Purpose, Red
from loopdeck.model.text import clip, line

GREEN = Measure()
FIRST = -1.0
"""The place in the line of a run that other work waits for."""
_OWN_CHECKS = (Purpose.CHECK, Purpose.CHECK_AT_BASE)


def key(purpose: Purpose, commands: tuple[str, ...], tree: str, base: str) -> str:
    # A gate's result may hold excuses, so it never stands for a task's check, even with the same command.
    return "\n".join(("check" if purpose in _OWN_CHECKS else "gate", tree, base, *commands))


def measure(by: Submitter, check: RunCheck, place: float) -> Measure | None:
    """What the check's commands make of its commit. Until that is known, None, and the check stands in the line."""
    if not check.commands:
        return GREEN
    known = by.measures.get(check.key)
    if known and known.error:
        # That says nothing of the tree, so whoever asks next has it run again.
        del by.measures[check.key]
    if known and known.final:
        return known
    by.wanted.append((place, check))
    return None


def of_batch(by: Submitter, batch: Batch, purpose: Purpose, commands: tuple[str, ...]) -> Measure | None:
    composition = batch.composition
    assert composition is not None
    known_as = key(purpose, commands, composition.tree, composition.base)
    check = RunCheck("", purpose, commands, composition.commit, known_as, batch.tasks, batch=batch.number)
    return measure(by, check, FIRST)


def of_base(
    by: Submitter, commands: tuple[str, ...], commit: str, tasks: tuple[str, ...], workspace: str = "", batch: int = 0
) -> Measure | None:
    """What a gate makes of a commit of the target. It goes first, like a batch: its result may spare many others."""
    known_as = key(Purpose.GATE_AT_BASE, commands, commit, commit)
    known = measure(by, RunCheck("", Purpose.GATE_AT_BASE, commands, commit, known_as, tasks, workspace, batch), FIRST)
    if known and known.reds and not set(tasks) <= set(known.tasks):
        by.measures[known_as] = replace(known, tasks=tuple(dict.fromkeys((*known.tasks, *tasks))))
    return known


def vouch_for(by: Submitter, commit: str, tasks: tuple[str, ...]) -> None:
    """The commit has just passed the gate, so these tasks need not have it gated again as their base."""
    by.measures[key(Purpose.GATE_AT_BASE, by.terms.gate, commit, commit)] = Measure(tasks=tasks)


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


def on_checked(by: Submitter, check: RunCheck, found: tuple[Red, ...]) -> None:
    reds = tuple(replace(red, output=clip(red.output)) for red in found if not _excuse(by, check, red))
    first = by.measures.get(check.key)
    if first and not reds:
        task = check.tasks[0] if len(check.tasks) == 1 else ""
        by.decide("flake", f"{names(first.reds)} failed, then passed on the same tree", task)
    # What the new tests make of the base is only told to a reviewer. Every other red decides something.
    final = not reds or first is not None or check.purpose is Purpose.TESTS_AT_BASE or by.terms.attended
    by.measures[check.key] = Measure(reds, final, tasks=check.tasks)


def on_broken(by: Submitter, check: RunCheck, reason: str) -> None:
    by.measures[check.key] = Measure(error=f"`{check.commands[0]}` could not be run: {line(reason)}")


def forget_reds(by: Submitter) -> None:
    """What made them red may have lain outside the tree, and been mended since."""
    by.measures = {name: known for name, known in by.measures.items() if not (known.reds or known.error)}


def explains(base: Measure, reds: tuple[Red, ...]) -> bool:
    """The base has each of these failures, as far as its commands and reports can tell."""

    def covers(old: Red, new: Red) -> bool:
        same_tests = bool(new.tests) == bool(old.tests) and set(new.tests) <= set(old.tests)
        return old.command == new.command and same_tests and (new.excusable or not old.excusable)

    return all(any(covers(old, new) for old in base.reds) for new in reds)


def names(reds: tuple[Red, ...]) -> str:
    return ", ".join(sorted({name for red in reds for name in red.tests or (red.command,)}))


def _excuse(by: Submitter, check: RunCheck, red: Red) -> bool:
    """Only what the charter names is excused, so that no new failure hides behind an old one."""
    if check.purpose in _OWN_CHECKS or not red.is_excused_by(by.terms.red_at_base):
        return False
    by.note_once("excused", f"red at base, as the charter says: {names((red,))}")
    return True
